/* cells.h: the inside of a machine: its model, and reading and writing it with the heap.
 *
 * STAMPED  Word 0 of every object is a number that no other has, and that is no reference in any
 *          dialect. No operation picks that word.
 * CLEARED  Once one weak slot has lost an object, nothing may lead to that object again. So a slot
 *          that was cleared too soon shows at the next audit, if not before. */
#ifndef TINGE_STRESS_CELLS_H
#define TINGE_STRESS_CELLS_H

#include "form.h"
#include "machine.h"

#define OPEN_STACKS 4
#define ROOT_SETS (FORMS - FORM_FRAME)
#define RANGES 3
#define SET_WORDS 16

/* The words of FORM_TABLES. */
enum { TABLE_STRONG = 1, TABLE_WEAK, TABLE_MAP, TABLE_STACKS, TABLES_END };

typedef uint64_t __attribute__((may_alias)) any_word;

/* What one word holds: the tags of a reference to `target`, or with no target the word itself. */
typedef struct cell {
    struct entry *target;
    uint64_t bits;
} cell;

typedef struct entry {
    struct entry *next;
    uint64_t stamp;
    uint64_t hash;   /* 0 until it is asked for */
    void *address;   /* of an object that never moves */
    unsigned opener; /* of a stack: 1 plus the index of the last actor to open it */
    uint32_t length, words;
    uint32_t used; /* words, which are fewer than all only in a stack */
    uint32_t mark;
    form_id form;
    bool has_locals; /* its words are used without barriers */
    bool was_cleared;
    cell cells[];
} entry;

/* An object or a set of roots, until the next safepoint, and its model. Or nulls. */
typedef struct held {
    void *object;
    entry *entry;
} held;

struct machine {
    machine_plan plan;
    const dialect *d;
    actor *actor;
    tinge_thread *t;
    rng *random;
    entry *entries; /* of every object that may still be met */
    size_t entry_count;
    size_t fresh_bytes; /* since the last audit */
    uint64_t last_stamp;
    uint32_t last_mark;
    const void *last_object; /* for decoys, and so it may be stale */
    held sets[ROOT_SETS];
    entry *open[OPEN_STACKS];
    tinge_range ranges[RANGES];
    any_word set_words[ROOT_SETS][SET_WORDS];
};

static inline held root_set(const machine *m, form_id id)
{
    return m->sets[id - FORM_FRAME];
}

static inline any_word *words_of(held holder)
{
    return form_is_stack(holder.entry->form) ? (void *)((tinge_stack *)holder.object)->begin
                                             : holder.object;
}

/* A model with zeroed cells, which the caller owns. */
entry *entry_create(form_id id, size_t length);
size_t entry_footprint_bytes(const entry *of);

/* Gives a new object a stamp and a model, whose other cells are zero. */
held cells_adopt(machine *m, void *object, form_id id, size_t length, bool unmoving);

/* None of the rest is a safepoint. Reading checks the word, and returns its object if it has one.
 * Writing nulls stores a decoy. Neither takes a ROLE_REST word, which goes with the one before. */
held cell_read(machine *m, held holder, size_t index);
void cell_write(machine *m, held holder, size_t index, held value);

/* Checks that `object` is the current copy of what `expected` describes. */
held cells_check(machine *m, void *object, entry *expected, const char *where);

/* Both have the stack's model follow. Opening may close another. */
void stack_open(machine *m, held stack);
void stack_close(machine *m, entry *open);

/* Compares every object that the roots lead to, cuts the machine down to its budget, and frees the
 * models of objects that can no longer be met. With `collect` it then does it again after a
 * tinge_collect(), which must have cleared the weak slots. */
void audit(machine *m, bool collect);

/* These may be safepoints. */
held allocate_object(machine *m, form_id id, size_t length);
size_t table_length(machine *m, form_id id);
void take_step(machine *m);

#endif
