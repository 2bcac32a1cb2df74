#include "os/machine.h"

#include "base/parse.h"
#include "base/sys.h"
#include "os/cgroup.h"
#include "os/lines.h"
#include "os/memory.h"
#include "os/scheduling.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* For a sandbox that will not say. */
#define ASSUMED_RAM_BYTES TINGE_GIB

static size_t ram_bytes(void)
{
    struct sysinfo info = { 0 };

    if (TINGE_SYS(SYS_sysinfo, &info) != 0 || !info.totalram)
        return ASSUMED_RAM_BYTES;
    return info.totalram * info.mem_unit;
}

tinge_machine tinge_machine_glance(void)
{
    return (tinge_machine){ .memory_bytes = ram_bytes(), .cpus = tinge_scheduling_cpus() };
}

tinge_machine tinge_machine_read(const char *root)
{
    tinge_cgroup_limits limits = tinge_cgroup_read(root);

    return (tinge_machine){ tinge_min(ram_bytes(), limits.memory_bytes),
                            (unsigned)tinge_min(tinge_scheduling_cpus(), limits.cpus),
                            limits.quota };
}

size_t tinge_machine_memory_bytes(void)
{
    return tinge_machine_read("").memory_bytes;
}

static size_t mapped_bytes(void)
{
    tinge_lines lines;
    uint64_t pages = 0;

    tinge_lines_open(&lines, "/proc/self/statm");
    char *line = tinge_lines_next(&lines);
    if (line)
        tinge_parse_count(strsep(&line, " "), &pages);
    tinge_lines_close(&lines);
    return pages * tinge_kernel_page_bytes();
}

size_t tinge_address_space_left(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

    TINGE_SYS(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return limit.rlim_cur - tinge_min(limit.rlim_cur, mapped_bytes());
}
