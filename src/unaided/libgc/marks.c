/* marks.c: a mark that the program clears is only noted, since the sweep would take a live object.
 */
#include "unaided/libgc/marks.h"

#include "unaided/libgc/kinds.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/table.h"

typedef void visit_fn(void *start, size_t bytes, void *context);

/* GC-LOCKED, and read without the lock by a program that forgets to take it. */
static _Atomic tinge_gc_marks_stage stage;
static _Atomic bool any_is_cleared;
static tinge_gc_table cleared = { .entry_bytes = sizeof(uintptr_t) };

void tinge_gc_marks_enter(tinge_gc_marks_stage next)
{
    stage = next;
    if (next == TINGE_GC_MARKS_SWEEPING || !any_is_cleared)
        return;
    any_is_cleared = false;
    for (void *each = NULL; (each = tinge_gc_table_next(&cleared, each));)
        tinge_gc_table_remove(&cleared, each);
    tinge_gc_table_shrink(&cleared);
}

tinge_gc_fate tinge_gc_fate_of(uintptr_t address)
{
    tinge_block_id block;

    if (address - tinge_blocks.base >= tinge_blocks.bytes)
        return TINGE_GC_SURVIVES;
    if (!tinge_block_find(address, &block))
        return TINGE_GC_WAS_FREED;
    return tinge_block_is_marked(block) ? TINGE_GC_SURVIVES : TINGE_GC_DIES;
}

static bool was_cleared(tinge_block_id block)
{
    if (!any_is_cleared)
        return false;
    tinge_gc_lock();
    bool found = tinge_gc_table_find(&cleared, tinge_block_start(block)) != NULL;
    tinge_gc_unlock();
    return found;
}

static bool counts_as_marked(tinge_block_id block)
{
    return (tinge_block_is_marked(block) || (stage == TINGE_GC_MARKS_OPEN && !tinge_gc_scanner)) &&
           !was_cleared(block);
}

TINGE_GC_EXPORT int GC_is_marked(const void *start)
{
    tinge_block_id block;

    return tinge_gc_find(start, &block) && counts_as_marked(block);
}

TINGE_GC_EXPORT void GC_clear_mark_bit(const void *start)
{
    tinge_block_id block;

    tinge_gc_lock();
    if (tinge_gc_find(start, &block) && !was_cleared(block) &&
        tinge_gc_table_add(&cleared, tinge_block_start(block)))
        any_is_cleared = true;
    tinge_gc_unlock();
}

/* From a callback that marks, the object is scanned too: the program may stop pushing its contents
 * before the last pause, and a marked object is not scanned when a pointer to it is found. */
TINGE_GC_EXPORT void GC_set_mark_bit(const void *start)
{
    tinge_block_id block;

    if (!tinge_gc_find(start, &block))
        return;
    tinge_gc_lock();
    if (was_cleared(block))
        tinge_gc_table_remove(&cleared, tinge_gc_table_find(&cleared, tinge_block_start(block)));
    if (tinge_gc_scanner)
        tinge_scan_word(tinge_gc_scanner, tinge_block_start(block));
    else if (stage == TINGE_GC_MARKS_CLOSED)
        tinge_block_mark(block);
    tinge_gc_unlock();
}

typedef struct visitor {
    visit_fn *visit;
    void *context;
} visitor;

static void visit_marked(tinge_span *span, void *context)
{
    const visitor *program = context;

    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++)
        if (tinge_block_use_of(block) != TINGE_BLOCK_UNUSED && counts_as_marked(block))
            program->visit((void *)tinge_block_start(block), tinge_gc_usable_bytes(block),
                           program->context);
}

TINGE_GC_EXPORT void GC_enumerate_reachable_objects_inner(visit_fn *visit, void *context)
{
    tinge_gc_each_span(visit_marked, &(visitor){ visit, context });
}
