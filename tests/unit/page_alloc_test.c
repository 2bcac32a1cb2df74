#include "granules.h"
#include "os/numa.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define LIMIT ((size_t)32)

static void pages_setup(void)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, LIMIT);
}

TestSuite(pages, .init = pages_setup);

Test(pages, cache_splits_merges_and_serves_the_lowest_first)
{
    tinge_extent a = take(1), b = take(2), c = take(1);

    cr_assert(a.zeroed && b.zeroed && c.zeroed);
    give(c);
    give(a);
    give(b);

    tinge_extent merged = take(4);
    cr_assert(merged.start.at == a.start.at && !merged.zeroed);
    give(merged);
    cr_assert_eq(take(1).start.at, a.start.at);
    cr_assert_eq(tinge_granules_committed_bytes(), 4 * GRANULE);
    cr_assert_eq(tinge_granules_high_water().bytes, 4 * GRANULE);
}

Test(pages, limit_and_reserve_are_kept)
{
    tinge_extent extent;

    cr_assert_not(tinge_granules_take((tinge_granule_request){ .bytes = SIZE_MAX }, &extent));
    take(LIMIT - 2);
    cr_assert_not(try_take(3, &extent));

    tinge_granule_request polite = { .bytes = 1, .leave_bytes = GRANULE };
    cr_assert(tinge_granules_take(polite, &extent) && extent.bytes == GRANULE);
    cr_assert_not(tinge_granules_take(polite, &extent));
    take(1);
    cr_assert_eq(tinge_counts.total.used_bytes, tinge_counts.total.max_heap_bytes);
}

Test(pages, long_run_evicts_a_scattered_cache)
{
    tinge_extent all = take(LIMIT);

    memset(bytes_of(all), 1, all.bytes);
    for (size_t i = 0; i < LIMIT; i += 2)
        tinge_granules_give(tinge_addr_plus(all.start, i * GRANULE), GRANULE);

    tinge_extent run = take(LIMIT / 2);
    cr_assert(run.zeroed);
    cr_assert_eq(resident_bytes(), LIMIT / 2 * GRANULE);
    cr_assert_eq(tinge_counts.total.peak_committed_bytes, LIMIT * GRANULE);
}

Test(pages, run_extends_only_over_free_granules)
{
    tinge_extent run = take(1), neighbour = take(1), added;

    cr_assert_not(tinge_granules_extend(neighbour.start, GRANULE, &added));
    give(neighbour);
    cr_assert_not(tinge_granules_extend(neighbour.start, LIMIT * GRANULE, &added));
    cr_assert(tinge_granules_extend(neighbour.start, 3 * GRANULE, &added));
    cr_assert(added.start.at == run.start.at + GRANULE && added.bytes == 3 * GRANULE);
    cr_assert_not(added.zeroed);
}

Test(pages, uncommit_spares_the_recent_and_the_kept)
{
    tinge_extent run = take(24);

    memset(bytes_of(run), 1, run.bytes);
    give(run);
    cr_assert_eq(tinge_granules_uncommit(0, 60 * TINGE_SECOND), 0);
    cr_assert_eq(tinge_granules_uncommit(3 * GRANULE, 0), 21 * GRANULE);
    cr_assert_eq(resident_bytes(), 3 * GRANULE);
    cr_assert_eq(tinge_counts.total.committed_bytes, 3 * GRANULE);
    cr_assert_not(take(3).zeroed);
    cr_assert(take(3).zeroed);
}

Test(pages, side_tables_are_zeroed_with_their_granule_alone)
{
    static const unsigned shifts[] = { 6, 12, TINGE_GRANULE_SHIFT };
    tinge_extent run = take(3);
    char *tables[3];

    for (size_t i = 0; i < 3; i++) {
        tables[i] = tinge_granules_side_table(shifts[i]);
        memset(tables[i], 1, run.bytes >> shifts[i]);
    }
    tinge_granules_give(tinge_addr_plus(run.start, GRANULE), GRANULE);
    tinge_granules_uncommit(0, 0);
    for (size_t i = 0; i < 3; i++) {
        size_t share = GRANULE >> shifts[i];

        cr_assert(tables[i][share - 1] && tables[i][2 * share]);
        cr_assert_null(memchr(tables[i] + share, 1, share));
    }
}

Test(pages, giving_twice_is_fatal, .signal = SIGABRT)
{
    tinge_extent run = take(1);

    capture_stderr();
    set_limit(RLIMIT_CORE, 0);
    give(run);
    give(run);
}

/* A player holds runs in slots and stamps each granule, so that an overlap or a wrong uncommit
 * shows. `taken` is the model: which granules any player holds. Its accesses are sequentially
 * consistent. */
#define SLOTS 8

static _Atomic bool taken[8 * LIMIT];

typedef struct player {
    uint64_t seed;
    size_t allowance; /* granules that it may hold; the allowances add up to the limit */
    size_t holding;
    size_t rounds;
    tinge_extent slots[SLOTS];
    const char *fault;
    pthread_t thread;
} player;

static void adopt(player *self, tinge_extent run)
{
    for (size_t at = 0; at < run.bytes; at += GRANULE) {
        player **stamp = (player **)(bytes_of(run) + at);

        if (atomic_exchange(&taken[tinge_granule_of(tinge_addr_plus(run.start, at))], true))
            self->fault = "a granule was handed out twice";
        if (run.zeroed && *stamp)
            self->fault = "a granule was not zero as promised";
        *stamp = self;
        self->holding++;
    }
}

/* Gives back the last `bytes` of a run. */
static void shed(player *self, tinge_extent *run, size_t bytes)
{
    run->bytes -= bytes;
    for (size_t at = run->bytes; at < run->bytes + bytes; at += GRANULE) {
        if (*(player **)(bytes_of(*run) + at) != self)
            self->fault = "a used granule lost its contents";
        taken[tinge_granule_of(tinge_addr_plus(run->start, at))] = false;
        self->holding--;
    }
    tinge_granules_give(tinge_addr_plus(run->start, run->bytes), bytes);
}

static void move(player *self)
{
    tinge_extent *slot = &self->slots[random_below(&self->seed, SLOTS)], added;
    size_t count = 1 + random_below(&self->seed, 4), choice = random_below(&self->seed, 8);
    bool affordable = self->holding + count <= self->allowance;

    if (choice == 0) {
        tinge_granules_uncommit(random_below(&self->seed, 2 * LIMIT) * GRANULE, 0);
    } else if (choice == 1) {
        tinge_granules_commit_ahead(LIMIT * GRANULE);
        tinge_granules_collapse_one();
    } else if (!slot->bytes) {
        if (affordable && try_take(count, slot))
            adopt(self, *slot);
        else if (affordable)
            self->fault = "a request within the limit failed";
    } else if (choice > 3) {
        shed(self, slot, tinge_min(slot->bytes, count * GRANULE));
    } else if (affordable && tinge_granules_extend(tinge_addr_plus(slot->start, slot->bytes),
                                                   count * GRANULE, &added)) {
        adopt(self, added);
        slot->bytes += added.bytes;
    }
    if (tinge_granules_committed_bytes() > LIMIT * GRANULE)
        self->fault = "the limit was exceeded";
}

Test(pages, random_use_agrees_with_the_model)
{
    player self = { .seed = 4, .allowance = LIMIT };
    tinge_extent refused;

    for (unsigned round = 0; round < 50000; round++) {
        move(&self);
        if (tinge_granules_used_bytes() != self.holding * GRANULE ||
            try_take(LIMIT - self.holding + 1, &refused))
            self.fault = "the count of used granules is wrong";
        if (self.fault)
            cr_assert_fail("round %u: %s", round, self.fault);
    }
    cr_assert_eq(tinge_counts.total.peak_committed_bytes, LIMIT * GRANULE);
    tinge_granules_uncommit(0, 0);
    cr_assert_eq(tinge_granules_committed_bytes(), self.holding * GRANULE);
}

static void *play(void *argument)
{
    player *self = argument;

    for (size_t round = 0; round < self->rounds && !self->fault; round++)
        move(self);
    for (size_t i = 0; i < SLOTS; i++) {
        if (self->slots[i].bytes)
            shed(self, &self->slots[i], self->slots[i].bytes);
    }
    return NULL;
}

/* A child must find no granule in transit, or it could not uncommit the whole cache. */
static void fork_and_empty_the_cache(void)
{
    tinge_granules_before_fork();
    pid_t child = fork();
    tinge_granules_after_fork(child == 0);

    if (!child) {
        tinge_granules_uncommit(0, 0);
        _exit(tinge_granules_committed_bytes() != tinge_granules_used_bytes());
    }
    cr_assert_eq(wait_for(child), 0);
}

static void race(size_t rounds, unsigned forks)
{
    player players[4];

    for (size_t i = 0; i < 4; i++) {
        players[i] = (player){ .seed = i, .allowance = LIMIT / 4, .rounds = rounds };
        cr_assert_eq(pthread_create(&players[i].thread, NULL, play, &players[i]), 0);
    }
    while (forks--)
        fork_and_empty_the_cache();
    for (size_t i = 0; i < 4; i++)
        pthread_join(players[i].thread, NULL);
    for (size_t i = 0; i < 4; i++)
        cr_assert_null(players[i].fault, "player %zu: %s", i, players[i].fault);

    cr_assert_eq(tinge_granules_used_bytes(), 0);
    tinge_granules_uncommit(0, 0);
    cr_assert(tinge_granules_committed_bytes() == 0 && resident_bytes() == 0);
}

Test(pages, threads_race_while_the_process_forks)
{
    race(20000, 30);
}

Test(eager_pages, threads_race_through_commits_and_collapses)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_EAGER, LIMIT);
    race(1500, 0);
}

static _Atomic bool stop; /* sequentially consistent */
static _Atomic size_t transits;

static void *churn_the_cache(void *unused)
{
    while (!stop) {
        transits += tinge_granules_commit_ahead(SIZE_MAX);
        tinge_granules_uncommit(0, 0);
    }
    return unused;
}

static void take_whole_heap_amid_transits(void)
{
    pthread_t churner;
    tinge_extent all;
    bool refused = false;

    cr_assert_eq(pthread_create(&churner, NULL, churn_the_cache, NULL), 0);
    for (unsigned round = 0; round < 100 && !refused; round++) {
        for (size_t seen = transits; transits == seen;)
            tinge_sleep_ns(100 * TINGE_US);
        refused = !try_take(5, &all);
        if (!refused)
            give(all);
    }
    stop = true;
    pthread_join(churner, NULL);
    cr_assert_not(refused);
}

Test(eager_pages, take_waits_for_the_share_of_a_granule_in_transit)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_EAGER, 5);
    take_whole_heap_amid_transits();
}

Test(eager_pages, take_waits_for_the_address_of_a_granule_in_transit)
{
    choose_limit(5 * GRANULE);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, true));
    tinge_layout.reserved_bytes = 5 * GRANULE; /* as when `ulimit -v` leaves no slack */
    cr_assert(tinge_granules_init(TINGE_COMMIT_EAGER));
    take_whole_heap_amid_transits();
}

/* A simulated machine of two nodes, which records where each granule was asked to lie. */
static unsigned placed_on[8 * LIMIT];
static int preferences;

static unsigned second_node(void)
{
    return 1;
}

static void record_preference(void *start, size_t bytes, unsigned node)
{
    cr_assert_eq(bytes, GRANULE);
    placed_on[tinge_granule_of((tinge_addr){ (uintptr_t)start })] = node;
    preferences++;
}

static void record_withdrawal(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    preferences--;
}

static tinge_extent take_on(unsigned node, size_t granules)
{
    tinge_extent extent;

    cr_assert(tinge_granules_take(
        (tinge_granule_request){ .bytes = granules * GRANULE, .node = node }, &extent));
    return extent;
}

static void numa_setup(void)
{
    tinge_numa_install((tinge_topology){ 2, second_node, record_preference, record_withdrawal });
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_EAGER, 12);
}

Test(numa, each_node_has_its_own_cache_until_the_heap_is_full, .init = numa_setup)
{
    tinge_extent far = take_on(0, 6);

    give(far);
    tinge_extent near = take_on(tinge_numa_current_node(), 6);
    cr_assert(near.node == 1 && near.start.at != far.start.at);
    cr_assert(placed_on[tinge_granule_of(near.start)] == 1 && preferences == 0);

    give(near);
    cr_assert_eq(take_on(1, 6).start.at, near.start.at);
    cr_assert_eq(take_on(1, 1).node, 0);
}

Test(numa, commits_ahead_are_shared_among_nodes_that_allocate, .init = numa_setup)
{
    take_on(0, 1);
    take_on(1, 1);
    while (tinge_granules_commit_ahead(10 * GRANULE))
        continue;
    for (unsigned i = 0; i < 8; i++)
        cr_assert_eq(placed_on[tinge_granule_of(take_on(i / 4, 1).start)], i / 4);
    cr_assert_eq(tinge_granules_committed_bytes(), 10 * GRANULE);
}
