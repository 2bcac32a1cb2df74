/* marker.h: the parallel marker that every kind of heap shares. It moves entries between threads
 * and decides when none is left; a tracer says what scanning an entry means.
 *
 * MARK-OWNED  A feed belongs to one thread at a time. Others see its entries only once a stack
 *             is published on a stripe.
 * MARK-DONE   A step publishes what it holds as it ends, and says DONE only if it saw the stripes
 *             empty after that. So by CREW-DONE no context holds an entry and none is waiting.
 * MARK-SOLE   While a sole feed is open, no other is, so its step may set marks with plain stores.
 *             One that is turned away says DONE, and leaves the last word to the sole step.
 * Feeds of the program's threads are the caller's to flush.
 *
 * Nothing here calls malloc. */
#ifndef TINGE_WORK_MARKER_H
#define TINGE_WORK_MARKER_H

#include "arch.h"
#include "base/futex.h"
#include "memory/address.h"
#include "work/mark_space.h"
#include "work/step.h"

#define TINGE_MAX_STRIPES 16
#define TINGE_PREFETCH_DEPTH 32

/* The most of an array that one entry should scan, so that the rest can be shared. */
#define TINGE_MARK_PART_BYTES 4096

typedef struct tinge_marker {
    struct tinge_stripe {
        _Alignas(TINGE_CACHE_LINE_BYTES) struct __cds_lfs_stack stacks;
        tinge_lock pop_lock; /* pushes need none */
    } stripes[TINGE_MAX_STRIPES];
    _Alignas(TINGE_CACHE_LINE_BYTES) unsigned stripe_mask;
    _Atomic unsigned busy_workers; /* feeds that are open; each change passes the marks on */
    _Atomic uint64_t crowded_ns;   /* relaxed: when two steps last met */
    bool in_pause; /* set by a step that is alone: a scan must be short, or be put off */
} tinge_marker;

/* One thread's way to give a marker entries. */
typedef struct tinge_mark_feed {
    tinge_marker *marker;
    unsigned worker;
    unsigned stripe_mask; /* 0 while a worker is alone, when stripes would only cost time */
    unsigned home;        /* the stripe that it prefers */
    bool is_sole;
    tinge_mark_stack *stacks[TINGE_MAX_STRIPES];
    tinge_magazine magazine;
} tinge_mark_feed;

void tinge_marker_init(tinge_marker *marker, unsigned most_workers);
void tinge_mark_feed_init(tinge_mark_feed *feed, tinge_marker *marker, unsigned worker);

/* Publishes the feed's entries and returns its spare stacks. True if it had any entry. */
bool tinge_mark_feed_flush(tinge_mark_feed *feed);

/* Whether any published entry is waiting. */
bool tinge_marker_has_work(tinge_marker *marker);

/* These bracket the marking that one step does. The second gives the step's outcome (MARK-DONE). */
void tinge_mark_feed_open(tinge_mark_feed *feed);
tinge_outcome tinge_mark_feed_close(tinge_mark_feed *feed);

/* In place of the first, for all of a marker's steps. The feed is sole if it `may_be` and steps
 * have not met of late. False if it is turned away, and so not open. */
bool tinge_mark_feed_open_sole(tinge_mark_feed *feed, bool may_be);

tinge_mark_stack *tinge_mark_feed_overflow(tinge_mark_feed *feed, unsigned stripe);
tinge_mark_entry tinge_mark_feed_underflow(tinge_mark_feed *feed);

TINGE_ALWAYS_INLINE void tinge_mark_push(tinge_mark_feed *feed, tinge_mark_entry entry)
{
    unsigned stripe = (unsigned)(entry >> TINGE_GRANULE_SHIFT) & feed->stripe_mask;
    tinge_mark_stack *stack = feed->stacks[stripe];

    if (TINGE_UNLIKELY(!stack || stack->count == TINGE_MARK_STACK_SLOTS))
        stack = tinge_mark_feed_overflow(feed, stripe);
    stack->entries[stack->count++] = entry;
}

/* An entry from the feed's own stacks, or 0. */
TINGE_ALWAYS_INLINE tinge_mark_entry tinge_mark_pop(tinge_mark_feed *feed)
{
    for (unsigned i = 0; i <= feed->stripe_mask; i++) {
        tinge_mark_stack *stack = feed->stacks[feed->home ^ i];
        if (TINGE_LIKELY(stack && stack->count))
            return stack->entries[--stack->count];
    }
    return 0;
}

/* Entries that a scan has just found. Its top stays in a register, which a feed's cannot. A scan
 * may add TINGE_HAND_ENTRIES_PER_SCAN without asking. */
#define TINGE_HAND_ENTRIES_PER_SCAN 1024
#define TINGE_HAND_KEPT_ENTRIES 256
#define TINGE_HAND_ENTRIES (TINGE_HAND_KEPT_ENTRIES + TINGE_HAND_ENTRIES_PER_SCAN)

typedef struct tinge_mark_hand {
    tinge_mark_entry *bottom;
    tinge_mark_entry *top;
    size_t untimed; /* entries since the clock was read; a scan that was worth several adds more */
} tinge_mark_hand;

TINGE_ALWAYS_INLINE void tinge_mark_put_down(tinge_mark_feed *feed, tinge_mark_hand *hand)
{
    for (const tinge_mark_entry *entry = hand->bottom; entry < hand->top; entry++)
        tinge_mark_push(feed, *entry);
    hand->top = hand->bottom;
}

typedef void tinge_entry_fn(void *tracer, tinge_mark_entry entry);

/* The marking loop, inlined so that `prefetch` and `scan` are too. Marking waits on memory, so each
 * entry is prefetched and then sits in a first-in first-out queue while earlier ones are scanned.
 * It stops when no entry is left, or soon after `until_ns`. The hand is empty at the return. */
TINGE_ALWAYS_INLINE void tinge_mark_drain_by_hand(tinge_mark_feed *feed, tinge_mark_hand *hand,
                                                  tinge_entry_fn *prefetch, tinge_entry_fn *scan,
                                                  void *tracer, uint64_t until_ns)
{
    enum { CHECK_EVERY = 128 };
    tinge_mark_entry queue[TINGE_PREFETCH_DEPTH];
    size_t in = 0;
    size_t out = 0;

    for (;;) {
        while (in - out < TINGE_PREFETCH_DEPTH) {
            tinge_mark_entry entry;

            if (hand->top != hand->bottom) {
                entry = *--hand->top;
            } else {
                entry = tinge_mark_pop(feed);
                /* A thin graph would ask the stripes in vain for every entry. */
                if (!entry && (in == out || out % TINGE_PREFETCH_DEPTH == 0))
                    entry = tinge_mark_feed_underflow(feed);
                if (!entry)
                    break;
            }
            prefetch(tracer, entry);
            queue[in++ % TINGE_PREFETCH_DEPTH] = entry;
        }
        if (in == out)
            return;
        scan(tracer, queue[out++ % TINGE_PREFETCH_DEPTH]);
        if (TINGE_UNLIKELY(hand->top - hand->bottom > TINGE_HAND_KEPT_ENTRIES))
            tinge_mark_put_down(feed, hand);

        if (TINGE_UNLIKELY(++hand->untimed >= CHECK_EVERY)) {
            if (tinge_now_ns() >= until_ns)
                break;
            hand->untimed = 0;
        }
    }
    tinge_mark_put_down(feed, hand);
    while (in != out)
        tinge_mark_push(feed, queue[out++ % TINGE_PREFETCH_DEPTH]);
}

/* The same for a `scan` that pushes straight to the feed. */
TINGE_ALWAYS_INLINE void tinge_mark_drain(tinge_mark_feed *feed, tinge_entry_fn *prefetch,
                                          tinge_entry_fn *scan, void *tracer, uint64_t until_ns)
{
    tinge_mark_entry none;
    tinge_mark_hand empty = { .bottom = &none, .top = &none };

    tinge_mark_drain_by_hand(feed, &empty, prefetch, scan, tracer, until_ns);
}

#endif
