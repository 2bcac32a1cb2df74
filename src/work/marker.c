#include "work/marker.h"

#include "base/clock.h"
#include "base/sanitizer.h"

#include <string.h>

/* Less than this is finished sooner than another worker could come for it. */
#define WORTH_SHARING 8

#define SOLE (1U << 31) /* in `busy_workers` */
#define CROWDED_NS (20 * TINGE_MS)

void tinge_marker_init(tinge_marker *marker, unsigned most_workers)
{
    unsigned stripes = 1;
    while (stripes * 2 <= most_workers && stripes < TINGE_MAX_STRIPES)
        stripes *= 2;

    tinge_mark_space_prepare();
    memset(marker, 0, sizeof *marker);
    marker->stripe_mask = stripes - 1;
    for (unsigned i = 0; i < stripes; i++)
        __cds_lfs_init(&marker->stripes[i].stacks);
}

void tinge_mark_feed_init(tinge_mark_feed *feed, tinge_marker *marker, unsigned worker)
{
    *feed = (tinge_mark_feed){
        .marker = marker,
        .worker = worker,
        .stripe_mask = marker->stripe_mask,
        .home = worker & marker->stripe_mask,
    };
}

/* liburcu's push and pop are full barriers, which carry the entries to the thread that pops them.
 */
static void publish(tinge_marker *marker, unsigned stripe, tinge_mark_stack *stack)
{
    cds_lfs_node_init(&stack->published);
    tinge_sanitizer_release(stack);
    cds_lfs_push(&marker->stripes[stripe].stacks, &stack->published);
}

static tinge_mark_stack *take_published(struct tinge_stripe *stripe)
{
    if (cds_lfs_empty(&stripe->stacks))
        return NULL;

    /* One popper at a time, or a stack could be reused under another that has read its link. */
    tinge_lock_acquire(&stripe->pop_lock);
    struct cds_lfs_node *node = __cds_lfs_pop(&stripe->stacks);
    tinge_lock_release(&stripe->pop_lock);
    if (node)
        tinge_sanitizer_acquire(node);
    return (tinge_mark_stack *)node;
}

tinge_mark_stack *tinge_mark_feed_overflow(tinge_mark_feed *feed, unsigned stripe)
{
    if (feed->stacks[stripe])
        publish(feed->marker, stripe, feed->stacks[stripe]);
    return feed->stacks[stripe] = tinge_magazine_take(&feed->magazine);
}

/* The feed's own stacks are empty: takes one from its stripe, or steals from another. */
tinge_mark_entry tinge_mark_feed_underflow(tinge_mark_feed *feed)
{
    tinge_marker *marker = feed->marker;
    bool alone =
        feed->is_sole || atomic_load_explicit(&marker->busy_workers, memory_order_relaxed) < 2;

    feed->stripe_mask = alone ? 0 : marker->stripe_mask;
    feed->home = feed->worker & feed->stripe_mask;
    for (unsigned i = 0; i <= marker->stripe_mask; i++) {
        unsigned stripe = feed->home ^ i;
        tinge_mark_stack *stack = take_published(&marker->stripes[stripe]);

        if (stack) {
            stripe &= feed->stripe_mask;
            if (feed->stacks[stripe])
                tinge_magazine_put(&feed->magazine, feed->stacks[stripe]);
            feed->stacks[stripe] = stack;
            return stack->entries[--stack->count];
        }
    }
    return 0;
}

/* Publishes the older half of each stack by itself: those entries tend to lead to the most work. */
static void split(tinge_mark_feed *feed)
{

    for (unsigned stripe = 0; stripe <= feed->stripe_mask; stripe++) {
        tinge_mark_stack *older = feed->stacks[stripe];
        if (!older || older->count < WORTH_SHARING)
            continue;

        tinge_mark_stack *newer = tinge_magazine_take(&feed->magazine);
        newer->count = older->count / 2;
        older->count -= newer->count;
        memcpy(newer->entries, &older->entries[older->count],
               newer->count * sizeof(tinge_mark_entry));
        feed->stacks[stripe] = newer;
        publish(feed->marker, stripe, older);
    }
}

bool tinge_mark_feed_flush(tinge_mark_feed *feed)
{
    bool had_entries = false;

    for (unsigned stripe = 0; stripe <= feed->marker->stripe_mask; stripe++) {
        tinge_mark_stack *stack = feed->stacks[stripe];

        feed->stacks[stripe] = NULL;
        if (stack && stack->count) {
            publish(feed->marker, stripe, stack);
            had_entries = true;
        } else if (stack) {
            tinge_magazine_put(&feed->magazine, stack);
        }
    }
    tinge_magazine_release(&feed->magazine);
    return had_entries;
}

bool tinge_marker_has_work(tinge_marker *marker)
{
    for (unsigned stripe = 0; stripe <= marker->stripe_mask; stripe++)
        if (!cds_lfs_empty(&marker->stripes[stripe].stacks))
            return true;
    return false;
}

void tinge_mark_feed_open(tinge_mark_feed *feed)
{
    atomic_fetch_add_explicit(&feed->marker->busy_workers, 1, memory_order_relaxed);
}

bool tinge_mark_feed_open_sole(tinge_mark_feed *feed, bool may_be)
{
    tinge_marker *marker = feed->marker;
    uint64_t now_ns = tinge_now_ns();
    bool is_calm =
        now_ns >= atomic_load_explicit(&marker->crowded_ns, memory_order_relaxed) + CROWDED_NS;
    unsigned busy = atomic_load(&marker->busy_workers);

    do
        feed->is_sole = !busy && may_be && is_calm;
    while (busy != SOLE && !atomic_compare_exchange_weak(&marker->busy_workers, &busy,
                                                         feed->is_sole ? SOLE : busy + 1));
    if (busy)
        atomic_store_explicit(&marker->crowded_ns, now_ns, memory_order_relaxed);
    feed->is_sole &= busy != SOLE;
    return busy != SOLE;
}

tinge_outcome tinge_mark_feed_close(tinge_mark_feed *feed)
{
    tinge_marker *marker = feed->marker;

    if (marker->stripe_mask && !tinge_marker_has_work(marker))
        split(feed);
    atomic_fetch_sub(&marker->busy_workers, feed->is_sole ? SOLE : 1);
    feed->is_sole = false;
    return tinge_mark_feed_flush(feed) || tinge_marker_has_work(marker) ? TINGE_STEP_MORE
                                                                        : TINGE_STEP_DONE;
}
