/* heap.c: the calls that concern the whole heap. */
#include "api/caller.h"
#include "collect/driver.h"
#include "telemetry/counters.h"

#include <tingegc/heap.h>

/* The external bytes are reported to the director once for each of these. */
#define EXTERNAL_STEP_BYTES TINGE_MIB

static void collect(tinge_mutator *mutator, tinge_cycle_kind kind)
{
    tinge_block(mutator);
    tinge_driver_await(kind, tinge_driver_demand(kind, "explicit"));
    tinge_unblock(mutator);
}

void tinge_collect(tinge_thread *t)
{
    collect(tinge_waiting_caller(t, __func__), TINGE_CYCLE_FULL);
}

void tinge_collect_young(tinge_thread *t)
{
    collect(tinge_waiting_caller(t, __func__), TINGE_CYCLE_YOUNG);
}

void tinge_trim(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);

    tinge_block(mutator);
    tinge_driver_suspend();
    tinge_driver_trim();
    tinge_driver_resume();
    tinge_unblock(mutator);
}

/* Relaxed in both, as every counter is. */
void tinge_external_add(size_t bytes)
{
    uint64_t before =
        __atomic_fetch_add(&tinge_counts.total.external_bytes, bytes, __ATOMIC_RELAXED);

    if (before / EXTERNAL_STEP_BYTES != (before + bytes) / EXTERNAL_STEP_BYTES &&
        tinge_is_running()) {
        tinge_require_running(__func__);
        tinge_driver_reconsider();
    }
}

void tinge_external_remove(size_t bytes)
{
    uint64_t before =
        __atomic_fetch_sub(&tinge_counts.total.external_bytes, bytes, __ATOMIC_RELAXED);

    TINGE_CHECK(before >= bytes,
                "tinge_external_remove: %zu bytes were removed, but only %zu added", bytes,
                (size_t)before);
}
