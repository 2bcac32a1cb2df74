/* gauge.c: everything here is relaxed. The pool orders a task's marking with the driver. */
#include "collect/gauge.h"

#include "base/clock.h"
#include "collect/references/finalizers.h"
#include "collect/references/finals.h"
#include "collect/space.h"
#include "telemetry/counters.h"
#include "threads/stack_roots.h"

/* A thread's allocation buffer, which it needs anew in each cycle. */
#define BYTES_A_THREAD (32 * TINGE_KIB)

#define READ(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define SET(figure, value) atomic_store_explicit(&(figure), value, memory_order_relaxed)
#define ADD(figure, value) atomic_fetch_add_explicit(&(figure), value, memory_order_relaxed)

static struct {
    struct {
        _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic size_t marked_bytes;
        _Atomic size_t strong_bytes;  /* the part of that marked before finals; or SIZE_MAX */
        _Atomic size_t waiting_bytes; /* for finalizers, and yet counted as marked */
    } marks[2];
    _Atomic size_t bytes_a_final, pinned_young_bytes;
    _Atomic size_t largest_bytes, earlier_largest_bytes;
    _Atomic uint64_t finalized_external_bytes;
} gauge;

size_t tinge_gauge_waiting_bytes(void)
{
    return tinge_finalizers_backlog() * READ(gauge.bytes_a_final);
}

tinge_heap_view tinge_gauge_read(void)
{
    size_t marked_bytes = tinge_min(READ(gauge.marks[TINGE_OLD].marked_bytes),
                                    READ(gauge.marks[TINGE_OLD].strong_bytes));
    tinge_heap_view heap = {
        .now_ns = tinge_now_ns(),
        .allocated_bytes = tinge_count_read(&tinge_counts.total.allocated_bytes),
        .heal_ns = tinge_count_read(&tinge_counts.total.heal_total_ns),
        .pinned_young_bytes = READ(gauge.pinned_young_bytes),
        .marked_bytes = tinge_less(marked_bytes, READ(gauge.marks[TINGE_OLD].waiting_bytes)),
        .root_bytes = READ(tinge_threads.count) * BYTES_A_THREAD + tinge_stack_roots_bytes(),
        .largest_bytes = tinge_max(READ(gauge.largest_bytes), READ(gauge.earlier_largest_bytes)),
        .finals.finished = tinge_finalizers_finished(),
    };

    heap.finals.due = tinge_finalizers_due();
    tinge_finals_count(&heap.finals.added, &heap.finals.registered);
    heap.finalized_external_bytes = READ(gauge.finalized_external_bytes);
    heap.external_bytes = tinge_count_read(&tinge_counts.total.external_bytes);
    tinge_active_space->usage(&heap.used_bytes, &heap.young_bytes);
    return heap;
}

void tinge_gauge_cycle_begins(tinge_generation_id generation)
{
    SET(gauge.marks[generation].strong_bytes, SIZE_MAX);
    SET(gauge.marks[generation].waiting_bytes, tinge_gauge_waiting_bytes());
    if (generation == TINGE_OLD) {
        SET(gauge.earlier_largest_bytes, READ(gauge.largest_bytes));
        SET(gauge.largest_bytes, 0);
    }
}

size_t tinge_gauge_cycle_ends(tinge_generation_id generation)
{
    SET(gauge.marks[generation].marked_bytes, 0);
    if (generation == TINGE_OLD)
        SET(gauge.earlier_largest_bytes, 0);
    return READ(gauge.marks[generation].waiting_bytes);
}

void tinge_gauge_marked(tinge_generation_id generation, size_t bytes)
{
    if (bytes)
        ADD(gauge.marks[generation].marked_bytes, bytes);
}

void tinge_gauge_finals_begin(tinge_generation_id generation)
{
    SET(gauge.marks[generation].strong_bytes, READ(gauge.marks[generation].marked_bytes));
}

/* The references themselves were reached through the registry. */
void tinge_gauge_finals_end(tinge_generation_id generation, uint64_t count)
{
    size_t bytes = READ(gauge.marks[generation].marked_bytes) -
                   READ(gauge.marks[generation].strong_bytes) +
                   count * (sizeof(tinge_final) + TINGE_WORD_BYTES);

    ADD(gauge.marks[generation].waiting_bytes, bytes);
    SET(gauge.marks[generation].strong_bytes, SIZE_MAX);
    SET(gauge.bytes_a_final, bytes / tinge_max(count, 1));
}

void tinge_gauge_pinned_young(size_t bytes)
{
    SET(gauge.pinned_young_bytes, bytes);
}

void tinge_gauge_large_object(size_t bytes)
{
    if (bytes > READ(gauge.largest_bytes))
        SET(gauge.largest_bytes, bytes);
}

size_t tinge_gauge_external_add(size_t bytes)
{
    return __atomic_fetch_add(&tinge_counts.total.external_bytes, bytes, __ATOMIC_RELAXED);
}

size_t tinge_gauge_external_remove(size_t bytes)
{
    if (tinge_finalizers_are_running_here())
        ADD(gauge.finalized_external_bytes, bytes);
    return __atomic_fetch_sub(&tinge_counts.total.external_bytes, bytes, __ATOMIC_RELAXED);
}
