/* kernel_abi.h: the parts of the kernel's interface that are newer than the headers of some systems
 * that Tinge builds on. */
#ifndef TINGE_BASE_KERNEL_ABI_H
#define TINGE_BASE_KERNEL_ABI_H

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

#define TINGE_UFFD_USER_MODE_ONLY 1
#define TINGE_UFFD_WP_UNPOPULATED (UINT64_C(1) << 13)
#define TINGE_UFFD_WP_ASYNC (UINT64_C(1) << 15)

/* The ioctl PAGEMAP_SCAN. */
typedef struct tinge_scan_request {
    uint64_t size, flags, start, end, walk_end, vector, vector_length, most_pages;
    uint64_t inverted, all_of, any_of, reported;
} tinge_scan_request;

typedef struct tinge_scan_result {
    uint64_t start, end, categories;
} tinge_scan_result;

#define TINGE_SCAN_IOCTL _IOWR('f', 16, tinge_scan_request)

enum { TINGE_SCAN_REARMS = 1, TINGE_SCAN_CHECKS_WATCH = 2 };

/* A page's categories. */
enum {
    TINGE_SCAN_WRITTEN = 2,
    TINGE_SCAN_FILE = 4,
    TINGE_SCAN_PRESENT = 8,
    TINGE_SCAN_SWAPPED = 16,
    TINGE_SCAN_ZERO_PAGE = 32,
    TINGE_SCAN_GUARD = 256
};

#endif
