/* The director, against a made-up program and collector on a made-up clock. The tests say what
 * must come of its decisions, with wide margins, and know none of its constants. */
#include "base/clock.h"
#include "linked/control/director.h"
#include "os/memory.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define MIB TINGE_MIB
#define GIB (1024 * TINGE_MIB)
#define STEP_NS (250 * TINGE_US)
#define MOST_WORKERS 8
#define MIB_PER_SECOND ((double)TINGE_MIB / (double)TINGE_SECOND)

static tinge_director director;
static tinge_heap_view heap;

static struct {
    double rate;        /* bytes allocated per nanosecond, if nothing holds it back */
    size_t live_bytes;  /* of the old generation */
    double survival;    /* the part of the young generation that a cycle promotes */
    double ns_per_byte; /* the work for each live byte */
    double young_ns;    /* the work that every young cycle has */
    double busy_share;  /* of the time, for which the process has a processor */
} program = { .ns_per_byte = 1, .young_ns = 200e3 };

static struct cycle {
    bool running;
    tinge_cycle_report report;
} cycles[2];

/* What happened during the last run(). */
static struct outcome {
    unsigned cycles[2];
    unsigned young_during_old;
    unsigned most_workers, stalled_steps, helping_steps;
    size_t peak_bytes;
    uint64_t work_ns, allocated_bytes;
    tinge_cycle_plan first_old;
} seen;

static size_t old_bytes(void)
{
    return heap.used_bytes - heap.young_bytes;
}

static void start(size_t hard_bytes, size_t soft_bytes, bool generational, size_t live_bytes)
{
    heap = (tinge_heap_view){ .now_ns = TINGE_SECOND, .used_bytes = live_bytes };
    memset(cycles, 0, sizeof cycles);
    program.live_bytes = live_bytes;
    tinge_director_init(&director, (tinge_limits){ hard_bytes, soft_bytes, 0 }, MOST_WORKERS,
                        generational, heap.now_ns);
}

static void begin(tinge_generation_id id)
{
    tinge_cycle_report report = { .examined_bytes =
                                      id == TINGE_OLD ? old_bytes() : heap.young_bytes };

    if (id == TINGE_OLD)
        report.live_bytes = tinge_min(report.examined_bytes, program.live_bytes);
    else
        report.live_bytes = report.promoted_bytes = report.copied_bytes =
            (size_t)((double)report.examined_bytes * program.survival);
    report.work_ns = (uint64_t)(program.young_ns + (double)report.live_bytes * program.ns_per_byte);
    if (cycles[id].running)
        cr_assert_fail("a cycle was started twice");

    cycles[id] = (struct cycle){ true, report };
    seen.cycles[id]++;
    tinge_director_began(&director, id, &heap);
}

/* The young cycle gets the work while both run. */
static void collect_for(uint64_t work_ns)
{
    tinge_generation_id id = cycles[TINGE_YOUNG].running ? TINGE_YOUNG : TINGE_OLD;
    struct cycle *cycle = &cycles[id];

    if (!cycle->running || (heap.work_ns[id] += work_ns) < cycle->report.work_ns)
        return;
    heap.used_bytes -= cycle->report.examined_bytes - cycle->report.live_bytes;
    if (id == TINGE_YOUNG)
        heap.young_bytes -= cycle->report.examined_bytes;
    cycle->running = false;
    heap.work_ns[id] = 0;
    seen.work_ns += cycle->report.work_ns;
    tinge_director_ended(&director, id, &heap, &cycle->report);
}

/* The program's one thread does the work that it owes and the workers leave. Returns the time that
 * it spent on that, which is all of it in a stall. */
static uint64_t allocate_for_a_step(tinge_price price)
{
    double own_part = fmin((price.workers + 1) / (price.ns_per_byte * program.rate + 1), 1);
    size_t bytes = (size_t)(own_part * program.rate * (double)STEP_NS);

    seen.helping_steps += own_part < 1;
    /* The page being filled is counted whole, which the real heap's figure includes. */
    if (heap.used_bytes + bytes > tinge_goal_ceiling(&director.goal, &heap) + MIB) {
        seen.stalled_steps++;
        return STEP_NS;
    }
    heap.used_bytes += bytes;
    heap.young_bytes += director.generational ? bytes : 0;
    heap.allocated_bytes += bytes;
    seen.allocated_bytes += bytes;
    seen.peak_bytes = tinge_max(seen.peak_bytes, heap.used_bytes);
    return (uint64_t)((1 - own_part) * (double)STEP_NS);
}

static void work_for_a_step(void)
{
    tinge_price price = tinge_director_price(&director, &heap);

    if (price.workers < 1 || price.workers > MOST_WORKERS)
        cr_assert_fail("%u workers were asked for", price.workers);
    seen.most_workers = price.workers > seen.most_workers ? price.workers : seen.most_workers;
    collect_for(price.workers * STEP_NS + allocate_for_a_step(price));
}

static void follow_the_director(void)
{
    tinge_director_observe(&director, &heap);

    tinge_cycle_plan plan = tinge_director_decide(&director, &heap);
    if (!plan.kind || cycles[TINGE_YOUNG].running)
        return;
    tinge_director_observe_cpu(&director, heap.now_ns,
                               (uint64_t)(program.busy_share * (double)heap.now_ns));
    if (plan.kind >= TINGE_CYCLE_OLD && !seen.cycles[TINGE_OLD])
        seen.first_old = plan;
    seen.young_during_old += cycles[TINGE_OLD].running;
    if (director.generational || plan.kind == TINGE_CYCLE_YOUNG)
        begin(TINGE_YOUNG);
    if (plan.kind >= TINGE_CYCLE_OLD)
        begin(TINGE_OLD);
}

static void run(double seconds, double mib_per_second)
{
    uint64_t end_ns = heap.now_ns + (uint64_t)(seconds * (double)TINGE_SECOND);

    seen = (struct outcome){ .first_old.cause = "" };
    program.rate = mib_per_second * MIB_PER_SECOND;
    while (heap.now_ns < end_ns) {
        heap.now_ns += STEP_NS;
        work_for_a_step();
        follow_the_director();
    }
}

/* The same, once the director has had as long again to learn the program's ways. */
static void run_settled(double seconds, double mib_per_second)
{
    run(seconds, mib_per_second);
    run(seconds, mib_per_second);
}

Test(director, a_small_quiet_program_is_left_alone)
{
    for (int generational = 0; generational < 2; generational++) {
        start(GIB, GIB, generational, 0);
        run(1, 1);
        cr_assert_eq(seen.cycles[TINGE_YOUNG] + seen.cycles[TINGE_OLD], 0);
        cr_assert_eq(tinge_director_commit_ahead(&director, &heap), 0);
        run(100, 0);
        cr_assert_eq(seen.cycles[TINGE_YOUNG] + seen.cycles[TINGE_OLD], 0);
    }
}

static void start_with_goal(double factor, bool generational, size_t live_bytes)
{
    start(64 * GIB, 64 * GIB, generational, live_bytes);
    director.goal.limits.factor = factor;
    tinge_goal_measured(&director.goal, &heap, &heap, live_bytes);
}

Test(director, a_program_that_outruns_the_collector_helps_and_stays_within_its_goal)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.5;
        program.ns_per_byte = 8;
        start_with_goal(2, generational, 200 * MIB);
        run_settled(10, 4000);
        cr_assert_leq(seen.peak_bytes, 416 * MIB);
        cr_assert_lt(seen.stalled_steps, seen.helping_steps / 4, "generations: %d", generational);
        cr_assert_gt(seen.allocated_bytes, 1500 * MIB);
    }
}

Test(director, the_goal_falls_when_the_live_data_has)
{
    start_with_goal(3, false, 400 * MIB);
    program.live_bytes = 10 * MIB;
    run(100, 500);
    cr_assert_leq(tinge_goal_ceiling(&director.goal, &heap), 50 * MIB);
}

Test(director, a_first_cycle_comes_early_to_learn_from)
{
    start(64 * MIB, 64 * MIB, false, 0);
    while (!seen.cycles[TINGE_OLD])
        run(0.01, 10);
    cr_assert_lt(seen.peak_bytes, 32 * MIB);
}

Test(director, at_a_steady_rate_cycles_start_in_time)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.2;
        start(400 * MIB, 400 * MIB, generational, 200 * MIB);
        run_settled(20, 200);
        cr_assert_gt(seen.cycles[TINGE_OLD], 1);
        cr_assert_eq(seen.stalled_steps, 0);
        cr_assert_geq(seen.allocated_bytes, 20 * 198 * MIB, "generations: %d", generational);
    }
}

Test(director, a_faster_program_has_its_cycle_started_earlier)
{
    size_t used_at_start[2];

    for (int fast = 0; fast < 2; fast++) {
        start(400 * MIB, 400 * MIB, false, 250 * MIB);
        run(60, fast ? 150 : 15);
        used_at_start[fast] = director.cycles[TINGE_OLD].at_start.used_bytes;
        cr_assert_gt(seen.cycles[TINGE_OLD], 3);
    }
    cr_assert_lt(used_at_start[1] + 10 * MIB, used_at_start[0]);
}

static struct outcome with_costly_cycles(double busy_share, bool generational)
{
    program.busy_share = busy_share;
    program.survival = 0.3;
    start(400 * MIB, 400 * MIB, generational, 200 * MIB);
    run_settled(20, generational ? 800 : 500);
    return seen;
}

Test(director, a_program_that_is_never_idle_gets_fewer_cycles)
{
    for (int generational = 0; generational < 2; generational++) {
        struct outcome resting = with_costly_cycles(0.5, generational);
        struct outcome flat_out = with_costly_cycles(1, generational);

        cr_assert_lt(flat_out.cycles[TINGE_OLD], 0.9 * resting.cycles[TINGE_OLD]);
        cr_assert_geq(flat_out.allocated_bytes, 0.9 * (double)resting.allocated_bytes);
        cr_assert_eq(flat_out.stalled_steps, 0);
    }
}

Test(director, a_trickle_is_collected_before_the_heap_is_full)
{
    program.ns_per_byte = 0.1;
    start(100 * MIB, 100 * MIB, false, 80 * MIB);
    run_settled(50, 1);
    cr_assert_gt(seen.cycles[TINGE_OLD], 0);
    cr_assert_lt(seen.peak_bytes, 100 * MIB);
}

Test(director, a_heap_that_is_full_of_live_data_is_not_collected_over_and_over)
{
    start(100 * MIB, 100 * MIB, false, 98 * MIB);
    run_settled(10, 0.01);
    cr_assert_lt(seen.work_ns, TINGE_SECOND / 2);
}

Test(director, a_slow_program_gets_a_cycle_that_nothing_forces)
{
    start(8 * GIB, 8 * GIB, false, 500 * MIB);
    run(5, 20);
    run(400, 0.5);
    cr_assert_gt(seen.cycles[TINGE_OLD], 0);
    cr_assert_lt(seen.work_ns, 400 * TINGE_SECOND / 20);
}

Test(director, a_busy_program_with_no_old_growth_gets_a_proactive_cycle)
{
    start(8 * GIB, 8 * GIB, true, 500 * MIB);
    run(5, 50);
    program.live_bytes = 0;
    run(400, 50);
    cr_assert_str_eq(seen.first_old.cause, "proactive");
    cr_assert_lt(old_bytes(), 50 * MIB);
}

Test(director, an_idle_program_gives_back_what_it_dropped_within_thirty_seconds)
{
    for (int generational = 0; generational < 2; generational++) {
        start(8 * GIB, 8 * GIB, generational, 2 * GIB);
        run(10, 100);
        cr_assert_not(tinge_director_is_idle(&director, &heap));
        cr_assert_geq(tinge_director_commit_keep(&director, &heap), heap.used_bytes);

        program.live_bytes = 10 * MIB;
        run(25, 0);
        cr_assert(tinge_director_is_idle(&director, &heap));
        cr_assert(seen.first_old.kind >= TINGE_CYCLE_FULL && !strcmp(seen.first_old.cause, "idle"));
        cr_assert_leq(heap.used_bytes, 20 * MIB);
        cr_assert_leq(tinge_director_commit_keep(&director, &heap), 32 * MIB);
        cr_assert_eq(tinge_director_commit_ahead(&director, &heap), 0);
    }
}

Test(director, idling_with_much_live_data_costs_little)
{
    start(8 * GIB, 8 * GIB, true, 2 * GIB);
    run(30, 0);
    run(600, 0);
    cr_assert_lt(seen.work_ns, 600 * TINGE_SECOND / 25);
}

Test(director, the_heap_grows_and_shrinks_with_the_live_data)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.5;
        start(64 * GIB, 64 * GIB, generational, 20 * MIB);
        run_settled(5, 200);
        cr_assert_lt(seen.peak_bytes, 256 * MIB);

        program.live_bytes = GIB;
        run_settled(40, 200);
        cr_assert(seen.peak_bytes > GIB + GIB / 2 && seen.peak_bytes < 6 * GIB);
        cr_assert_lt(seen.work_ns, 40 * TINGE_SECOND / 2);

        program.live_bytes = 20 * MIB;
        run_settled(60, 200);
        cr_assert_lt(seen.peak_bytes, 256 * MIB);
        cr_assert_lt(tinge_director_commit_keep(&director, &heap), 512 * MIB);
    }
}

Test(director, the_soft_limit_holds_while_there_is_room_under_it)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.2;
        start(4 * GIB, 300 * MIB, generational, 200 * MIB);
        run_settled(20, 100);
        cr_assert_leq(seen.peak_bytes, 300 * MIB);
        cr_assert_leq(tinge_director_commit_keep(&director, &heap), 300 * MIB);
    }
}

Test(director, the_soft_limit_gives_way_rather_than_slow_the_program)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.2;
        start(4 * GIB, 100 * MIB, generational, 400 * MIB);
        run_settled(20, 50);
        cr_assert_eq(seen.stalled_steps + seen.helping_steps, 0);
        cr_assert_lt(seen.peak_bytes, 800 * MIB);
        cr_assert_lt(seen.work_ns, 20 * TINGE_SECOND / 2, "it collects without a break");
    }
}

Test(director, a_program_that_outruns_the_collector_gets_every_worker_and_helps)
{
    for (int generational = 0; generational < 2; generational++) {
        program.survival = 0.5;
        program.ns_per_byte = 8;
        start(300 * MIB, 300 * MIB, generational, 200 * MIB);
        run_settled(10, 4000);
        cr_assert_eq(seen.most_workers, MOST_WORKERS);
        cr_assert_gt(seen.helping_steps, 0);
        cr_assert_lt(seen.stalled_steps, seen.helping_steps / 4, "generations: %d", generational);
        cr_assert_gt(seen.allocated_bytes, 1500 * MIB, "it helped while workers stood idle");
    }
}

Test(director, nothing_is_owed_while_no_cycle_is_needed)
{
    start(GIB, GIB, true, 0);
    run(0.001, 1000);
    cr_assert(tinge_director_price(&director, &heap).ns_per_byte <= 0);
}

Test(director, a_cycle_gets_the_fewest_workers_that_finish_in_time)
{
    /* One worker takes 0.2 s, and there are 200 MiB to fill meanwhile. */
    start(400 * MIB, 400 * MIB, false, 200 * MIB);
    run_settled(20, 50);
    cr_assert_eq(seen.most_workers, 1);

    run_settled(20, 1200);
    cr_assert(seen.most_workers > 1 && seen.most_workers <= MOST_WORKERS);
    cr_assert_eq(seen.stalled_steps, 0);
    cr_assert_gt(seen.allocated_bytes, 20 * 1000 * MIB);
}

Test(director, short_lived_garbage_needs_only_young_cycles)
{
    start(GIB, GIB, true, 300 * MIB);
    run_settled(10, 1000);
    cr_assert_gt(seen.cycles[TINGE_YOUNG], 10);
    cr_assert_eq(seen.cycles[TINGE_OLD] + seen.stalled_steps + seen.helping_steps, 0);
}

Test(director, young_cycles_interrupt_an_old_one_only_if_they_free_memory)
{
    for (int futile = 0; futile < 2; futile++) {
        program.survival = futile ? 1 : 0.2;
        program.ns_per_byte = futile ? 1 : 2; /* the old cycle outlasts a young generation */
        start(GIB, GIB, true, 400 * MIB);
        run_settled(20, 300);
        cr_assert_gt(seen.cycles[TINGE_OLD], 1);
        cr_assert_eq(seen.young_during_old == 0, futile);
        cr_assert_eq(seen.stalled_steps, 0);
    }
}

Test(director, a_program_that_turns_to_garbage_during_an_old_cycle_gets_young_ones_again)
{
    program.survival = 1;
    program.ns_per_byte = 20;
    start(64 * GIB, 64 * GIB, true, GIB);
    run(1, 20);
    cr_assert(cycles[TINGE_OLD].running);

    program.survival = 0;
    run(3, 1000);
    cr_assert(cycles[TINGE_OLD].running);
    cr_assert_gt(seen.young_during_old, 10);
}

static uint64_t bytes_per_young_cycle(void)
{
    return seen.allocated_bytes / tinge_max(seen.cycles[TINGE_YOUNG], 1);
}

Test(director, the_young_generation_grows_while_its_cycles_are_dear_and_shrinks_again)
{
    start(4 * GIB, 4 * GIB, true, 500 * MIB);
    run_settled(10, 500);
    uint64_t cheap_bytes = bytes_per_young_cycle();

    program.young_ns = 20e6;
    run_settled(10, 500);
    uint64_t dear_bytes = bytes_per_young_cycle();
    cr_assert_gt(dear_bytes, 2 * cheap_bytes);

    program.young_ns = 200e3;
    run_settled(20, 500);
    cr_assert_lt(bytes_per_young_cycle(), dear_bytes / 2);
}

Test(director, the_young_generation_fits_the_room_that_the_old_one_leaves)
{
    program.young_ns = 5e6;
    start(256 * MIB, 256 * MIB, true, 230 * MIB);
    run_settled(10, 300);
    cr_assert_eq(seen.stalled_steps, 0);
    cr_assert_gt(seen.allocated_bytes, 10 * 250 * MIB);
}

static tinge_cycle_plan plan_with_eden(size_t bytes)
{
    tinge_heap_view view = heap;

    view.used_bytes = old_bytes() + bytes;
    view.young_bytes = bytes;
    view.allocated_bytes = director.cycles[TINGE_YOUNG].at_start.allocated_bytes + bytes;
    return tinge_director_decide(&director, &view);
}

Test(director, young_cycles_that_cannot_keep_up_are_not_started_ever_earlier)
{
    program.young_ns = 100e6;
    start(400 * MIB, 400 * MIB, true, 200 * MIB);
    run_settled(10, 8000);
    cr_assert_gt(seen.helping_steps, 0);
    while (cycles[TINGE_YOUNG].running || cycles[TINGE_OLD].running)
        collect_for(STEP_NS);

    cr_assert_eq(plan_with_eden(10 * MIB).kind, TINGE_CYCLE_NONE);
    cr_assert_eq(plan_with_eden(100 * MIB).kind, TINGE_CYCLE_YOUNG);
}

/* A server with 110 MiB live, whose old cycle has just begun. */
static void begin_old_in(size_t heap_bytes)
{
    program.survival = 0.08;
    program.ns_per_byte = 0.5;
    start(heap_bytes, heap_bytes, true, 110 * MIB);
    run_settled(20, 250);
    while (cycles[TINGE_YOUNG].running || cycles[TINGE_OLD].running)
        collect_for(STEP_NS);
    heap.used_bytes = 170 * MIB;
    heap.young_bytes = 0;
    director.promotion.old_was_fleeting = true;
    director.promotion.keeps_to_skip = 0;
    director.cycles[TINGE_OLD].duration_ns.mean = 60e6; /* a worker had a processor */
    begin(TINGE_OLD);
}

Test(director, young_cycles_are_given_up_for_a_keep_only_with_room_for_a_slow_old_one)
{
    begin_old_in(226 * MIB);
    cr_assert_not(director.promotion.keeps_young);
    begin_old_in(GIB);
    cr_assert(director.promotion.keeps_young);
}

Test(director, a_young_cycle_makes_room_as_the_old_mark_ends)
{
    begin_old_in(226 * MIB);
    cr_assert_eq(plan_with_eden(20 * MIB).kind, TINGE_CYCLE_NONE);
    heap.old_has_drained = true;
    cr_assert_eq(plan_with_eden(20 * MIB).kind, TINGE_CYCLE_YOUNG);
    cr_assert_eq(plan_with_eden(4 * MIB).kind, TINGE_CYCLE_NONE);
    heap.used_bytes = 226 * MIB;
    cr_assert_eq(plan_with_eden(MIB / 2).kind, TINGE_CYCLE_NONE);
}

Test(director, the_price_falls_as_old_pages_are_evacuated_however_long_that_takes)
{
    begin_old_in(226 * MIB);
    heap.old_has_drained = heap.bars_young = true;
    heap.uncopied_bytes = 40 * MIB;

    double first = tinge_director_price(&director, &heap).ns_per_byte;
    heap.work_ns[TINGE_OLD] += 200 * TINGE_MS;
    heap.uncopied_bytes = 10 * MIB;
    cr_assert_lt(tinge_director_price(&director, &heap).ns_per_byte, first / 2);
}

Test(director, external_memory_brings_an_old_cycle)
{
    start(GIB, GIB, true, 0);
    heap.external_bytes = GIB;
    run(1, 1);
    cr_assert_str_eq(seen.first_old.cause, "external memory");
    cr_assert_eq(seen.cycles[TINGE_OLD], 1);
}

Test(director, memory_is_committed_ahead_of_a_busy_program_but_not_far)
{
    start(8 * GIB, 8 * GIB, true, 100 * MIB);
    run(1, 1000);

    size_t ahead_bytes = tinge_director_commit_ahead(&director, &heap);
    cr_assert(ahead_bytes > heap.used_bytes + 4 * MIB && ahead_bytes < 3 * heap.used_bytes);
    cr_assert_geq(tinge_director_commit_keep(&director, &heap), ahead_bytes);
}

Test(director, memory_is_committed_for_as_long_as_a_young_cycle_takes)
{
    program.young_ns = 1e9;
    start(8 * GIB, 8 * GIB, true, 2 * GIB);
    run_settled(10, 200);
    cr_assert_gt(seen.cycles[TINGE_YOUNG], 0);
    cr_assert_gt(tinge_director_commit_ahead(&director, &heap), heap.used_bytes + 150 * MIB);
}
