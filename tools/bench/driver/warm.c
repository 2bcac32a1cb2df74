#include "bench/driver/warm.h"

#include <sys/mman.h>
#include <unistd.h>

#include "os/machine.h"

size_t memory_warm(size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page_bytes;
    size_t allowed_bytes = tinge_machine_read("").memory_bytes;
    size_t most_bytes = (free_bytes < allowed_bytes ? free_bytes : allowed_bytes) / 2;

    bytes = bytes < most_bytes ? bytes : most_bytes;

    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return 0;
    madvise(start, bytes, MADV_HUGEPAGE);
    for (size_t done = 0; done < bytes; done += page_bytes)
        ((volatile char *)start)[done] = 1;
    munmap(start, bytes);
    return bytes;
}
