/* gauge.c: everything here is relaxed. */
#include "linked/control/gauge.h"

#include "base/clock.h"
#include "base/owner.h"
#include "linked/cycle/space.h"
#include "linked/references/finalizers.h"
#include "linked/references/finals.h"
#include "linked/references/weak_slots.h"
#include "linked/threads/stack_roots.h"
#include "telemetry/counters.h"

/* A thread's allocation buffer, which it needs anew in each cycle. */
#define BYTES_A_THREAD (32 * TINGE_KIB)

#define READ(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define SET(figure, value) atomic_store_explicit(&(figure), value, memory_order_relaxed)
#define ADD(figure, value) atomic_fetch_add_explicit(&(figure), value, memory_order_relaxed)

/* The most bytes since the last old cycle began, and while one runs, since the one before. */
typedef struct recent_most {
    _Atomic size_t bytes, earlier_bytes;
} recent_most;

TINGE_OF_HEAP static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic uint64_t allocated_bytes;
    _Atomic size_t external_bytes;
    _Atomic uint64_t finalized_external_bytes;
    _Atomic size_t pinned_young_bytes;
    _Atomic bool hides_young;
    recent_most largest, largest_weak;
} gauge_;
#define gauge TINGE_IN_HEAP(gauge_)

static size_t most_of(const recent_most *most)
{
    return tinge_max(READ(most->bytes), READ(most->earlier_bytes));
}

static void raise_to(recent_most *most, size_t bytes)
{
    if (bytes > READ(most->bytes))
        SET(most->bytes, bytes);
}

static void age(recent_most *most)
{
    SET(most->earlier_bytes, READ(most->bytes));
    SET(most->bytes, 0);
}

tinge_heap_view tinge_gauge_read(void)
{
    const tinge_cycle *old = &tinge_cycles[TINGE_OLD];
    size_t marked_bytes = tinge_min(READ(old->marked_bytes), READ(old->strong_bytes));
    tinge_heap_view heap = {
        .now_ns = tinge_now_ns(),
        .allocated_bytes = READ(gauge.allocated_bytes),
        .heal_ns = READ(tinge_threads.heal_ns),
        .work_ns = { READ(tinge_cycles[TINGE_YOUNG].work_ns), READ(old->work_ns) },
        .old_has_drained = READ(old->has_drained),
        .bars_young = READ(old->bars_young),
        .uncopied_bytes = READ(old->uncopied_bytes),
        .pinned_young_bytes = READ(gauge.pinned_young_bytes),
        .marked_bytes = tinge_less(marked_bytes, READ(old->waiting_bytes)),
        .root_bytes = READ(tinge_threads.count) * BYTES_A_THREAD + tinge_stack_roots_bytes(),
        .largest_bytes = most_of(&gauge.largest),
        .weak_bytes = tinge_weak_arrays_bytes(TINGE_OLD),
        .largest_weak_bytes = most_of(&gauge.largest_weak),
        .finals.finished = tinge_finalizers_finished(),
    };

    heap.finals.due = tinge_finalizers_due();
    tinge_finals_count(&heap.finals.added, &heap.finals.registered);
    heap.finalized_external_bytes = READ(gauge.finalized_external_bytes);
    heap.external_bytes = READ(gauge.external_bytes);
    tinge_active_space->usage(&heap.used_bytes, &heap.young_bytes);
    if (READ(gauge.hides_young))
        heap.young_bytes = 0;
    return heap;
}

void tinge_gauge_hide_young(bool hides)
{
    SET(gauge.hides_young, hides);
}

void tinge_gauge_old_begins(void)
{
    age(&gauge.largest);
    age(&gauge.largest_weak);
}

void tinge_gauge_old_ends(void)
{
    SET(gauge.largest.earlier_bytes, 0);
    SET(gauge.largest_weak.earlier_bytes, 0);
}

void tinge_gauge_pinned_young(size_t bytes)
{
    SET(gauge.pinned_young_bytes, bytes);
}

void tinge_gauge_large_object(size_t bytes)
{
    raise_to(&gauge.largest, bytes);
}

void tinge_gauge_weak_array(size_t bytes)
{
    raise_to(&gauge.largest_weak, bytes);
}

uint64_t tinge_gauge_allocated(size_t bytes)
{
    tinge_count(&tinge_counts.total.allocated_bytes, bytes);
    return ADD(gauge.allocated_bytes, bytes);
}

size_t tinge_gauge_external_add(size_t bytes)
{
    tinge_count(&tinge_counts.total.external_bytes, bytes);
    return ADD(gauge.external_bytes, bytes);
}

size_t tinge_gauge_external_remove(size_t bytes)
{
    if (tinge_finalizers_are_running_here())
        ADD(gauge.finalized_external_bytes, bytes);
    tinge_count(&tinge_counts.total.external_bytes, -bytes);
    return ADD(gauge.external_bytes, -bytes);
}
