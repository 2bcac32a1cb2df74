/* bench_parts_test.c: the arithmetic behind the figures that `tinge bench` prints. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "bench/driver/trial.h"
#include "bench/model.h"
#include "bench/runner/delays.h"
#include "bench/runner/footprint.h"
#include "bench/runner/histogram.h"
#include "common/cpus.h"
#include "common/units.h"

#define MIB (1024.0 * 1024)

static plan standard_plan(const char *name)
{
    return workload_plan(workload_find(name), &(plan_options)PLAN_OPTIONS_INIT);
}

static double figure(const json_t *object, const char *path)
{
    cr_assert_not_null(json_at(object, path), "no %s", path);
    return json_number_value(json_at(object, path));
}

Test(model, gives_the_published_checksums)
{
    static const struct {
        const char *name;
        uint64_t checksum;
    } published[] = {
        { "trees", 0x000000000a6eeeef },       { "ring", 0x45025f020a925ce4 },
        { "cache-light", 0x0e5fa74a94f14562 }, { "cache-hot", 0x70f7e10b3a7a6e5c },
        { "cache-mid", 0x48bd5faf0ce49730 },   { "cache-big", 0x372f9f7f6833c19c },
        { "frag", 0x00000cd16e6b4c8a },
    };

    for (size_t i = 0; i < sizeof(published) / sizeof(published[0]); i++) {
        plan p = standard_plan(published[i].name);

        cr_expect_eq(model_checksum(&p, 0, p.operations), published[i].checksum, "%s",
                     published[i].name);
    }
}

Test(plan, counts_headers_and_the_peak)
{
    plan trees = standard_plan("trees"), frag = standard_plan("frag");
    size_t nodes = (1 << 23) - 1 + (1 << 21) - 1;

    cr_expect_eq(plan_heap_limit(&trees, tinge_object_bytes), 2 * nodes * 24);
    cr_expect_float_eq(plan_frag_kept_bytes(&frag) / MIB, 373, 0.5);
    cr_expect_eq(tinge_object_bytes((object_shape){ .data_bytes = 33, .is_array = true }), 56);
}

Test(plan, resizes_to_the_live_data_asked_for)
{
    plan big = standard_plan("pauses-big");
    plan_options options = PLAN_OPTIONS_INIT;

    cr_expect_float_eq(plan_peak_live_bytes(&big, tinge_object_bytes) / MIB, 2048, 0.01);

    options.live_bytes = 64 << 20;
    options.common.threads = 4;
    plan copies = workload_plan(workload_find("ring"), &options);
    options.split = true;
    plan shares = workload_plan(workload_find("ring"), &options);

    cr_expect_float_eq(plan_peak_live_bytes(&copies, tinge_object_bytes) / MIB, 256, 0.01);
    cr_expect_float_eq(plan_peak_live_bytes(&shares, tinge_object_bytes) / MIB, 64, 0.01);
    cr_expect_eq(shares.operations * 4, copies.operations);
}

Test(histogram, quantiles_are_never_low_and_within_one_percent)
{
    static histogram halves[2];
    const uint64_t step_ns = 12345, samples = 100000;

    for (uint64_t i = 1; i <= samples; i++)
        histogram_add(&halves[i % 2], i * step_ns);
    histogram_merge(&halves[1], &halves[0]);

    for (uint64_t rank = 1; rank <= samples; rank += rank / 3 + 1) {
        uint64_t found_ns = histogram_quantile(&halves[1], ((double)rank - 0.5) / (double)samples);

        cr_assert_geq(found_ns, rank * step_ns);
        cr_assert_leq(found_ns, rank * step_ns * 101 / 100);
    }
    cr_expect_eq(histogram_quantile(&halves[1], 1), samples * step_ns);
    cr_expect_lt(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS);
}

Test(delays, the_window_takes_those_that_overlap_it)
{
    json_t *run = json_object(), *window = json_object();
    uint64_t before_ns = tinge_now_ns();

    delays_expect(DELAY_KIND_COUNT);
    delays_record(DELAY_STALL, before_ns - 9000, 8000);
    delays_open_window();
    delays_record(DELAY_PAUSE, before_ns, TINGE_SECOND * 1000);
    delays_record(DELAY_PACE, tinge_now_ns(), 300);
    delays_record(DELAY_COMMIT, tinge_now_ns(), 700);
    delays_close_window();
    delays_record(DELAY_STALL, tinge_now_ns(), 50000);
    delays_report(run, window);

    cr_expect_eq(figure(window, "pauses.count"), 1);
    cr_expect_eq(figure(window, "stalls.count"), 0);
    cr_expect_eq(figure(window, "memory_wait_max_ns"), 700);
    cr_expect_eq(figure(run, "memory_wait_max_ns"), 8000);
}

Test(delays, a_help_is_no_wait_for_memory)
{
    json_t *run = json_object(), *window = json_object();

    delays_expect(DELAY_KIND_COUNT);
    delays_open_window();
    delays_record(DELAY_HELP, tinge_now_ns(), 40000);
    delays_record(DELAY_PACE, tinge_now_ns(), 300);
    delays_report(run, window);

    cr_expect_eq(figure(window, "helps.max_ns"), 40000);
    cr_expect_eq(figure(window, "memory_wait_max_ns"), 300);
}

/* What a shell that is started under the command's conditions prints. */
static char *shell_output(child_command command, const char *script)
{
    char *failure = NULL;

    child_command_add(&command, strdup("/bin/sh"));
    child_command_add(&command, strdup("-c"));
    child_command_add(&command, strdup(script));

    char *output = child_run(&command, "testing", &failure, NULL);
    cr_assert_not_null(output, "%s", failure);
    child_command_free(&command);
    return output;
}

Test(child, starts_under_its_conditions_and_leaves_the_driver_alone)
{
    const char *script = "echo $(env -i nproc) $(cat /proc/self/timerslack_ns)";
    uint64_t cpus = cpus_allowed();
    int slack_ns = prctl(PR_GET_TIMERSLACK);

    cr_expect_str_eq(shell_output((child_command){ .cpus = 1, .exact_timers = true }, script),
                     "1 1\n");
    cr_expect_str_eq(shell_output((child_command){ 0 }, script),
                     short_printf("%" PRIu64 " %d\n", cpus, slack_ns).text);
}

Test(footprint, counts_a_shared_heap_once_even_with_no_view_in_use)
{
    const size_t bytes = 32 << 20;
    double before = (double)footprint_bytes();
    char *view = mmap(NULL, 4 * bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *other = mremap(view, 0, 4 * bytes, MREMAP_MAYMOVE);

    cr_assert(view != MAP_FAILED && other != MAP_FAILED);
    memset(view, 1, bytes);
    memset(other, 2, bytes);
    cr_expect_float_eq(((double)footprint_bytes() - before) / MIB, 32, 4);

    madvise(view, bytes, MADV_DONTNEED);
    madvise(other, bytes, MADV_DONTNEED);
    cr_expect_float_eq(((double)footprint_bytes() - before) / MIB, 32, 4);
}

static trial trees_trial(void)
{
    return (
        trial){ .workload = workload_find("trees"), .peer = peers, .plan = standard_plan("trees") };
}

static json_t *run_of(uint64_t operations, const char *checksum, int wall_ns)
{
    return json_pack("{s[{sIss}]s{si}}", "threads", "operations", (json_int_t)operations,
                     "checksum", checksum, "window", "wall_ns", wall_ns);
}

Test(trial, reports_the_median_and_the_range)
{
    static const int walls_ns[] = { 50, 10, 900, 30, 20 };
    trial t = trees_trial();

    for (size_t i = 0; i < 5; i++)
        trial_accept(&t, run_of(t.plan.operations, "000000000a6eeeef", walls_ns[i]));

    json_t *result = trial_result(&t);
    cr_expect_eq(figure(result, "median.window.wall_ns"), 30);
    cr_expect_eq(figure(result, "min.window.wall_ns"), 10);
    cr_expect_eq(figure(result, "max.window.wall_ns"), 900);
}

Test(trial, one_wrong_checksum_voids_every_figure)
{
    trial t = trees_trial();

    trial_accept(&t, run_of(t.plan.operations, "000000000a6eeeef", 1));
    trial_accept(&t, run_of(t.plan.operations, "000000000a6eeeee", 1));

    json_t *result = trial_result(&t);
    cr_expect_str_eq(
        t.failure, "thread 0 has the checksum 000000000a6eeeee, which should be 000000000a6eeeef");
    cr_expect_null(json_at(result, "median"));
}

Test(trial, a_run_that_skips_work_fails_though_its_sum_is_right)
{
    trial t = trees_trial();

    trial_accept(&t, run_of(1, short_printf("%" PRIx64, model_checksum(&t.plan, 0, 1)).text, 1));
    cr_expect_not_null(t.failure);
}

Test(units, round_into_the_next_unit)
{
    cr_expect_str_eq(format_duration(51234).text, "51.2 us");
    cr_expect_str_eq(format_duration(999700).text, "1.00 ms");
    cr_expect_str_eq(format_bytes(373 * MIB).text, "373 MiB");
}

Test(json, text_stays_text)
{
    json_t *object = json_object();

    put_text(object, "name", "\"a\"\n\xff");
    cr_expect_str_eq(json_dumps(object, JSON_COMPACT), "{\"name\":\"\\\"a\\\"\\n?\"}");
}
