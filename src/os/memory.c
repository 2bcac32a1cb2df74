/* memory.c: the collector's own mappings, and each heap's register of them.
 *
 * META-OURS  A registered range is always mapped and ours: it is entered after mmap and removed
 *            before munmap. Otherwise a root scan could skip a mapping of the program's.
 *
 * An entry is one word, so a thread stopped at any instruction leaves the register whole. */
#include "os/memory.h"

#include "base/check.h"
#include "base/owner.h"
#include "base/sys.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

/* An entry is a start and a length, both in units of 4 KiB; 0 is a vacant one. */
#define UNIT_SHIFT 12
#define LENGTH_BITS 28
#define MAX_MAPPING_BYTES (((size_t)1 << (LENGTH_BITS + UNIT_SHIFT)) - TINGE_MIB)

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define HUGE_PAGE_BYTES (2 * TINGE_MIB)
#define OPEN_STEP_BYTES (64 * TINGE_KIB)

/* More than the kernel allows a process by default. */
#define MAX_ENTRIES ((size_t)1 << 16)

typedef _Atomic uint64_t entry;

/* All sequentially consistent, which META-OURS needs between the entries and the system calls.
 * None is on a fast path. */
TINGE_OF_HEAP static entry *_Atomic entries_;
#define entries TINGE_IN_HEAP(entries_)
TINGE_OF_HEAP static _Atomic size_t entries_used_; /* none from here on has ever been filled */
#define entries_used TINGE_IN_HEAP(entries_used_)

static uint64_t pack(uintptr_t start, size_t bytes)
{
    return (start >> UNIT_SHIFT) << LENGTH_BITS | bytes >> UNIT_SHIFT;
}

static uintptr_t start_of(uint64_t packed)
{
    return (packed >> LENGTH_BITS) << UNIT_SHIFT;
}

static uintptr_t end_of(uint64_t packed)
{
    return start_of(packed) + ((packed & (((uint64_t)1 << LENGTH_BITS) - 1)) << UNIT_SHIFT);
}

size_t tinge_kernel_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

static uintptr_t map_sparse(size_t bytes, int protection)
{
    long start =
        tinge_sys_map(0, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (start < 0)
        return 0;

    tinge_sys_advise((uintptr_t)start, bytes, MADV_DONTDUMP);
    /* Where huge pages are the default, one touch of a sparse table would cost 2 MiB. */
    tinge_sys_advise((uintptr_t)start, bytes, MADV_NOHUGEPAGE);
    return (uintptr_t)start;
}

static bool enter(entry *table, uint64_t packed)
{
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t vacant = 0;

        if (atomic_load(&table[i]) || !atomic_compare_exchange_strong(&table[i], &vacant, packed))
            continue;

        size_t used = atomic_load(&entries_used);
        while (used <= i && !atomic_compare_exchange_weak(&entries_used, &used, i + 1))
            continue;
        return true;
    }
    return false;
}

static entry *open_register(void)
{
    const size_t bytes = MAX_ENTRIES * sizeof(entry);
    entry *table = atomic_load(&entries);
    if (table)
        return table;

    entry *fresh = (entry *)map_sparse(bytes, READ_WRITE);
    if (!fresh)
        return NULL;
    if (!atomic_compare_exchange_strong(&entries, &table, fresh)) {
        tinge_sys_unmap((uintptr_t)fresh, bytes);
        return table;
    }
    enter(fresh, pack((uintptr_t)fresh, bytes));
    return fresh;
}

/* The kernel aligns a mapping of whole huge pages, so that it can be made of them. */
static size_t whole_pages(size_t bytes)
{
    if (bytes >= HUGE_PAGE_BYTES)
        return tinge_round_up(bytes, HUGE_PAGE_BYTES);
    return tinge_round_up(tinge_max(bytes, 1), tinge_kernel_page_bytes());
}

static void *map_registered(size_t bytes, int protection)
{
    entry *table = open_register();
    if (!table || bytes > MAX_MAPPING_BYTES)
        return NULL;

    bytes = whole_pages(bytes);
    uintptr_t start = map_sparse(bytes, protection);
    if (start && !enter(table, pack(start, bytes))) {
        tinge_sys_unmap(start, bytes);
        return NULL;
    }
    return (void *)start;
}

void *tinge_meta_map(size_t bytes)
{
    return map_registered(bytes, READ_WRITE);
}

bool tinge_meta_reserve(tinge_growing_table *table, size_t bytes, bool readable)
{
    *table = (tinge_growing_table){ map_registered(bytes, readable ? PROT_READ : PROT_NONE),
                                    whole_pages(bytes), 0 };
    return table->start != NULL;
}

/* Threads that race open some pages twice, which does no harm. */
bool tinge_meta_open(tinge_growing_table *table, size_t bytes)
{
    size_t open = atomic_load(&table->open_bytes);
    size_t wanted = tinge_min(tinge_round_up(bytes, OPEN_STEP_BYTES), table->bytes);

    if (bytes <= open)
        return true;
    if (bytes > table->bytes ||
        tinge_sys_protect((uintptr_t)table->start + open, wanted - open, READ_WRITE) != 0)
        return false;
    while (open < wanted && !atomic_compare_exchange_weak(&table->open_bytes, &open, wanted))
        continue;
    return true;
}

void tinge_meta_unmap(void *start, size_t bytes)
{
    if (!start)
        return;

    uint64_t packed = pack((uintptr_t)start, whole_pages(bytes));
    size_t used = atomic_load(&entries_used);
    entry *table = atomic_load(&entries);

    for (size_t i = 0; i < used; i++) {
        if (atomic_load(&table[i]) == packed) {
            atomic_store(&table[i], 0);
            tinge_sys_unmap((uintptr_t)start, whole_pages(bytes));
            return;
        }
    }
    tinge_fatal("%zu bytes at %p are not one of the collector's mappings", bytes, start);
}

/* The register's first entry is the register itself, so that goes last. */
void tinge_meta_unmap_all(void)
{
    entry *table = atomic_exchange(&entries, NULL);

    for (size_t i = atomic_exchange(&entries_used, 0); i--;) {
        uint64_t packed = atomic_load(&table[i]);

        if (packed)
            tinge_sys_unmap(start_of(packed), end_of(packed) - start_of(packed));
    }
}

/* Some emulators report success for MADV_DONTNEED and leave the data. */
static bool discarding_zeroes(void)
{
    enum { UNKNOWN, YES, NO };
    /* Relaxed: every thread that probes gets the same answer. */
    static _Atomic int known;
    int answer = atomic_load_explicit(&known, memory_order_relaxed);
    if (answer != UNKNOWN)
        return answer == YES;

    size_t page_bytes = tinge_kernel_page_bytes();
    volatile char *page = (volatile char *)map_sparse(page_bytes, READ_WRITE);
    if (!page)
        return false;
    *page = 1;
    tinge_sys_advise((uintptr_t)page, page_bytes, MADV_DONTNEED);
    answer = *page ? NO : YES;
    tinge_sys_unmap((uintptr_t)page, page_bytes);
    atomic_store_explicit(&known, answer, memory_order_relaxed);
    return answer == YES;
}

void tinge_meta_release(void *start, size_t bytes)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    uintptr_t low = (uintptr_t)start, high = low + bytes;
    uintptr_t inner_low = tinge_round_up(low, page_bytes), inner_high = high & ~(page_bytes - 1);

    if (inner_low >= inner_high || !discarding_zeroes() ||
        tinge_sys_advise(inner_low, inner_high - inner_low, MADV_DONTNEED) != 0) {
        memset(start, 0, bytes);
        return;
    }
    memset(start, 0, inner_low - low);
    memset((void *)inner_high, 0, high - inner_high);
}

bool tinge_meta_find(uintptr_t address, uintptr_t *end)
{
    size_t used = atomic_load(&entries_used);
    entry *table = atomic_load(&entries);

    *end = UINTPTR_MAX;
    for (size_t i = 0; i < used; i++) {
        uint64_t packed = atomic_load(&table[i]);

        if (address < start_of(packed)) {
            *end = tinge_min(*end, start_of(packed));
        } else if (address < end_of(packed)) {
            *end = end_of(packed);
            return true;
        }
    }
    return false;
}

void tinge_meta_make_huge(void *start, size_t bytes)
{
    uintptr_t first = tinge_round_up((uintptr_t)start, HUGE_PAGE_BYTES);
    uintptr_t end = ((uintptr_t)start + bytes) & ~(HUGE_PAGE_BYTES - 1);

    if (first >= end || tinge_sys_advise(first, end - first, MADV_HUGEPAGE) != 0)
        return;
    /* What was never touched is huge once it is; what was must be collapsed. */
    for (uintptr_t at = first; at < end; at += HUGE_PAGE_BYTES)
        if (tinge_sys_advise(at, 1, MADV_POPULATE_WRITE) == 0)
            tinge_sys_advise(at, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    /* Or the kernel would fill in again what is later released. */
    tinge_sys_advise(first, end - first, MADV_NOHUGEPAGE);
}
