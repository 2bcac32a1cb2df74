/* cgroup_fuzz.c: the input is the files of /proc/self and of a control group. */
#include "fuzz.h"
#include "os/cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_serve_files(data, size, SIZE_MAX);
    tinge_cgroup_limits whole = tinge_cgroup_read("");

    fuzz_serve_files(data, size, 61);
    tinge_cgroup_limits piecemeal = tinge_cgroup_read("");

    MUST(whole.memory_bytes > 0 && whole.cpus > 0);
    MUST(whole.memory_bytes == piecemeal.memory_bytes && whole.cpus == piecemeal.cpus);
    return 0;
}
