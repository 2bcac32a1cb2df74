#include "unaided/libgc/kinds.h"

#include "os/memory.h"
#include "unaided/libgc/descriptor.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"

#define WORD_BYTES sizeof(tinge_gc_word)

/* A procedure is given the scanner for its stack, and must find that not full. */
#define PRETENDED_STACK_BYTES (64 * TINGE_KIB)

typedef struct kind {
    tinge_gc_word descriptor;
    bool adds_size;
    bool is_zeroed;
    bool needs_pause;
} kind;

/* A kind or a procedure is filled in under the lock, before any object can name it. */
static kind kinds[TINGE_BLOCK_KINDS];
static unsigned kind_count = TINGE_GC_BUILT_IN_KINDS;
static tinge_gc_mark_fn *procedures[TINGE_GC_PROCEDURES];
static unsigned procedure_count = TINGE_GC_FIRST_PROCEDURE;

static uint8_t valid_offsets[TINGE_OFFSETS];

/* By granule: whether an object that needs a pause ever began there. Relaxed: a stop orders it. */
static uint8_t *noted_granules;

static bool is_paused; /* written while no worker runs */
static tinge_lock procedure_lock;

size_t tinge_gc_padding_bytes;
TINGE_THREAD_LOCAL tinge_scanner *tinge_gc_scanner;

static tinge_address_range range_of(tinge_block_id block)
{
    uintptr_t start = tinge_block_start(block);

    return (tinge_address_range){ start, start + tinge_block_bytes(block) };
}

/* Relaxed: a word that is written after this is on a written page, and is read again. */
static tinge_gc_word word_at(uintptr_t address)
{
    return __atomic_load_n((const tinge_gc_word *)address, __ATOMIC_RELAXED);
}

static void scan_typed(tinge_scanner *scanner, tinge_block_id block, tinge_address_range part)
{
    tinge_address_range object = range_of(block);

    object.end -= WORD_BYTES;
    tinge_gc_descriptor_scan(scanner, word_at(object.end), object, part);
}

static void scan_typed_array(tinge_scanner *scanner, tinge_block_id block, tinge_address_range part)
{
    tinge_address_range all = range_of(block);

    all.end -= 2 * WORD_BYTES;
    size_t step = word_at(all.end);
    tinge_gc_word descriptor = word_at(all.end + WORD_BYTES);
    if (!step || step % WORD_BYTES || step > all.end - all.start)
        return;

    uintptr_t at = all.start + (tinge_max(part.start, all.start) - all.start) / step * step;
    for (; at < part.end && at + step <= all.end; at += step)
        tinge_gc_descriptor_scan(scanner, descriptor, (tinge_address_range){ at, at + step }, part);
}

static tinge_gc_word descriptor_of(tinge_block_id block)
{
    const kind *own = &kinds[block.span->kind];

    return own->descriptor + (own->adds_size ? tinge_block_bytes(block) : 0);
}

static void scan_described(tinge_scanner *scanner, tinge_block_id block, tinge_address_range part)
{
    tinge_gc_descriptor_scan(scanner, descriptor_of(block), range_of(block), part);
}

static tinge_gc_word follow_indirect(tinge_gc_word descriptor, tinge_address_range object)
{
    tinge_gc_word offset = descriptor & ~TINGE_GC_FORM_MASK;

    if ((long)offset >= 0)
        return offset < object.end - object.start ? word_at(object.start + offset) : 0;

    uintptr_t type = word_at(object.start);
    return type ? word_at(type - offset - TINGE_GC_INDIRECT_BIAS) : 0;
}

static void call_procedure(tinge_scanner *scanner, tinge_gc_word descriptor, uintptr_t start)
{
    tinge_gc_mark_fn *mark = procedures[tinge_gc_procedure_of(descriptor)];

    TINGE_CHECK(mark, "the object at %p names a mark procedure that does not exist", (void *)start);
    tinge_lock_acquire(&procedure_lock);
    tinge_gc_scanner = scanner;
    mark((tinge_gc_word *)start, scanner, (char *)scanner + PRETENDED_STACK_BYTES,
         tinge_gc_argument_of(descriptor));
    tinge_gc_scanner = NULL;
    tinge_lock_release(&procedure_lock);
}

static void scan_while_paused(tinge_scanner *scanner, tinge_block_id block)
{
    tinge_address_range object = range_of(block);
    tinge_gc_word descriptor = descriptor_of(block);

    if (tinge_gc_form_of(descriptor) == TINGE_GC_INDIRECT)
        descriptor = follow_indirect(descriptor, object);
    if (tinge_gc_form_of(descriptor) == TINGE_GC_PROCEDURE &&
        tinge_gc_descriptor_needs_pause(descriptor))
        call_procedure(scanner, descriptor, object.start);
    else
        tinge_gc_descriptor_scan(scanner, descriptor, object, object);
}

/* PROC-PAUSED. A part on a written page is left to tinge_gc_kinds_scan_marked(). */
static void scan_if_paused(tinge_scanner *scanner, tinge_block_id block, tinge_address_range part)
{
    if (is_paused && !part.start)
        scan_while_paused(scanner, block);
}

void tinge_gc_kinds_set_paused(bool paused)
{
    is_paused = paused;
}

static void scan_marked_in_span(tinge_span *span, void *scanner)
{
    if (!kinds[span->kind].needs_pause)
        return;
    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++)
        if (tinge_block_use_of(block) != TINGE_BLOCK_UNUSED && tinge_block_is_marked(block))
            scan_while_paused(scanner, block);
}

static uint8_t *note_for(uintptr_t address)
{
    return &noted_granules[(address - tinge_blocks.base) >> TINGE_GRANULE_SHIFT];
}

void tinge_gc_kinds_scan_marked(tinge_scanner *scanner)
{
    uintptr_t end = tinge_blocks_end();

    for (uintptr_t at = tinge_blocks.base; at < end; at += TINGE_GRANULE_BYTES)
        if (__atomic_load_n(note_for(at), __ATOMIC_RELAXED))
            tinge_blocks_each_span(at, at + TINGE_GRANULE_BYTES, scan_marked_in_span, scanner);
}

void tinge_gc_kind_note_object(const void *start)
{
    __atomic_store_n(note_for(tinge_span_at((uintptr_t)start)->start), 1, __ATOMIC_RELAXED);
}

void tinge_gc_scan_object(tinge_scanner *scanner, tinge_block_id block)
{
    const tinge_kind_rule *rule = &tinge_kind_rules[block.span->kind];

    if (rule->scan)
        rule->scan(scanner, block, (tinge_address_range){ 0, UINTPTR_MAX });
    else if (rule->scanned)
        tinge_scan_words(scanner, (const void *)tinge_block_start(block), tinge_block_bytes(block));
}

static void heed_interior_pointers(void)
{
    bool all = TINGE_GC_GET(GC_all_interior_pointers) != 0;

    TINGE_GC_SET(tinge_gc_padding_bytes, all);
    TINGE_GC_SET(tinge_conservative_offsets, all ? NULL : valid_offsets);
}

TINGE_GC_EXPORT void GC_set_all_interior_pointers(int all)
{
    tinge_gc_lock();
    TINGE_GC_SET(GC_all_interior_pointers, all != 0);
    heed_interior_pointers();
    tinge_gc_unlock();
}

/* Relaxed: a pointer that relies on this is stored afterwards, on a page that is scanned again. */
TINGE_GC_EXPORT void GC_register_displacement(size_t offset)
{
    if (offset >= TINGE_OFFSETS)
        tinge_gc_abort("GC_register_displacement was given %zu, and accepts up to %d", offset,
                       TINGE_OFFSETS - 1);
    __atomic_store_n(&valid_offsets[offset], 1, __ATOMIC_RELAXED);
}

void tinge_gc_kinds_start(void)
{
    const uint8_t all = TINGE_BLOCK_IN_USE;

    tinge_kind_rules[TINGE_GC_ATOMIC] = (tinge_kind_rule){ .condemned = all };
    tinge_kind_rules[TINGE_GC_NORMAL] = (tinge_kind_rule){ .condemned = all, .scanned = all };
    tinge_kind_rules[TINGE_GC_UNCOLLECTABLE] = (tinge_kind_rule){ .scanned = all };
    tinge_kind_rules[TINGE_GC_TYPED] =
        (tinge_kind_rule){ .condemned = all, .scanned = all, .scan = scan_typed };
    tinge_kind_rules[TINGE_GC_TYPED_ARRAY] =
        (tinge_kind_rule){ .condemned = all, .scanned = all, .scan = scan_typed_array };
    noted_granules = tinge_meta_map(tinge_blocks.bytes >> TINGE_GRANULE_SHIFT);
    TINGE_CHECK(noted_granules, "the system refused memory for the heap's tables");
    heed_interior_pointers();
}

tinge_block_kind tinge_gc_kind_checked(int number, const char *caller)
{
    if ((unsigned)number >= TINGE_GC_GET(kind_count) || tinge_gc_trailer_bytes((unsigned)number))
        tinge_gc_abort("%s was given kind %d, which GC_new_kind has not returned", caller, number);
    return (tinge_block_kind)number;
}

bool tinge_gc_kind_is_zeroed(tinge_block_kind number)
{
    return kinds[number].is_zeroed || tinge_kind_rules[number].scanned;
}

bool tinge_gc_kind_needs_pause(tinge_block_kind number)
{
    return kinds[number].needs_pause;
}

static tinge_kind_rule rule_for(kind own)
{
    tinge_kind_rule rule = { .condemned = TINGE_BLOCK_IN_USE, .scanned = TINGE_BLOCK_IN_USE };

    if (own.needs_pause)
        rule.scan = scan_if_paused;
    else if (own.descriptor)
        rule.scan = scan_described;
    else if (!own.adds_size)
        rule.scanned = 0;
    return rule;
}

/* The library never fills the lists, so a program that looks there falls back on a call. */
TINGE_GC_EXPORT unsigned GC_new_kind(void **free_lists, tinge_gc_word descriptor, int adds_size,
                                     int is_zeroed)
{
    (void)free_lists;
    tinge_gc_lock();
    unsigned number = kind_count;
    if (number == TINGE_BLOCK_KINDS)
        tinge_gc_abort("GC_new_kind can make only %u kinds",
                       TINGE_BLOCK_KINDS - TINGE_GC_BUILT_IN_KINDS);
    kinds[number] = (kind){ descriptor, adds_size != 0, is_zeroed != 0,
                            tinge_gc_descriptor_needs_pause(descriptor) };
    tinge_kind_rules[number] = rule_for(kinds[number]);
    TINGE_GC_SET(kind_count, number + 1);
    tinge_gc_unlock();
    return number;
}

void tinge_gc_kinds_set_procedure(unsigned number, tinge_gc_mark_fn *mark)
{
    procedures[number] = mark;
}

TINGE_GC_EXPORT unsigned GC_new_proc(tinge_gc_mark_fn *mark)
{
    tinge_gc_lock();
    unsigned number = procedure_count++;
    if (number == TINGE_GC_PROCEDURES)
        tinge_gc_abort("GC_new_proc can take only %d procedures",
                       TINGE_GC_PROCEDURES - TINGE_GC_FIRST_PROCEDURE);
    procedures[number] = mark;
    tinge_gc_unlock();
    return number;
}

/* These are for a caller that holds the lock, which nests. */

TINGE_GC_EXPORT unsigned GC_new_kind_inner(void **free_lists, tinge_gc_word descriptor,
                                           int adds_size, int is_zeroed)
{
    return GC_new_kind(free_lists, descriptor, adds_size, is_zeroed);
}

TINGE_GC_EXPORT unsigned GC_new_proc_inner(tinge_gc_mark_fn *mark)
{
    return GC_new_proc(mark);
}

TINGE_GC_EXPORT void *GC_mark_and_push(void *object, void *stack, void *limit, void **source)
{
    (void)limit;
    (void)source;
    tinge_scan_word(stack, (uintptr_t)object);
    return stack;
}
