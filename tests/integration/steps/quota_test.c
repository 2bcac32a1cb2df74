/* quota_test.c: the collector's allowance on a made-up clock, and reading a quota from files. */
#include "../../unit/sandbox.h"
#include "os/machine.h"
#include "os/memory.h"
#include "os/scheduling.h"
#include "work/quota.h"

#include <sys/stat.h>

#define TICK_NS (250 * TINGE_US)
#define PERIOD_TICKS 400
#define PERIOD_NS (PERIOD_TICKS * TICK_NS)
#define PERIODS 20

static struct {
    tinge_allowance allowance;
    uint64_t now_ns, process_ns, rests_until_ns;
} world;

typedef struct usage {
    uint64_t worst_ns;     /* of the process, in any stretch as long as a period */
    uint64_t collector_ns; /* in the mean period */
} usage;

static void start(uint64_t quota_ns)
{
    memset(&world, 0, sizeof world);
    world.allowance.quota = (tinge_cpu_quota){ quota_ns, PERIOD_NS };
}

/* The program evenly uses `program_ns` of each period. The workers would never stop, but rest when
 * they are told to, and ask again afterwards. */
static usage run(uint64_t program_ns, unsigned workers)
{
    uint64_t recent_ns[PERIOD_TICKS] = { 0 }, window_ns = 0;
    usage used = { 0 };

    for (size_t tick = 0; tick < (size_t)PERIODS * PERIOD_TICKS; tick++) {
        uint64_t collector_ns = world.rests_until_ns ? 0 : workers * TICK_NS;
        uint64_t spent_ns = program_ns / PERIOD_TICKS + collector_ns;

        world.now_ns += TICK_NS;
        world.process_ns += spent_ns;
        used.collector_ns += collector_ns / PERIODS;
        window_ns += spent_ns - recent_ns[tick % PERIOD_TICKS];
        recent_ns[tick % PERIOD_TICKS] = spent_ns;
        used.worst_ns = tinge_max(used.worst_ns, window_ns);
        if (workers && world.now_ns >= world.rests_until_ns) {
            uint64_t rest_ns = tinge_allowance_spend(&world.allowance, world.now_ns,
                                                     world.process_ns, collector_ns);

            world.rests_until_ns = rest_ns ? world.now_ns + rest_ns : 0;
        }
    }
    return used;
}

Test(allowance, a_collector_that_rests_as_told_never_overdraws_a_period)
{
    for (uint64_t quota_ns = 10 * TINGE_MS; quota_ns < 4 * PERIOD_NS; quota_ns *= 3) {
        for (unsigned workers = 1; workers <= 4; workers *= 2) {
            for (unsigned percent = 0; percent <= 80; percent += 20) {
                start(quota_ns);

                usage used = run(quota_ns * percent / 100, workers);
                cr_assert_leq(used.worst_ns, quota_ns, "%u workers beside %u%% of %zu ns", workers,
                              percent, (size_t)quota_ns);
                cr_assert_gt(used.collector_ns, 0);
            }
        }
    }
}

Test(allowance, the_collector_gets_up_to_half_of_what_the_program_leaves)
{
    const uint64_t quota_ns = 50 * TINGE_MS;

    for (uint64_t program_ns = 0; program_ns <= quota_ns / 2; program_ns += quota_ns / 4) {
        start(quota_ns);

        uint64_t collector_ns = run(program_ns, 2).collector_ns;
        cr_assert_leq(collector_ns, (quota_ns - program_ns) / 2);
        cr_assert_geq(collector_ns, (quota_ns - program_ns) / 4);
    }
}

Test(allowance, a_long_idleness_saves_up_no_burst)
{
    start(50 * TINGE_MS);
    run(0, 0);
    cr_assert_leq(run(40 * TINGE_MS, 4).worst_ns, 50 * TINGE_MS);
}

Test(allowance, a_program_that_takes_it_all_leaves_nothing_and_no_lasting_debt)
{
    start(50 * TINGE_MS);
    run(50 * TINGE_MS, 1);
    cr_assert_eq(run(50 * TINGE_MS, 1).collector_ns, 0);
    cr_assert_lt(world.rests_until_ns, world.now_ns + 2 * PERIOD_NS);
    cr_assert_gt(run(0, 1).collector_ns, 50 * TINGE_MS / 4);
}

Test(allowance, a_quota_that_the_processors_could_not_spend_is_none)
{
    tinge_quota_init((tinge_cpu_quota){ 0 });
    tinge_quota_init((tinge_cpu_quota){ tinge_scheduling_cpus() * PERIOD_NS, PERIOD_NS });
    cr_assert_not(tinge_quota_applies());
    cr_assert_eq(tinge_quota_spend(TINGE_SECOND), 0);

    tinge_quota_init((tinge_cpu_quota){ PERIOD_NS / 2, PERIOD_NS });
    cr_assert(tinge_quota_applies());
    cr_assert_gt(tinge_quota_spend(tinge_now_ns()), 0);
    tinge_quota_after_fork();
    cr_assert(tinge_quota_applies());
}

TestSuite(quota_files, .init = enter_scratch, .fini = leave_scratch);

static void mount_groups(const char *membership, const char *mount)
{
    const char *directories[] = { "proc", "proc/self", "cg", "cg/job" };

    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++)
        cr_assert_eq(mkdir(directories[i], 0700), 0);
    write_file("proc/self/cgroup", membership);
    write_file("proc/self/mountinfo", mount);
}

static void mount_version_2(void)
{
    mount_groups("0::/job\n", "30 22 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
}

static bool quota_is(uint64_t time_us, uint64_t period_us)
{
    tinge_cpu_quota read[] = { tinge_cgroup_read(".").quota, tinge_machine_read(".").quota };

    return read[0].time_ns == time_us * TINGE_US && read[0].period_ns == period_us * TINGE_US &&
           read[1].time_ns == read[0].time_ns && read[1].period_ns == read[0].period_ns;
}

Test(quota_files, the_least_share_of_any_ancestor_counts_with_its_own_period)
{
    mount_version_2();
    cr_assert(quota_is(0, 0));
    write_file("cg/job/cpu.max", "150000 100000\n");
    cr_assert(quota_is(150000, 100000));
    write_file("cg/cpu.max", "20000 10000\n");
    cr_assert(quota_is(150000, 100000));
    write_file("cg/cpu.max", "500000 1000000\n");
    cr_assert(quota_is(500000, 1000000));
    cr_assert_eq(tinge_machine_read(".").cpus, 1);
}

Test(quota_files, what_is_no_quota_reads_as_none)
{
    const char *texts[] = { "max 100000\n", "",          "50000\n",
                            "50000 0\n",    "0 100000",  "half 100000\n",
                            "-5 100000\n",  "50000 max", "18446744073709552 100000\n" };

    mount_version_2();
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        write_file("cg/job/cpu.max", texts[i]);
        cr_assert(quota_is(0, 0), "cpu.max: %s", texts[i]);
    }
}

Test(quota_files, version_1_has_a_file_for_each_number)
{
    mount_groups("3:cpu,cpuacct:/job\n", "31 22 0:27 / /cg rw - cgroup cgroup rw,cpu,cpuacct\n");
    write_file("cg/job/cpu.cfs_period_us", "50000\n");
    write_file("cg/job/cpu.cfs_quota_us", "-1\n");
    cr_assert(quota_is(0, 0));
    write_file("cg/job/cpu.cfs_quota_us", "12500\n");
    cr_assert(quota_is(12500, 50000));
}
