/* kinds.h: the kinds of object, and how each one's pointers are found.
 *
 * PROC-PAUSED  A mark procedure is called only in a pause, one at a time. It may read memory whose
 *              writes nobody records, so every pause calls it again for every marked object. In
 *              between, such an object is marked and its contents wait. */
#ifndef TINGE_UNAIDED_LIBGC_KINDS_H
#define TINGE_UNAIDED_LIBGC_KINDS_H

#include "unaided/conservative.h"
#include "unaided/libgc/interface.h"

/* Programs know the numbers of the first four. Their own kinds follow the last. */
enum {
    TINGE_GC_ATOMIC,
    TINGE_GC_NORMAL,
    TINGE_GC_UNCOLLECTABLE,
    TINGE_GC_ATOMIC_UNCOLLECTABLE,
    TINGE_GC_TYPED,       /* ends with its descriptor */
    TINGE_GC_TYPED_ARRAY, /* ends with the size of an element, and then their descriptor */
    TINGE_GC_BUILT_IN_KINDS
};

/* 1 while any interior pointer counts, so that one just past the end does too; otherwise 0. */
extern TINGE_GC_HIDDEN size_t tinge_gc_padding_bytes;

/* What an object of the kind has at its end that is not the program's. */
static inline size_t tinge_gc_trailer_bytes(unsigned kind)
{
    if (kind == TINGE_GC_TYPED)
        return sizeof(tinge_gc_word);
    return kind == TINGE_GC_TYPED_ARRAY ? 2 * sizeof(tinge_gc_word) : 0;
}

static inline bool tinge_gc_is_uncollectable(unsigned kind)
{
    return kind == TINGE_GC_UNCOLLECTABLE || kind == TINGE_GC_ATOMIC_UNCOLLECTABLE;
}

void tinge_gc_kinds_start(void);

TINGE_GC_EXPORT unsigned GC_new_kind(void **free_lists, tinge_gc_word descriptor, int adds_size,
                                     int is_zeroed);
TINGE_GC_EXPORT void GC_register_displacement(size_t offset);

/* With the lock, before any object names it. */
void tinge_gc_kinds_set_procedure(unsigned number, tinge_gc_mark_fn *mark);

/* Stops the program if it has no such kind. */
tinge_block_kind tinge_gc_kind_checked(int kind, const char *caller);

bool tinge_gc_kind_is_zeroed(tinge_block_kind kind);

/* Whether the kind may have a mark procedure. Each new object of such a kind must be noted before
 * the program gets it. */
bool tinge_gc_kind_needs_pause(tinge_block_kind kind);
void tinge_gc_kind_note_object(const void *start);

/* For the thread that runs the cycle, around the work of a pause. */
void tinge_gc_kinds_set_paused(bool paused);

/* In a pause: calls the procedures of the marked objects. */
void tinge_gc_kinds_scan_marked(tinge_scanner *scanner);

/* In a pause: marks what an object points to, whether or not it is marked itself. */
void tinge_gc_scan_object(tinge_scanner *scanner, tinge_block_id block);

/* What GC_push_all and its like feed. NULL unless the calling thread is in a callback that may. */
extern TINGE_GC_HIDDEN TINGE_THREAD_LOCAL tinge_scanner *tinge_gc_scanner;

#endif
