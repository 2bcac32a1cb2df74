/* heap.c: the calls that concern the whole heap. */
#include "base/log.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/control/gauge.h"
#include "linked/control/help.h"
#include "linked/control/torture.h"
#include "memory/granules.h"
#include "settings/settings.h"

#include <errno.h>
#include <tingegc/heap.h>

static void collect(tinge_mutator *mutator, tinge_cycle_kind kind)
{
    TINGE_PRESERVE_ERRNO;

    tinge_torture_safepoint(mutator);
    tinge_block(mutator);
    tinge_help_collect(kind, "explicit");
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

static void collect_soon(tinge_heap *heap, const char *call)
{
    TINGE_PRESERVE_ERRNO;
    TINGE_PRESERVE_TURN;

    tinge_fork_step_aside();
    tinge_turn_to_heap(heap, call);
    tinge_require_running(call);
    tinge_driver_demand(TINGE_CYCLE_FULL, "explicit");
}

void tinge_collect_soon(void)
{
    collect_soon(&tinge_this_, __func__);
}

void tinge_heap_collect_soon(tinge_heap *heap)
{
    collect_soon(heap, __func__);
}

bool tinge_work_until(tinge_thread *t, uint64_t deadline_ns)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;

    tinge_torture_safepoint(mutator);
    tinge_block(mutator);
    bool has_more = tinge_help_offer(deadline_ns);
    tinge_unblock(mutator);
    return has_more;
}

void tinge_trim(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);

    tinge_torture_safepoint(mutator);
    tinge_block(mutator);
    tinge_cycles_suspend();
    tinge_driver_trim();
    tinge_cycles_resume();
    tinge_unblock(mutator);
}

static int status_for(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

int tinge_set_heap_factor(tinge_thread *t, double factor)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);

    if (!tinge_settings_check(&(tinge_settings){ .heap_factor = factor }))
        return status_for(EINVAL);
    tinge_torture_safepoint(mutator);
    tinge_block(mutator);
    tinge_cycles_suspend();
    tinge_config.heap_factor = factor;
    tinge_driver_limits_changed();
    tinge_cycles_resume();
    tinge_unblock(mutator);
    return 0;
}

static bool apply_limits(tinge_mutator *mutator, const tinge_settings *wanted)
{
    tinge_torture_safepoint(mutator);
    tinge_block(mutator);
    tinge_cycles_suspend();
    bool fits = tinge_granules_set_limit(wanted->max_heap_bytes);
    if (fits) {
        tinge_config.max_heap_bytes = wanted->max_heap_bytes;
        tinge_config.soft_max_heap_bytes = wanted->soft_max_heap_bytes;
        tinge_config.max_heap_is_default = wanted->max_heap_is_default;
        tinge_config.soft_heap_is_default = wanted->soft_heap_is_default;
        tinge_driver_limits_changed();
    }
    tinge_cycles_resume();
    tinge_unblock(mutator);
    return fits;
}

int tinge_set_heap_limits(tinge_thread *t, size_t max_bytes, size_t soft_max_bytes)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);
    tinge_settings wanted = { .max_heap_bytes = max_bytes, .soft_max_heap_bytes = soft_max_bytes };

    if (!tinge_settings_check(&wanted))
        return status_for(EINVAL);
    if (max_bytes > tinge_layout.reserved_bytes) {
        tinge_warn("%s: only %zu MiB of address space was reserved: start with a higher limit",
                   __func__, tinge_layout.reserved_bytes / TINGE_MIB);
        return status_for(ENOMEM);
    }

    tinge_machine machine = tinge_machine_read("");
    machine.memory_bytes = tinge_min(machine.memory_bytes, tinge_layout.reserved_bytes);
    tinge_settings_fill(&wanted, &machine);
    if (apply_limits(mutator, &wanted))
        return 0;

    /* The first cycle frees none of what was allocated as it began. */
    bool fits = false;
    for (int cycles = 0; cycles < 2 && !fits; cycles++) {
        tinge_driver_close_in(wanted.max_heap_bytes / 2);
        collect(mutator, TINGE_CYCLE_FULL);
        fits = apply_limits(mutator, &wanted);
    }
    tinge_driver_close_in(0);
    if (fits)
        return 0;
    tinge_warn("%s: the heap holds %zu MiB, which is more than %zu", __func__,
               tinge_granules_used_bytes() / TINGE_MIB, wanted.max_heap_bytes / TINGE_MIB);
    return status_for(ENOMEM);
}

static void add_external(tinge_heap *heap, size_t bytes, const char *call)
{
    TINGE_PRESERVE_TURN;

    tinge_turn_to_heap(heap, call);

    size_t before = tinge_gauge_external_add(bytes);
    if (before / TINGE_CONSULT_BYTES != (before + bytes) / TINGE_CONSULT_BYTES &&
        tinge_is_running()) {
        tinge_require_running(call);
        tinge_driver_reconsider();
    }
}

static void remove_external(tinge_heap *heap, size_t bytes, const char *call)
{
    TINGE_PRESERVE_TURN;

    tinge_turn_to_heap(heap, call);

    size_t before = tinge_gauge_external_remove(bytes);
    TINGE_CHECK(before >= bytes, "%s: %zu bytes were removed, but only %zu added", call, bytes,
                before);
}

void tinge_external_add(size_t bytes)
{
    add_external(&tinge_this_, bytes, __func__);
}

void tinge_external_remove(size_t bytes)
{
    remove_external(&tinge_this_, bytes, __func__);
}

void tinge_heap_external_add(tinge_heap *heap, size_t bytes)
{
    add_external(heap, bytes, __func__);
}

void tinge_heap_external_remove(tinge_heap *heap, size_t bytes)
{
    remove_external(heap, bytes, __func__);
}

tinge_heap *tinge_heap_of(tinge_thread *t)
{
    TINGE_CHECK(t, "%s: the thread handle is NULL", __func__);
    return tinge_context_of(t)->heap;
}
