/* soft.h: how long a soft reference lasts unread: a second for each MiB of the heap that is free.
 */
#ifndef TINGE_LINKED_REFERENCES_SOFT_H
#define TINGE_LINKED_REFERENCES_SOFT_H

#include "base/clock.h"
#include "linked/cycle/report.h"
#include "linked/references/reference.h"

/* A tick of the soft clock is about 17 ms. Ages are right up to a year, and then wrap to young. */
#define TINGE_SOFT_TICK_SHIFT 24
#define TINGE_SOFT_TICKS_PER_MIB (TINGE_SECOND >> TINGE_SOFT_TICK_SHIFT)

/* What one mark goes by. */
typedef struct tinge_soft_policy {
    uint32_t now;
    int64_t oldest_kept; /* an age in ticks */
} tinge_soft_policy;

static inline uint32_t tinge_soft_clock(void)
{
    return (uint32_t)(tinge_now_ns() >> TINGE_SOFT_TICK_SHIFT);
}

static inline tinge_soft_policy tinge_soft_policy_for(tinge_cycle_kind kind, size_t free_bytes)
{
    int64_t ticks = (int64_t)(free_bytes / TINGE_MIB * TINGE_SOFT_TICKS_PER_MIB);

    return (tinge_soft_policy){ tinge_soft_clock(),
                                kind == TINGE_CYCLE_LAST_RESORT ? INT64_MIN : ticks };
}

/* Relaxed in both: a time that is seen late costs a cache one entry, and orders nothing. */
static inline bool tinge_soft_is_kept(tinge_soft_policy policy, tinge_reference *reference)
{
    uint32_t read_at = atomic_load_explicit(&reference->read_at, memory_order_relaxed);

    /* Signed, since it may have been read after the mark began. */
    return (int32_t)(policy.now - read_at) <= policy.oldest_kept;
}

static inline void tinge_soft_touch(tinge_reference *reference)
{
    uint32_t now = tinge_soft_clock();

    if (atomic_load_explicit(&reference->read_at, memory_order_relaxed) != now)
        atomic_store_explicit(&reference->read_at, now, memory_order_relaxed);
}

#endif
