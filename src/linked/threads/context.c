/* context.c: the handles of threads and fibers, and switching between them. */
#include "base/owner.h"
#include "linked/threads/mutator.h"
#include "linked/threads/ranges.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"

#include <stdlib.h>
#include <tingegc/access.h>
#include <tingegc/alloc.h>

/* A context lasts as long as its heap, so the cycle can walk the list, and trigger a latch that it
 * read a moment ago, with no lock that a running thread would wait for. */
TINGE_OF_HEAP _Atomic(tinge_context *) tinge_all_contexts_;
#define all_contexts TINGE_IN_HEAP(tinge_all_contexts_)

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards `unused`, and additions to all_contexts */
    tinge_context *unused;
} contexts_;
#define contexts TINGE_IN_HEAP(contexts_)

/* Code that was compiled for the fixed mode finds these in a heap of another, and so reaches the
 * slow path, which names the mixture. */
static uintptr_t *const no_blocks;
static const uint8_t no_size_classes[TINGE_LISTED_LIMIT_ / 8 + 1];

static tinge_context *find_unused(void)
{
    tinge_lock_acquire(&contexts.lock);
    tinge_context *context = contexts.unused;
    if (context) {
        contexts.unused = context->next_unused;
    } else if ((context = aligned_alloc(_Alignof(tinge_context), sizeof *context))) {
        *context =
            (tinge_context){ .handle = { .free_lists_ = (uintptr_t **)(uintptr_t)&no_blocks,
                                         .size_classes_ = no_size_classes,
                                         .build_ = tinge_this.build },
                             .heap = &tinge_this,
                             .next = atomic_load_explicit(&all_contexts, memory_order_relaxed) };
        /* Release pairs with the acquire in tinge_contexts_step_parked(). */
        atomic_store_explicit(&all_contexts, context, memory_order_release);
    }
    tinge_lock_release(&contexts.lock);
    return context;
}

/* Using a parked handle then leads to a slow path, which names the misuse. */
static void make_unusable(tinge_context *context)
{
    context->carrier = NULL;
    context->handle.satb_active_ = TINGE_SATB_CHECKS_;
    __atomic_store_n(&context->handle.latch_, TINGE_LATCH_TRIGGERED, __ATOMIC_RELAXED);
}

tinge_context *tinge_context_create(uintptr_t low, uintptr_t high)
{
    tinge_stack_image stack = { 0 };

    if (tinge_threads.conservative && !tinge_stack_image_init(&stack, low, high))
        return NULL;

    tinge_context *context = find_unused();
    if (!context) {
        free(stack.copy);
        return NULL;
    }

    tinge_lock_acquire(&context->lock);
    make_unusable(context);
    context->handle.frames_ = NULL;
    context->home = NULL;
    context->entries = 1;
    context->finalizers_running = 0;
    tinge_ranges_init(context);
    context->epoch = tinge_threads.epoch;
    context->stack = stack;
    context->in_use = true;
    tinge_lock_release(&context->lock);
    return context;
}

static void free_regions(tinge_region **list)
{
    for (tinge_region *region; (region = *list);) {
        *list = region->outer;
        free(region->stack.copy);
        free(region);
    }
}

void tinge_context_forget_regions(tinge_context *context)
{
    free_regions(&context->regions);
    free_regions(&context->spare_regions);
}

void tinge_context_destroy(tinge_context *context)
{
    tinge_lock_acquire(&context->lock);
    make_unusable(context);
    context->in_use = false;
    tinge_stack_roots_forget(context);
    free(context->stack.copy);
    tinge_context_forget_regions(context);
    tinge_lock_release(&context->lock);

    tinge_lock_acquire(&contexts.lock);
    context->next_unused = contexts.unused;
    contexts.unused = context;
    tinge_lock_release(&contexts.lock);
}

void tinge_contexts_release(void)
{
    for (tinge_context *context; (context = all_contexts);) {
        all_contexts = context->next;
        if (context->in_use)
            tinge_context_destroy(context);
        contexts.unused = NULL;
        free(context);
    }
}

tinge_outcome tinge_contexts_step_parked(tinge_context **last, tinge_step *step,
                                         tinge_context_fn *visit, void *argument)
{
    tinge_context *context =
        *last ? (*last)->next : atomic_load_explicit(&all_contexts, memory_order_acquire);

    for (; context; context = context->next) {
        tinge_lock_acquire(&context->lock);
        bool is_parked = context->in_use && !context->carrier;

        if (is_parked)
            visit(context, argument);
        tinge_lock_release(&context->lock);
        *last = context;
        if (is_parked ? tinge_step_is_over(step) : tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

void tinge_contexts_each_parked(tinge_context_fn *visit, void *argument)
{
    tinge_contexts_step_parked(&(tinge_context *){ NULL }, &TINGE_ENDLESS_STEP, visit, argument);
}

void tinge_context_catch_up(tinge_context *context, tinge_mutator *mutator)
{
    if (context->epoch == tinge_threads.epoch)
        return;
    TINGE_ASSERT(context->epoch + 1 == tinge_threads.epoch,
                 "MUT-EPOCH: a context catches up with every epoch");
    tinge_threads.hooks->heal(context, mutator);
    context->epoch = tinge_threads.epoch;
}

/* The buffers and masks go with the thread; the frames and the latch stay with the handle. */
static void hand_over(tinge_thread *to, const tinge_thread *from)
{
    const size_t before = offsetof(tinge_thread, frames_);
    const size_t after = offsetof(tinge_thread, guard_);

    __builtin_memcpy(to, from, before);
    __builtin_memcpy((char *)to + after, (const char *)from + after, sizeof *to - after);
}

void tinge_context_switch(tinge_mutator *mutator, tinge_context *to)
{
    tinge_context *from = tinge_mutator_context(mutator);

    TINGE_CHECK(to->heap == from->heap,
                "tinge_fiber_switch: the handle to switch to is of another heap");
    tinge_lock_acquire(&to->lock);
    TINGE_CHECK(to->in_use && !to->carrier,
                "tinge_fiber_switch: the handle to switch to is not parked");
    TINGE_CHECK(!to->home || to->home == mutator,
                "tinge_fiber_switch: a thread's own handle cannot resume on another thread");
    to->carrier = mutator;
    tinge_lock_release(&to->lock);

    hand_over(&to->handle, &from->handle);
    /* Pairs with the load in ask(): that triggers the new latch, or the rearming sees it. */
    atomic_store(&mutator->current, to);
    tinge_latch_rearm(mutator);

    tinge_lock_acquire(&from->lock);
    if (tinge_threads.conservative) {
        tinge_stack_image_take(&from->stack);
        if (tinge_threads.hooks->parked)
            tinge_threads.hooks->parked(from);
    }
    make_unusable(from);
    tinge_lock_release(&from->lock);

    tinge_context_catch_up(to, mutator);
}
