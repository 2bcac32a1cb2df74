/* memory.h: private memory for the collector's own data, without malloc. */
#ifndef TINGE_OS_MEMORY_H
#define TINGE_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TINGE_KIB ((size_t)1 << 10)
#define TINGE_MIB ((size_t)1 << 20)
#define TINGE_GIB ((size_t)1 << 30)

typedef struct tinge_address_range {
    uintptr_t start, end;
} tinge_address_range;

typedef void tinge_address_range_fn(tinge_address_range range, void *context);

static inline size_t tinge_round_up(size_t value, size_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline size_t tinge_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t tinge_max(size_t a, size_t b)
{
    return a < b ? b : a;
}

size_t tinge_kernel_page_bytes(void);

/* Zeroed memory, resident only where it is touched, or NULL. It is left out of core dumps. */
void *tinge_meta_map(size_t bytes);

/* A table of such memory that has its address space at once, but is opened only as far as it is
 * needed. mlockall and strict overcommit would otherwise commit all of it. */
typedef struct tinge_growing_table {
    char *start;
    size_t bytes;
    _Atomic size_t open_bytes;
} tinge_growing_table;

/* With `readable`, the part that is not open reads as zero. */
bool tinge_meta_reserve(tinge_growing_table *table, size_t bytes, bool readable);

/* Makes at least its first `bytes` writable. It takes no lock. */
bool tinge_meta_open(tinge_growing_table *table, size_t bytes);

/* Takes a whole mapping, as it was asked for. NULL is ignored. */
void tinge_meta_unmap(void *start, size_t bytes);

/* Takes all of the heap's, as it ends. No other thread may be using it. */
void tinge_meta_unmap_all(void);

/* Zeroes a range of such memory, giving its whole kernel pages back to the system. */
void tinge_meta_release(void *start, size_t bytes);

/* Backs the whole huge pages within a range of such memory now, where the kernel will. For a large
 * table that is read at random, a miss in the TLB costs as much as the miss in the cache. */
void tinge_meta_make_huge(void *start, size_t bytes);

/* Whether `address` lies in memory from tinge_meta_map(); if so, `*end` is where that mapping ends,
 * and otherwise where the next one begins (UINTPTR_MAX if there is none). It takes no lock, so
 * that a scan for roots can leave the collector's data out while the program is stopped. */
bool tinge_meta_find(uintptr_t address, uintptr_t *end);

#endif
