/* pagemap.c: there are three ways to learn of populated pages, tried in turn: the PAGEMAP_SCAN
 * ioctl (Linux 6.7), reading the pagemap file, and mincore. A process that has dropped privileges
 * has only the last, which cannot tell a page in swap from an absent one. */
#include "os/pagemap.h"

#include "base/sys.h"
#include "os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>

#define BATCH 128

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FILE (UINT64_C(1) << 61)
#define ENTRY_GUARD (UINT64_C(1) << 58)

static struct {
    long pagemap; /* negative when there is none, as is the next */
    long memory;
    long thread_id;
    bool can_scan;
    uint64_t guard_category; /* 0 if the kernel does not tell guard regions from swapped pages */
    bool can_copy;           /* with process_vm_readv */
    bool has_swap;
    bool pages_are_emulated;
    size_t page_bytes;
} kernel = { .pagemap = -1, .memory = -1 };

/* Sequentially consistent: it is set before the call that it warns of. */
static _Atomic bool must_spare_faults;

typedef struct visitor {
    tinge_address_range clip;
    tinge_address_range_fn *visit;
    void *context;
} visitor;

static void report(const visitor *to, uintptr_t start, uintptr_t end)
{
    start = tinge_max(start, to->clip.start);
    end = tinge_min(end, to->clip.end);
    if (start < end)
        to->visit((tinge_address_range){ start, end }, to->context);
}

static tinge_address_range whole_pages(tinge_address_range range)
{
    return (tinge_address_range){ range.start & ~(kernel.page_bytes - 1),
                                  tinge_round_up(range.end, kernel.page_bytes) };
}

/* A thread that wrote a page before it was armed may have stored elsewhere before that, as malloc
 * does to a block's state. Whoever visits the page must see those stores too. */
static bool order_earlier_stores(void)
{
#ifdef __x86_64__
    return true;
#else
    return TINGE_SYS(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0 ||
           (TINGE_SYS(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
            TINGE_SYS(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0);
#endif
}

static bool scan(const visitor *to, tinge_page_backing backing, uint64_t flags, uint64_t all_of)
{
    tinge_address_range pages = whole_pages(to->clip);
    uint64_t none_of = TINGE_SCAN_ZERO_PAGE | kernel.guard_category |
                       (backing == TINGE_PAGES_COPY_OF_FILE ? TINGE_SCAN_FILE : 0);
    tinge_scan_result results[BATCH];

    while (pages.start < pages.end) {
        tinge_scan_request request = {
            .size = sizeof request,
            .flags = flags,
            .start = pages.start,
            .end = pages.end,
            .vector = (uintptr_t)results,
            .vector_length = BATCH,
            .inverted = none_of,
            .all_of = all_of | none_of,
            .any_of = TINGE_SCAN_PRESENT | TINGE_SCAN_SWAPPED,
        };
        long count = TINGE_SYS(SYS_ioctl, kernel.pagemap, TINGE_SCAN_IOCTL, &request);

        if (count < 0 || (count && (flags & TINGE_SCAN_REARMS) && !order_earlier_stores()))
            return false;
        for (long i = 0; i < count; i++)
            report(to, results[i].start, results[i].end);
        pages.start = request.walk_end;
    }
    return true;
}

static bool read_entries(uintptr_t start, size_t count, unsigned char *populated)
{
    uint64_t entries[BATCH];
    size_t bytes = count * sizeof *entries;

    if (TINGE_SYS(SYS_pread64, kernel.pagemap, entries, bytes,
                  start / kernel.page_bytes * sizeof *entries) != (long)bytes)
        return false;
    for (size_t i = 0; i < count; i++)
        populated[i] = (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED)) &&
                       !(entries[i] & (ENTRY_FILE | ENTRY_GUARD));
    return true;
}

/* A shared page may be in memory without being in this process's page table. */
static bool ask(uintptr_t start, size_t count, tinge_page_backing backing, unsigned char *populated)
{
    if (kernel.pages_are_emulated)
        return false;
    if (kernel.pagemap >= 0 && backing != TINGE_PAGES_SHARED)
        return read_entries(start, count, populated);
    return (!kernel.has_swap || backing == TINGE_PAGES_SHARED) &&
           TINGE_SYS(SYS_mincore, start, count * kernel.page_bytes, populated) == 0;
}

static void ask_page_by_page(const visitor *to, tinge_page_backing backing)
{
    tinge_address_range pages = whole_pages(to->clip);
    uintptr_t run_start = pages.start;

    for (uintptr_t at = pages.start; at < pages.end;) {
        unsigned char populated[BATCH];
        size_t count = tinge_min(BATCH, (pages.end - at) / kernel.page_bytes);
        bool known = ask(at, count, backing, populated);

        for (size_t i = 0; i < count; i++, at += kernel.page_bytes) {
            if (known && !(populated[i] & 1)) {
                report(to, run_start, at);
                run_start = at + kernel.page_bytes;
            }
        }
    }
    report(to, run_start, pages.end);
}

void tinge_pagemap_each_populated(tinge_address_range range, tinge_page_backing backing,
                                  tinge_address_range_fn *visit, void *context)
{
    visitor to = { range, visit, context };

    if (backing == TINGE_PAGES_SHARED || !kernel.can_scan || !scan(&to, backing, 0, 0))
        ask_page_by_page(&to, backing);
}

bool tinge_pagemap_each_written(tinge_written_query query, tinge_address_range_fn *visit,
                                void *context)
{
    visitor to = { query.range, visit, context };

    return kernel.can_scan &&
           scan(&to, query.backing, TINGE_SCAN_CHECKS_WATCH | (query.rearm ? TINGE_SCAN_REARMS : 0),
                query.all ? 0 : TINGE_SCAN_WRITTEN);
}

static long copy(void *to, uintptr_t from, size_t bytes)
{
    struct iovec local = { to, bytes };
    struct iovec remote = { (void *)from, bytes };

    return TINGE_SYS(SYS_process_vm_readv, kernel.thread_id, &local, 1, &remote, 1, 0);
}

size_t tinge_peek(void *to, uintptr_t from, size_t bytes)
{
    /* The memory file is slower, but reads through protections, and waits for no fault handler. */
    bool may_copy = kernel.can_copy && (kernel.memory < 0 || !must_spare_faults);
    long copied = may_copy ? copy(to, from, bytes) : 0;
    size_t got = copied > 0 ? (size_t)copied : 0;

    if (got < bytes && kernel.memory >= 0) {
        copied = TINGE_SYS(SYS_pread64, kernel.memory, (char *)to + got, bytes - got, from + got);
        got += copied > 0 ? (size_t)copied : 0;
    }
    return got;
}

bool tinge_pagemap_is_hole(uintptr_t address)
{
    uintptr_t page = address & ~(kernel.page_bytes - 1);
    unsigned char answers[BATCH] = { 1 };

    return TINGE_SYS(SYS_mincore, page, kernel.page_bytes, answers) == -ENOMEM ||
           (!kernel.pages_are_emulated && !(answers[0] & 1) &&
            (!kernel.has_swap || (read_entries(page, 1, answers) && !answers[0])));
}

void tinge_pagemap_spare_faults(void)
{
    must_spare_faults = true;
}

bool tinge_swap_is_in_use(void)
{
    struct sysinfo system = { .totalswap = 1 };

    TINGE_SYS(SYS_sysinfo, &system);
    return system.freeswap != system.totalswap;
}

static void ignore(tinge_address_range range, void *context)
{
    (void)range;
    (void)context;
}

static long open_own(const char *path)
{
    return TINGE_SYS(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* An emulator may claim larger pages than the kernel has, and pass on the kernel's answers, which
 * would be taken for those about other addresses. One page then gets several. */
static bool one_page_is_several(uintptr_t inside)
{
    enum { UNWRITTEN = 0xfe };
    unsigned char answers[BATCH] = { UNWRITTEN, UNWRITTEN };

    TINGE_SYS(SYS_mincore, inside & ~(kernel.page_bytes - 1), kernel.page_bytes, answers);
    return answers[1] != UNWRITTEN;
}

int tinge_pagemap_open(void)
{
    struct sysinfo system = { .totalswap = 1 };
    uintptr_t word = 0;
    uintptr_t sample = (uintptr_t)&kernel;
    visitor trial = { { sample, sample + 1 }, ignore, NULL };

    TINGE_SYS(SYS_sysinfo, &system);
    kernel.has_swap = system.totalswap != 0;
    kernel.page_bytes = tinge_kernel_page_bytes();
    kernel.pages_are_emulated = one_page_is_several((uintptr_t)&word);
    kernel.thread_id = tinge_thread_id();
    kernel.pagemap = open_own("/proc/thread-self/pagemap");
    kernel.memory = open_own("/proc/thread-self/mem");
    kernel.can_copy = copy(&word, sample, sizeof word) == sizeof word;
    kernel.guard_category = TINGE_SCAN_GUARD;
    kernel.can_scan = scan(&trial, TINGE_PAGES_ANONYMOUS, 0, 0);
    if (!kernel.can_scan) {
        kernel.guard_category = 0;
        kernel.can_scan = scan(&trial, TINGE_PAGES_ANONYMOUS, 0, 0);
    }

    int error = 0;
    if (kernel.pagemap < 0 && kernel.has_swap)
        error = (int)-kernel.pagemap;
    else if (tinge_peek(&word, sample, sizeof word) != sizeof word)
        error = kernel.memory < 0 ? (int)-kernel.memory : EPERM;
    if (error)
        tinge_pagemap_close();
    return error;
}

void tinge_pagemap_close(void)
{
    if (kernel.pagemap >= 0)
        TINGE_SYS(SYS_close, kernel.pagemap);
    if (kernel.memory >= 0)
        TINGE_SYS(SYS_close, kernel.memory);
    tinge_pagemap_forget();
}

void tinge_pagemap_forget(void)
{
    kernel.pagemap = kernel.memory = -1;
    kernel.can_scan = false;
}
