/* census.c: a leak is direct if no other leads to it. Of blocks that lead to one another, and that
 * nothing else leads to, one is direct. Every other leak belongs to a direct one, its owner. */
#include "preload/leaks/census.h"

#include "os/memory.h"
#include "os/mix.h"
#include "preload/leak_watch.h"
#include "unaided/suspend.h"

/* A tag is a stack's number, and how many of the block's bytes were not asked for. A block with too
 * many of those is so long that it has an entry of `big_sizes` to itself. */
#define SLACK_BITS (32 - TINGE_STACK_ID_BITS)
#define BIG_SLACK ((1U << SLACK_BITS) - 1)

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
static struct tallies {
    _Atomic uint32_t count; /* relaxed: a reader has no use for those newer than its inspection */
    uint32_t buckets[BUCKETS];
    tally items[MOST_TALLIES + 1];
} * tallies;

/* Mapped on first use, by when the size of the heap is known. */
static size_t *_Atomic big_sizes;

bool tinge_census_init(void)
{
    tallies = tinge_meta_map(sizeof *tallies);
    return tallies != NULL;
}

/* NULL if there is no memory for it. Relaxed: the table starts as zeroes, which need no ordering.
 */
static size_t *big_size_of(tinge_fixed_block block)
{
    size_t *table = atomic_load_explicit(&big_sizes, memory_order_relaxed);

    if (!table) {
        size_t bytes = (tinge_fixed.bytes >> SLACK_BITS) * sizeof *table;
        size_t *fresh = tinge_meta_map(bytes);

        if (atomic_compare_exchange_strong_explicit(&big_sizes, &table, fresh, memory_order_relaxed,
                                                    memory_order_relaxed))
            table = fresh;
        else
            tinge_meta_unmap(fresh, bytes);
    }
    return table ? &table[(tinge_block_start(block) - tinge_fixed.base) >> SLACK_BITS] : NULL;
}

void tinge_census_label(tinge_fixed_block block, tinge_stack_id stack, size_t requested_bytes)
{
    size_t slack = tinge_block_bytes(block) - requested_bytes;

    if (TINGE_UNLIKELY(slack >= BIG_SLACK)) {
        tinge_busy_begin();
        size_t *size = big_size_of(block);
        tinge_busy_end();
        if (size)
            *size = requested_bytes;
        slack = size ? BIG_SLACK : 0;
    }
    *tinge_block_tag(block) = stack << SLACK_BITS | (uint32_t)slack;
}

static tinge_stack_id stack_of(tinge_fixed_block block)
{
    return *tinge_block_tag(block) >> SLACK_BITS;
}

static size_t requested_bytes_of(tinge_fixed_block block)
{
    size_t slack = *tinge_block_tag(block) & BIG_SLACK;
    const size_t *size = slack == BIG_SLACK ? big_size_of(block) : NULL;

    return size ? *size : tinge_block_bytes(block) - slack;
}

static uint32_t tally_count(void)
{
    return atomic_load_explicit(&tallies->count, memory_order_relaxed);
}

/* The last two are kept for direct and indirect leaks whose stacks there is no room to tell apart.
 */
static tally *find_tally(tally key)
{
    for (;;) {
        uint32_t *bucket =
            &tallies->buckets[tinge_mix((uint64_t)key.stack << 32 | key.owner) % BUCKETS];

        for (uint32_t number = *bucket; number; number = tallies->items[number].next) {
            tally *known = &tallies->items[number];

            if (known->stack == key.stack && known->owner == key.owner &&
                known->is_indirect == key.is_indirect)
                return known;
        }
        if (tally_count() < MOST_TALLIES - 2 || (!key.stack && !key.owner)) {
            key.next = *bucket;
            *bucket = atomic_fetch_add_explicit(&tallies->count, 1, memory_order_relaxed) + 1;
            tallies->items[*bucket] = key;
            return &tallies->items[*bucket];
        }
        key.stack = key.owner = 0;
    }
}

typedef enum pass { NO_PASS, FINDING_HEADS, COUNTING } pass;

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

static void list_leak(tinge_fixed_block block, void *context)
{
    census *all = context;

    if (tinge_stack_is_inherited(stack_of(block)))
        return;
    if (!all->leaks)
        all->capacity++;
    else if (all->count < all->capacity)
        all->leaks[all->count++].start = tinge_block_start(block);
}

static leak *leak_around(const census *all, uintptr_t word)
{
    tinge_fixed_block block;

    if (!tinge_block_find(word, &block) || !tinge_leak_is(block))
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

static tinge_fixed_block block_of(const leak *lost)
{
    return tinge_span_block_at(tinge_span_at(lost->start), lost->start);
}

static void count_leak(const census *all, const leak *lost, const leak *owner)
{
    tally *sum = find_tally((tally){ .stack = stack_of(block_of(lost)),
                                     .owner = stack_of(block_of(owner)),
                                     .is_indirect = lost != owner });
    tinge_leak_amount *amount = all->will_be_reclaimed ? &sum->reclaimed : &sum->found;

    amount->blocks++;
    amount->bytes += requested_bytes_of(block_of(lost));
}

/* Reaches all that `head` leads to, and that this pass has not reached yet. */
static void spread_from(const census *all, leak *head, pass current)
{
    head->reached_in = current;
    head->next_to_scan = NULL;
    for (leak *pending = head; pending;) {
        const leak *lost = pending;
        const uintptr_t *words = (const uintptr_t *)lost->start;
        size_t word_count = tinge_block_bytes(block_of(lost)) / sizeof *words;

        pending = lost->next_to_scan;
        if (current == COUNTING)
            count_leak(all, lost, head);
        for (size_t i = 0; i < word_count; i++) {
            leak *target = leak_around(all, words[i]);

            if (target && target->reached_in != current) {
                target->reached_in = current;
                target->next_to_scan = pending;
                pending = target;
            }
        }
    }
}

/* No head is reached from an earlier one. So, going backwards, a head that has not been reached by
 * its turn is led to by nothing that it does not lead to itself. */
static void classify(const census *all)
{
    for (size_t i = 0; i < all->count; i++) {
        all->leaks[i].is_head = all->leaks[i].reached_in == NO_PASS;
        if (all->leaks[i].is_head)
            spread_from(all, &all->leaks[i], FINDING_HEADS);
    }
    for (size_t i = all->count; i--;)
        if (all->leaks[i].is_head && all->leaks[i].reached_in != COUNTING)
            spread_from(all, &all->leaks[i], COUNTING);
}

bool tinge_census_take(bool will_be_reclaimed)
{
    census all = { .will_be_reclaimed = will_be_reclaimed };

    for (uint32_t number = will_be_reclaimed ? 0 : tally_count(); number; number--)
        tallies->items[number].found = tallies->items[number].reclaimed;
    tinge_leak_each(list_leak, &all);
    if (!all.capacity)
        return true;
    all.leaks = tinge_meta_map(all.capacity * sizeof *all.leaks);
    if (!all.leaks)
        return false;
    tinge_leak_each(list_leak, &all);
    classify(&all);
    tinge_meta_unmap(all.leaks, all.capacity * sizeof *all.leaks);
    return true;
}

tinge_leak_amount tinge_census_total(void)
{
    tinge_leak_amount total = { 0 };

    for (uint32_t number = tally_count(); number; number--) {
        total.blocks += tallies->items[number].found.blocks;
        total.bytes += tallies->items[number].found.bytes;
    }
    return total;
}

bool tinge_census_each(bool (*visit)(const tinge_found_leak *leak))
{
    for (uint32_t number = tally_count(); number; number--) {
        const tally *sum = &tallies->items[number];
        tinge_found_leak found = { .blocks = sum->found.blocks,
                                   .bytes = sum->found.bytes,
                                   .is_indirect = sum->is_indirect };

        if (!found.blocks)
            continue;
        tinge_stack_describe(sum->stack, &found.stack);
        tinge_stack_describe(sum->owner, &found.owner);
        if (!visit(&found))
            return false;
    }
    return true;
}

void tinge_census_after_fork(void)
{
    if (tally_count())
        tinge_meta_release(tallies, sizeof *tallies);
}
