#include "os/cgroup.h"
#include "os/machine.h"
#include "os/memory.h"
#include "os/numa.h"
#include "sandbox.h"

#include <sched.h>
#include <sys/stat.h>

#define V2_MOUNT "30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static void fixture(const char *path, const char *text)
{
    char *copy = strdup(path);

    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0700);
    }
    free(copy);
    write_file(path, text);
}

static void assert_limits(uint64_t memory_bytes, uint64_t cpus)
{
    tinge_cgroup_limits limits = tinge_cgroup_read(".");

    cr_assert_eq(limits.memory_bytes, memory_bytes);
    cr_assert_eq(limits.cpus, cpus);
}

TestSuite(cgroup, .init = enter_scratch, .fini = leave_scratch);

Test(cgroup, no_proc_means_no_limit)
{
    assert_limits(TINGE_UNLIMITED, TINGE_UNLIMITED);
}

Test(cgroup, v2_takes_the_tightest_limit_of_any_ancestor)
{
    fixture("proc/self/cgroup", "0::/slice/job:1\n");
    fixture("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    fixture("cg/slice/job:1/memory.max", "max\n");
    fixture("cg/slice/job:1/cpu.max", "max 100000\n");
    assert_limits(TINGE_UNLIMITED, TINGE_UNLIMITED);

    fixture("cg/slice/memory.max", "268435456\n");
    fixture("cg/slice/cpu.max", "250000 100000\n");
    fixture("cg/other/memory.max", "4096\n");
    fixture("memory.max", "4096\n");
    assert_limits(256 * TINGE_MIB, 3);

    fixture("cg/slice/job:1/memory.high", "134217728");
    fixture("cg/slice/job:1/cpu.max", "1000 100000\n");
    assert_limits(128 * TINGE_MIB, 1);
}

Test(cgroup, container_limits_reach_the_machine_facts)
{
    fixture("proc/self/cgroup", "0::/\n");
    fixture("proc/self/mountinfo", V2_MOUNT);
    fixture("cg/memory.max", "67108864\n");
    fixture("cg/cpu.max", "100000 100000\n");

    tinge_machine machine = tinge_machine_read(".");
    cr_assert(machine.memory_bytes == 64 * TINGE_MIB && machine.cpus == 1);
}

Test(cgroup, v1_is_found_through_a_partial_mount)
{
    fixture("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/box/a\n3:memory:/box/a\n0::/\n");
    fixture("proc/self/mountinfo", "1 0 0:1 / /set rw - cgroup cgroup rw,cpuset\n"
                                   "2 0 0:2 /box /c\\040pu rw - cgroup cgroup rw,cpu,cpuacct\n"
                                   "3 0 0:3 /bo /wrong rw - cgroup cgroup rw,memory\n"
                                   "4 0 0:3 /box/a /mem rw - cgroup cgroup rw,memory\n");
    fixture("wrongx/a/memory.limit_in_bytes", "4096\n");
    fixture("mem/memory.limit_in_bytes", "9223372036854771712\n");
    fixture("c pu/a/cpu.cfs_quota_us", "-1\n");
    fixture("c pu/a/cpu.cfs_period_us", "100000\n");
    assert_limits(TINGE_UNLIMITED, TINGE_UNLIMITED);

    fixture("mem/memory.stat", "cache 1\nhierarchical_memory_limit 1073741824\n");
    fixture("c pu/cpu.cfs_quota_us", "200000\n");
    fixture("c pu/cpu.cfs_period_us", "100000\n");
    assert_limits(TINGE_GIB, 2);

    fixture("mem/memory.limit_in_bytes", "536870912\n");
    assert_limits(512 * TINGE_MIB, 2);
}

Test(cgroup, overlong_mount_line_is_skipped)
{
    char text[9000];

    (void)snprintf(text, sizeof text, "1 0 0:1 / / rw - overlay overlay %08000d\n" V2_MOUNT, 0);
    fixture("proc/self/cgroup", "0::/\n");
    fixture("proc/self/mountinfo", text);
    fixture("cg/memory.max", "8192\n");
    assert_limits(8192, TINGE_UNLIMITED);
}

static void write_damaged(const char *path, const char *text, uint64_t *seed)
{
    static const char noise[] = " \n:,-\\0m";
    char *copy = strdup(text);
    size_t length = strlen(text);

    for (size_t changes = random_below(seed, 3); changes--;)
        copy[random_below(seed, length)] = noise[random_below(seed, sizeof noise)];
    (void)remove(path);
    fixture(path, copy);
    free(copy);
}

Test(cgroup, damaged_files_give_the_limit_or_none)
{
    uint64_t seed = 2;
    unsigned found = 0;

    fixture("cg/a/memory.max", "8192\n");
    for (unsigned round = 0; round < 1000; round++) {
        write_damaged("proc/self/cgroup", "1:memory:/a\n0::/a/b\n", &seed);
        write_damaged("proc/self/mountinfo", V2_MOUNT, &seed);
        write_damaged("cg/a/cpu.max", "150000 100000\n", &seed);

        tinge_cgroup_limits limits = tinge_cgroup_read(".");
        found += limits.memory_bytes == 8192;
        if (!limits.cpus || (limits.memory_bytes != 8192 && limits.memory_bytes != TINGE_UNLIMITED))
            cr_assert_fail("round %u", round);
    }
    cr_assert(found > 100 && found < 1000);
}

Test(machine, cpus_follow_the_affinity_mask)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(tinge_machine_read("").cpus, 1);
}

Test(machine, refused_calls_leave_usable_answers)
{
    refuse(SYS_sysinfo, EPERM);
    refuse(SYS_sched_getaffinity, EPERM);

    tinge_machine machine = tinge_machine_read("/nonexistent");
    cr_assert(machine.memory_bytes == TINGE_GIB && machine.cpus == 1);
}

Test(machine, numa_is_one_node_where_the_kernel_refuses)
{
    refuse(SYS_get_mempolicy, EPERM);
    tinge_numa_init();
    cr_assert(tinge_numa_node_count() == 1 && tinge_numa_current_node() == 0);
}

Test(machine, current_node_is_one_of_the_real_ones)
{
    tinge_numa_init();
    cr_assert_lt(tinge_numa_current_node(), tinge_numa_node_count());
}
