/* probes.c: the kernel features, each tried for real: a version number says nothing of seccomp
 * filters, sandboxes or emulators. */
#include "tinge/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel_abi.h"
#include "os/memory.h"

#define GRANULE_BYTES (2 * TINGE_MIB)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* An aligned granule that starts its mapping, or NULL. */
static char *map_granule(int sharing)
{
    char *room = mmap(NULL, 2 * GRANULE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room == MAP_FAILED)
        return NULL;
    char *granule = mmap((void *)tinge_round_up((uintptr_t)room, GRANULE_BYTES), GRANULE_BYTES,
                         READ_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    return granule == MAP_FAILED ? NULL : granule;
}

static const char *wrong_result(const char *what)
{
    errno = 0;
    return what;
}

static const char *check_alias(volatile char *view, volatile char *other)
{
    view[0] = 1;
    return other[0] == 1 ? NULL : wrong_result("a write did not show in the other view");
}

static const char *try_views(void)
{
    char *view = map_granule(MAP_SHARED);
    char *other = view ? mremap(view, 0, GRANULE_BYTES, MREMAP_MAYMOVE) : MAP_FAILED;

    if (other != MAP_FAILED)
        return check_alias(view, other);

    int file = memfd_create("tinge-doctor", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, GRANULE_BYTES) != 0)
        return "memfd_create";
    view = mmap(NULL, GRANULE_BYTES, READ_WRITE, MAP_SHARED, file, 0);
    other = mmap(NULL, GRANULE_BYTES, READ_WRITE, MAP_SHARED, file, 0);
    return view == MAP_FAILED || other == MAP_FAILED ? "mmap" : check_alias(view, other);
}

static const char *try_shared_huge_pages(void)
{
    char *granule = map_granule(MAP_SHARED);

    if (!granule)
        return "mmap";
    granule[0] = 1;
    return madvise(granule, GRANULE_BYTES, MADV_COLLAPSE) == 0 ? NULL : "MADV_COLLAPSE";
}

static const char *try_private_huge_pages(void)
{
    char *granule = map_granule(MAP_PRIVATE), setting[128] = "";
    int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY | O_CLOEXEC);

    if (!granule)
        return "mmap";
    if (madvise(granule, GRANULE_BYTES, MADV_HUGEPAGE) != 0)
        return "MADV_HUGEPAGE";
    if (file >= 0 && read(file, setting, sizeof(setting) - 1) > 0 && strstr(setting, "[never]"))
        return wrong_result("transparent_hugepage/enabled is 'never'");
    return NULL;
}

static const char *try_populate(void)
{
    char *granule = map_granule(MAP_PRIVATE);

    if (!granule)
        return "mmap";
    return madvise(granule, GRANULE_BYTES, MADV_POPULATE_WRITE) == 0 ? NULL : "MADV_POPULATE_WRITE";
}

static const char *try_giving_back(void)
{
    char *granule = map_granule(MAP_SHARED);

    if (!granule)
        return "mmap";
    granule[0] = 1;
    if (madvise(granule, GRANULE_BYTES, MADV_REMOVE) != 0)
        return "MADV_REMOVE";
    return *(volatile char *)granule == 0 ? NULL : wrong_result("MADV_REMOVE left the data");
}

/* The number of runs of written pages since the last scan, or -1. */
static int scan_written(int pagemap, const char *start)
{
    tinge_scan_result regions[8];
    tinge_scan_request request = { .size = sizeof(request),
                                   .flags = TINGE_SCAN_REARMS | TINGE_SCAN_CHECKS_WATCH,
                                   .start = (uintptr_t)start,
                                   .end = (uintptr_t)start + GRANULE_BYTES,
                                   .vector = (uintptr_t)regions,
                                   .vector_length = sizeof(regions) / sizeof(regions[0]),
                                   .all_of = TINGE_SCAN_WRITTEN,
                                   .reported = TINGE_SCAN_WRITTEN };

    return ioctl(pagemap, TINGE_SCAN_IOCTL, &request);
}

static const char *try_write_tracking(void)
{
    char *granule = map_granule(MAP_PRIVATE);
    struct uffdio_api api = { UFFD_API, TINGE_UFFD_WP_ASYNC | TINGE_UFFD_WP_UNPOPULATED, 0 };
    struct uffdio_register range = { { (uintptr_t)granule, GRANULE_BYTES },
                                     UFFDIO_REGISTER_MODE_WP,
                                     0 };

    if (!granule)
        return "mmap";
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | TINGE_UFFD_USER_MODE_ONLY);
    if (faults < 0)
        return "userfaultfd";
    if (ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0)
        return "asynchronous write protection";

    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    granule[0] = 1;
    if (pagemap < 0 || scan_written(pagemap, granule) < 0)
        return "PAGEMAP_SCAN";
    *(volatile char *)granule = 2;
    return scan_written(pagemap, granule) == 1 ? NULL : wrong_result("a write was not recorded");
}

static const char *try_membarrier(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
                   syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0
               ? NULL
               : "membarrier";
}

static const char *try_proc(void)
{
    if (access("/proc/self/maps", R_OK) != 0)
        return "/proc/self/maps";
    return access("/proc/self/task", R_OK | X_OK) == 0 ? NULL : "/proc/self/task";
}

const probe probes[] = {
    { "views", "Views of shared memory", "mremap of a shared mapping, or memfd_create",
      "The colored mode cannot start; the plain and fixed modes and preloading can.", try_views },
    { "shared_huge_pages", "Huge pages for views", "Linux 6.1, for MADV_COLLAPSE",
      "The colored mode faults each 4 KiB page in once for each view, and runs slower; "
      "the plain mode does not.",
      try_shared_huge_pages },
    { "private_huge_pages", "Transparent huge pages", "the setting 'madvise' or 'always'",
      "The other modes and preloading take more page faults and TLB misses in a large heap.",
      try_private_huge_pages },
    { "populate", "Committing ahead", "Linux 5.14, for MADV_POPULATE_WRITE",
      "Memory is committed with a system call for each kernel page, so the heap grows slowly.",
      try_populate },
    { "give_back", "Giving back shared memory", "MADV_REMOVE",
      "The colored mode's footprint does not shrink when its heap does.", try_giving_back },
    { "write_tracking", "Tracking written pages",
      "Linux 6.7, and a seccomp profile that allows userfaultfd",
      "A preloaded program is stopped for all of marking, so its pauses grow with its live data.",
      try_write_tracking },
    { "membarrier", "Process-wide barriers", "Linux 4.14, for membarrier",
      "On AArch64, written pages cannot be tracked; on x86-64, nothing.", try_membarrier },
    { "proc", "The /proc file system", "/proc mounted",
      "A preloaded program's roots cannot be found, so only what it frees is reused.", try_proc },
    { 0 },
};
