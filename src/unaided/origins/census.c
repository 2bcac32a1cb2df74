/* census.c: a leak is direct if no other leads to it. Of blocks that lead to one another, and that
 * nothing else leads to, one is direct. Every other leak belongs to a direct or a suppressed one,
 * its owner. */
#include "unaided/origins/census.h"

#include "base/mix.h"
#include "base/sys.h"
#include "blocks/blocks.h"
#include "unaided/farewell.h"
#include "unaided/origins/helper.h"
#include "unaided/origins/labels.h"

#include <inttypes.h>
#include <sys/uio.h>

#define MOST_TALLIES (1U << 20)
#define BUCKETS (1U << 14)

typedef struct tally {
    tinge_stack_id stack, owner;
    bool is_indirect;
    uint32_t next;
    tinge_leak_amount reclaimed;
    tinge_leak_amount found; /* by the last inspection, with what was reclaimed before it */
} tally;

/* Cycles take turns, and only they write here. Tallies are numbered from 1. */
static struct {
    _Atomic uint32_t count; /* relaxed: a reader has no use for those newer than its inspection */
    uint32_t *buckets;
    tinge_growing_table items, examples;
} tallies;

static bool (*needs_care)(tinge_block_id block);
static tinge_leak_example (*example_of)(tinge_block_id block);

static tally *tally_at(uint32_t number)
{
    return (tally *)tallies.items.start + number;
}

static tinge_leak_example *example_for(const tally *sum)
{
    return (tinge_leak_example *)tallies.examples.start + (sum - tally_at(0));
}

static uint32_t tally_count(void)
{
    return atomic_load_explicit(&tallies.count, memory_order_relaxed);
}

static bool has_room_for(uint32_t more)
{
    size_t count = (size_t)tally_count() + more + 1;

    return tinge_meta_open(&tallies.items, count * sizeof(tally)) &&
           (!example_of || tinge_meta_open(&tallies.examples, count * sizeof(tinge_leak_example)));
}

bool tinge_census_init(bool (*may_fault)(tinge_block_id block))
{
    needs_care = may_fault;
    tallies.buckets = tinge_meta_map(BUCKETS * sizeof *tallies.buckets);
    return tallies.buckets &&
           tinge_meta_reserve(&tallies.items, MOST_TALLIES * sizeof(tally), false) &&
           has_room_for(2);
}

bool tinge_census_take_examples(tinge_leak_example (*describe)(tinge_block_id block))
{
    example_of = describe;
    return tinge_meta_reserve(&tallies.examples, MOST_TALLIES * sizeof(tinge_leak_example),
                              false) &&
           has_room_for(2);
}

/* The last two are kept for direct and indirect leaks whose stacks there is no room to tell apart.
 */
static tally *find_tally(tally key)
{
    for (;;) {
        uint32_t *bucket =
            &tallies.buckets[tinge_mix((uint64_t)key.stack << 32 | key.owner) % BUCKETS];

        for (uint32_t number = *bucket; number; number = tally_at(number)->next) {
            tally *known = tally_at(number);

            if (known->stack == key.stack && known->owner == key.owner &&
                known->is_indirect == key.is_indirect)
                return known;
        }
        if (has_room_for(3) || (!key.stack && !key.owner)) {
            key.next = *bucket;
            *bucket = atomic_fetch_add_explicit(&tallies.count, 1, memory_order_relaxed) + 1;
            *tally_at(*bucket) = key;
            return tally_at(*bucket);
        }
        key.stack = key.owner = 0;
    }
}

typedef enum pass { NO_PASS, FINDING_HEADS, COUNTING, HIDING } pass;

typedef struct leak {
    uintptr_t start;
    struct leak *next_to_scan;
    pass reached_in;
    bool is_head;
} leak;

typedef struct census {
    leak *leaks; /* in address order */
    size_t count, capacity;
    bool will_be_reclaimed;
} census;

static bool is_leak(tinge_block_id block)
{
    tinge_block_state state = tinge_block_read(block);

    return state.use == TINGE_BLOCK_ALLOCATED && !tinge_state_is_marked(state);
}

static void list_leak(tinge_block_id block, void *context)
{
    census *all = context;

    if (!is_leak(block) || tinge_stack_is_inherited(tinge_label_stack(block)))
        return;
    if (!all->leaks)
        all->capacity++;
    else if (all->count < all->capacity)
        all->leaks[all->count++].start = tinge_block_start(block);
}

static leak *leak_around(const census *all, uintptr_t word)
{
    tinge_block_id block;

    if (!tinge_block_find(word, &block) || !is_leak(block))
        return NULL;

    uintptr_t start = tinge_block_start(block);
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (all->leaks[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < all->count && all->leaks[low].start == start ? &all->leaks[low] : NULL;
}

static tinge_block_id block_of(const leak *lost)
{
    return tinge_span_block_at(tinge_span_at(lost->start), lost->start);
}

static void count_leak(const census *all, const leak *lost, const leak *owner)
{
    tally *sum = find_tally((tally){ .stack = tinge_label_stack(block_of(lost)),
                                     .owner = tinge_label_stack(block_of(owner)),
                                     .is_indirect = lost != owner });
    tinge_leak_amount *amount = all->will_be_reclaimed ? &sum->reclaimed : &sum->found;

    if (example_of && !amount->blocks)
        *example_for(sum) = example_of(block_of(lost));
    amount->blocks++;
    amount->bytes += tinge_label_requested_bytes(block_of(lost));
}

typedef struct spread {
    const census *all;
    pass current;
    leak *pending;
} spread;

static void reach_from(spread *front, const uintptr_t *words, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        leak *target = leak_around(front->all, words[i]);

        if (target && target->reached_in < front->current) {
            target->reached_in = front->current;
            target->next_to_scan = front->pending;
            front->pending = target;
        }
    }
}

/* No part that is copied lies across two pages. */
static void reach_with_care(spread *front, uintptr_t start, uintptr_t end)
{
    uintptr_t copy[512];

    for (uintptr_t at = start, next; at < end; at = next) {
        next = tinge_min(tinge_round_up(at + 1, sizeof copy), end);

        struct iovec to = { copy, next - at }, from = { (void *)at, next - at };
        if (TINGE_SYS(SYS_process_vm_readv, tinge_thread_id(), &to, 1, &from, 1) > 0)
            reach_from(front, copy, next - at);
    }
}

/* Reaches all that `head` leads to, and that neither this pass nor hiding has reached yet. */
static void spread_from(const census *all, leak *head, pass current)
{
    spread front = { all, current, head };

    head->reached_in = current;
    head->next_to_scan = NULL;
    while (front.pending) {
        const leak *lost = front.pending;
        size_t bytes = tinge_block_bytes(block_of(lost));

        front.pending = lost->next_to_scan;
        if (current != FINDING_HEADS)
            count_leak(all, lost, head);
        if (needs_care(block_of(lost)))
            reach_with_care(&front, lost->start, lost->start + bytes);
        else
            reach_from(&front, (const uintptr_t *)lost->start, bytes);
    }
}

/* What a suppressed leak leads to is its own, whatever else does. Of the rest, no head is reached
 * from an earlier one. So, going backwards, a head that has not been reached by its turn is led to
 * by nothing that it does not lead to itself. */
static void classify(const census *all)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->leaks[i].reached_in != HIDING &&
            tinge_stack_matches(tinge_label_stack(block_of(&all->leaks[i])),
                                TINGE_RULES_SUPPRESSIONS))
            spread_from(all, &all->leaks[i], HIDING);
    for (size_t i = 0; i < all->count; i++) {
        all->leaks[i].is_head = all->leaks[i].reached_in == NO_PASS;
        if (all->leaks[i].is_head)
            spread_from(all, &all->leaks[i], FINDING_HEADS);
    }
    for (size_t i = all->count; i--;)
        if (all->leaks[i].is_head && all->leaks[i].reached_in < COUNTING)
            spread_from(all, &all->leaks[i], COUNTING);
}

bool tinge_census_take(bool will_be_reclaimed)
{
    census all = { .will_be_reclaimed = will_be_reclaimed };

    for (uint32_t number = will_be_reclaimed ? 0 : tally_count(); number; number--)
        tally_at(number)->found = tally_at(number)->reclaimed;
    tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), list_leak, &all);
    if (!all.capacity)
        return true;
    all.leaks = tinge_meta_map(all.capacity * sizeof *all.leaks);
    if (!all.leaks)
        return false;
    tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), list_leak, &all);
    classify(&all);
    tinge_meta_unmap(all.leaks, all.capacity * sizeof *all.leaks);
    return true;
}

tinge_leak_amount tinge_census_total(void)
{
    tinge_leak_amount total = { 0 };

    for (uint32_t number = tally_count(); number; number--) {
        total.blocks += tally_at(number)->found.blocks;
        total.bytes += tally_at(number)->found.bytes;
    }
    return total;
}

static bool send_leaks(void *unused)
{
    (void)unused;
    for (uint32_t number = tally_count(); number; number--) {
        const tally *sum = tally_at(number);
        tinge_found_leak found = { .blocks = sum->found.blocks,
                                   .bytes = sum->found.bytes,
                                   .is_indirect = sum->is_indirect };

        if (!found.blocks)
            continue;
        if (example_of)
            found.example = *example_for(sum);
        tinge_stack_describe(sum->stack, &found.stack);
        tinge_stack_describe(sum->owner, &found.owner);
        if (!tinge_helper_send(&found, sizeof found))
            return false;
    }
    return true;
}

tinge_leak_verdict tinge_census_report(tinge_occasion occasion, bool even_if_empty)
{
    tinge_leak_amount total = tinge_census_total();

    if (!total.blocks && !even_if_empty)
        return TINGE_LEAKS_NONE;

    int status = tinge_helper_run(&(tinge_helper_job){ .task = TINGE_TASK_REPORT,
                                                       .rules = TINGE_RULES_SUPPRESSIONS,
                                                       .occasion = occasion,
                                                       .wants_empty_report = even_if_empty,
                                                       .send_items = send_leaks });
    if (status == TINGE_REPORTER_CLEAN || status == TINGE_REPORTER_LEAKS)
        return status == TINGE_REPORTER_CLEAN ? TINGE_LEAKS_NONE : TINGE_LEAKS_FOUND;
    tinge_farewell_say("%" PRIu64 " bytes leaked in %" PRIu64 " blocks, but there is no report: "
                       "%s %s",
                       total.bytes, total.blocks, tinge_helper_path(),
                       status == TINGE_HELPER_COULD_NOT_RUN ? "could not be run" : "failed");
    return TINGE_LEAKS_UNKNOWN;
}

void tinge_census_after_fork(void)
{
    if (atomic_exchange_explicit(&tallies.count, 0, memory_order_relaxed))
        tinge_meta_release(tallies.buckets, BUCKETS * sizeof *tallies.buckets);
}
