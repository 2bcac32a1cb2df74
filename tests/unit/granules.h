/* granules.h: a bare page allocator for a test to use. */
#ifndef TINGE_TESTS_GRANULES_H
#define TINGE_TESTS_GRANULES_H

#include "memory/granules.h"
#include "memory/reserve.h"
#include "os/memory.h"
#include "sandbox.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

#define GRANULE TINGE_GRANULE_BYTES

static inline void choose_limit(size_t bytes)
{
    tinge_config.max_heap_bytes = tinge_config.soft_max_heap_bytes = bytes;
}

static inline void start_pages(tinge_backing backing, tinge_commit_policy policy, size_t granules)
{
    choose_limit(granules * GRANULE);
    cr_assert(tinge_reserve_heap(backing, true));
    cr_assert(tinge_granules_init(policy));
}

static inline bool try_take(size_t granules, tinge_extent *extent)
{
    return tinge_granules_take((tinge_granule_request){ .bytes = granules * GRANULE }, extent);
}

static inline tinge_extent take(size_t granules)
{
    tinge_extent extent;

    cr_assert(try_take(granules, &extent), "%zu granules were refused", granules);
    return extent;
}

static inline void give(tinge_extent extent)
{
    tinge_granules_give(extent.start, extent.bytes);
}

static inline char *bytes_of(tinge_extent extent)
{
    return tinge_addr_pointer(extent.start);
}

/* How much of the heap the kernel holds. */
static inline size_t resident_bytes(void)
{
    size_t page_bytes = (size_t)getpagesize(), total = 0;
    unsigned char pages[GRANULE / 4096];

    for (size_t at = 0; at < tinge_layout.reserved_bytes; at += GRANULE) {
        cr_assert_eq(mincore((void *)(tinge_layout.base + at), GRANULE, pages), 0);
        for (size_t i = 0; i < GRANULE / page_bytes; i++)
            total += (pages[i] & 1) * page_bytes;
    }
    return total;
}

#endif
