/* entry.c: entering and leaving. Only the outermost pair, and one that is directly inside a
 * blocking region, change a mutator's status. Any other is a count. */
#include "linked/api/attach.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/control/torture.h"
#include "linked/threads/ranges.h"
#include "linked/threads/stack_roots.h"

#include <stdlib.h>

#define RARE __attribute__((noinline, cold))

/* Using the handle then leads to a slow path, which names the misuse. */
static void make_unusable(tinge_context *context)
{
    TINGE_CHECK(!tinge_latch_is_disabled(context), "tinge_leave: safepoints are disabled");
    __atomic_store_n(&context->handle.latch_, TINGE_LATCH_TRIGGERED, __ATOMIC_RELAXED);
}

/* Nothing of it is scanned until the next image is taken. */
static void clear_image(tinge_stack_image *image)
{
    image->rest = image->high;
    image->copy_words = 0;
    image->registers = (tinge_registers){ { 0 } };
}

static void move_empty_image(tinge_stack_image *image, tinge_address_range stack)
{
    image->low = stack.start;
    image->rest = image->high = stack.end - stack.end % sizeof(uintptr_t);
}

static void move_region(tinge_region **to, tinge_region **from)
{
    tinge_region *region = *from;

    *from = region->outer;
    region->outer = *to;
    *to = region;
}

RARE static void add_spare_region(tinge_context *context)
{
    TINGE_PRESERVE_ERRNO;
    tinge_region *region = calloc(1, sizeof *region);

    TINGE_CHECK(region && (!context->stack.copy || tinge_stack_image_init(&region->stack, 0, 0)),
                "tinge_enter: out of memory to suspend a blocking region");
    context->spare_regions = region;
}

RARE static void await_entry(tinge_mutator *mutator)
{
    TINGE_PRESERVE_ERRNO;

    tinge_self = NULL;
    tinge_fork_step_aside();
    tinge_turn_to_mutator(mutator);
    tinge_unblock(mutator);
}

/* The region's image of the stack is set aside. One taken as the thread leaves would not do, since
 * it goes on to return through frames that hold the registers of the function that blocked. */
static void suspend_region(tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    tinge_require_no_other_handle(context->heap, "tinge_enter");
    if (TINGE_UNLIKELY(!tinge_try_unblock(mutator, context)))
        await_entry(mutator);
    mutator->in_blocking_region = false;
    if (TINGE_UNLIKELY(!context->spare_regions))
        add_spare_region(context);
    move_region(&context->regions, &context->spare_regions);
    context->regions->entries = context->entries + 1;
    if (context->stack.copy) {
        uintptr_t *unused_copy = context->regions->stack.copy;

        context->regions->stack = context->stack;
        context->stack.copy = unused_copy;
        clear_image(&context->stack);
    }
}

static void enter_again(tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    if (TINGE_UNLIKELY(mutator->in_fork_region))
        tinge_fork_step_aside();
    tinge_turn_to_mutator(mutator);
    if (mutator->in_blocking_region)
        suspend_region(context);
    context->entries++;
    tinge_torture_safepoint(mutator);
}

RARE static void examine_entry(tinge_context *context)
{
    TINGE_PRESERVE_ERRNO;
    tinge_mutator *mutator = context->carrier;

    tinge_turn_to(context->heap, NULL);
    tinge_require_running("tinge_enter");
    TINGE_CHECK(mutator, "tinge_enter: the handle has been detached, or is parked");
    TINGE_CHECK(!mutator->floats || !tinge_mutator_entrant(mutator),
                "tinge_enter: another thread has entered the handle and not left it");
    TINGE_CHECK(mutator->floats || mutator->owner == &tinge_me,
                "tinge_enter: the handle belongs to another thread: one that threads share must "
                "come from tinge_heap_attach_floating()");
    TINGE_CHECK(tinge_watch_thread_end() && tinge_os_thread_describe(),
                "tinge_enter: out of memory for the thread's data");
}

static bool is_ready_for(const tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    if (!mutator || context->heap->why_lost)
        return false;
    if (!mutator->floats)
        return mutator->owner == &tinge_me;
    return !tinge_mutator_entrant(mutator) && tinge_me.is_watched && tinge_me.id &&
           (tinge_me.stack.end || !context->stack.copy);
}

void tinge_enter(tinge_thread *t)
{
    TINGE_CHECK(t, "tinge_enter: the thread handle is NULL");

    tinge_context *context = tinge_context_of(t);
    tinge_mutator *mutator = context->carrier;

    if (mutator && tinge_mutator_entrant(mutator) == &tinge_me) {
        enter_again(context);
        return;
    }
    if (TINGE_UNLIKELY(!is_ready_for(context)))
        examine_entry(context);
    tinge_require_no_other_handle(context->heap, __func__);
    tinge_turn_to(context->heap, mutator);
    if (TINGE_UNLIKELY(!tinge_try_unblock(mutator, context)))
        await_entry(mutator);
    tinge_mutator_note_entered(mutator);
    atomic_store_explicit(&mutator->thread_id, tinge_me.id, memory_order_relaxed);
    context->entries = 1;
    if (context->stack.copy)
        move_empty_image(&context->stack, tinge_me.stack);
    tinge_torture_safepoint(mutator);
}

/* The heap is held, since it may be destroyed as soon as the thread is seen to have left. */
RARE static void leave_with_request(tinge_mutator *mutator)
{
    tinge_heap *heap = &tinge_this;

    tinge_lock_acquire(&tinge_process_lock);
    tinge_heap_hold(heap);
    tinge_lock_release(&tinge_process_lock);
    tinge_block_as_is(mutator);
    tinge_heap_let_go(heap);
}

static void leave_outermost(tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    TINGE_CHECK(context == mutator->own, "tinge_leave: the fiber has no entry to leave");
    TINGE_CHECK(!context->handle.frames_,
                "tinge_leave: a frame is still open: close it first, as TINGE_ENTER does, or call "
                "the host inside a blocking region");
    TINGE_CHECK(!context->ranges || tinge_ranges_part_with_stack(context),
                "tinge_leave: a root range lies on the thread's stack: remove it first, keep it "
                "elsewhere, or call the host inside a blocking region");
    context->entries = 0;
    if (context->stack.copy)
        clear_image(&context->stack);
    make_unusable(context);
    tinge_mutator_note_left(mutator);
    if (TINGE_UNLIKELY(!tinge_try_block_as_is(mutator)))
        leave_with_request(mutator);
    tinge_turn_away();
}

static void resume_region(tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    context->entries--;
    if (context->stack.copy) {
        uintptr_t *unused_copy = context->stack.copy;

        context->stack = context->regions->stack;
        context->regions->stack.copy = unused_copy;
    }
    move_region(&context->spare_regions, &context->regions);
    make_unusable(context);
    mutator->in_blocking_region = true;
    if (TINGE_UNLIKELY(!tinge_try_block_as_is(mutator)))
        tinge_block_as_is(mutator);
}

void tinge_leave(tinge_thread *t)
{
    /* A child that has no heap may return to its host on its way to exec. */
    if (t && TINGE_UNLIKELY(tinge_context_of(t)->heap->why_lost))
        return;

    tinge_context *context = tinge_caller(t, __func__);
    tinge_torture_safepoint(context->carrier);
    if (context->entries == 1)
        leave_outermost(context);
    else if (context->regions && context->regions->entries == context->entries)
        resume_region(context);
    else
        context->entries--;
}

unsigned tinge_entries(tinge_thread *t)
{
    TINGE_CHECK(t, "%s: the thread handle is NULL", __func__);
    return tinge_context_of(t)->entries;
}
