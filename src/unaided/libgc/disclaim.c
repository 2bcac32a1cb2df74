#include "unaided/libgc/disclaim.h"

#include "unaided/libgc/allocate.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/start.h"

typedef int disclaim_fn(void *start);

typedef struct closure {
    tinge_gc_finalize_fn *run;
    void *data;
} closure;

/* An object of GC_finalized_malloc. */
typedef struct finalized {
    const closure *closure;
    char contents[];
} finalized;

/* GC-LOCKED. */
static struct {
    disclaim_fn *disclaim;
    bool protects;
} rules[TINGE_BLOCK_KINDS];
static bool any_disclaims, any_protects;

static _Atomic tinge_block_kind finalized_kind; /* 0 until it has been made */

TINGE_GC_EXPORT void GC_register_disclaim_proc(int number, disclaim_fn *disclaim, int protects)
{
    tinge_block_kind kind = tinge_gc_kind_checked(number, __func__);

    if (TINGE_GC_GET(GC_find_leak))
        return;
    tinge_gc_lock();
    TINGE_GC_SET(rules[kind].disclaim, disclaim);
    rules[kind].protects = protects != 0;
    any_disclaims |= disclaim != NULL;
    any_protects |= protects != 0;
    tinge_gc_unlock();
}

bool tinge_gc_kind_disclaims(tinge_block_kind kind)
{
    return TINGE_GC_GET(rules[kind].disclaim) != NULL;
}

static bool is_dead(tinge_block_id block)
{
    tinge_block_state state = tinge_block_read(block);

    return state.use != TINGE_BLOCK_UNUSED && !tinge_state_is_marked(state) &&
           !(state.both & TINGE_GC_DISCLAIMED);
}

static void protect_in_span(tinge_span *span, void *scanner)
{
    if (!rules[span->kind].protects)
        return;
    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++)
        if (is_dead(block))
            tinge_gc_scan_object(scanner, block);
}

static void protect_in_part(tinge_scanner *scanner, tinge_address_range part, void *unused)
{
    (void)unused;
    tinge_blocks_each_span(part.start, part.end, protect_in_span, scanner);
}

void tinge_gc_disclaim_protect(void)
{
    if (!any_protects)
        return;
    tinge_conservative_scan_heap(protect_in_part, NULL);
    tinge_conservative_drain(TINGE_NO_DEADLINE);
}

/* The flag is for a child that is forked before the sweep, and finds the object dead again. */
static void disclaim_in_span(tinge_span *span, void *unused)
{
    (void)unused;
    for (tinge_block_id block = { span, 0 };
         rules[span->kind].disclaim && block.index < span->block_count; block.index++) {
        if (!is_dead(block))
            continue;
        if (rules[span->kind].disclaim((void *)tinge_block_start(block)))
            tinge_block_mark(block);
        else if (!tinge_block_is_marked(block))
            tinge_block_set_flag(block, TINGE_GC_DISCLAIMED, true);
    }
}

void tinge_gc_disclaim_dead(void)
{
    if (any_disclaims && !TINGE_GC_GET(GC_find_leak))
        tinge_gc_each_span(disclaim_in_span, NULL);
}

static int finalize(void *start)
{
    finalized *object = start;

    if (object->closure)
        object->closure->run(object->contents, object->closure->data);
    return 0;
}

TINGE_GC_EXPORT void GC_init_finalized_malloc(void)
{
    tinge_gc_start();
    tinge_gc_lock();
    if (!finalized_kind) {
        unsigned kind = GC_new_kind(NULL, 0, true, true);

        GC_register_displacement(offsetof(finalized, contents));
        GC_register_disclaim_proc((int)kind, finalize, true);
        finalized_kind = (tinge_block_kind)kind;
    }
    tinge_gc_unlock();
}

/* What the program's handler gives for a refusal is of another kind, and is passed on as it is. */
TINGE_GC_EXPORT void *GC_finalized_malloc(size_t bytes, const closure *finalizer)
{
    tinge_block_id block;

    if (TINGE_UNLIKELY(!finalized_kind))
        GC_init_finalized_malloc();

    finalized *object =
        tinge_gc_allocate(tinge_gc_add_bytes(bytes, sizeof *object), finalized_kind);
    if (!tinge_gc_find(object, &block) || block.span->kind != finalized_kind)
        return object;
    object->closure = finalizer;
    return object->contents;
}

bool tinge_gc_is_finalized_object(const void *address, tinge_block_id block)
{
    return finalized_kind && block.span->kind == finalized_kind &&
           (uintptr_t)address == tinge_block_start(block) + offsetof(finalized, contents);
}
