/* trace_ring.c: `added` hands out numbers and `dropped` is a statistic, so both are relaxed. */
#include "telemetry/trace_ring.h"

void tinge_trace_ring_add(tinge_trace_ring *ring, const tinge_trace_event *event)
{
    uint64_t number = atomic_load_explicit(&ring->added, memory_order_relaxed);

    do {
        /* Acquire pairs with the release in tinge_trace_ring_take(): the slot has been read. */
        if (number >=
            atomic_load_explicit(&ring->taken, memory_order_acquire) + TINGE_TRACE_RING_EVENTS) {
            atomic_fetch_add_explicit(&ring->dropped, 1, memory_order_relaxed);
            return;
        }
    } while (!atomic_compare_exchange_weak_explicit(&ring->added, &number, number + 1,
                                                    memory_order_relaxed, memory_order_relaxed));

    struct tinge_mark_slot *slot = &ring->slots[number % TINGE_TRACE_RING_EVENTS];
    slot->event = *event;
    /* Release pairs with the acquire in tinge_trace_ring_take(), which then copies the event. */
    atomic_store_explicit(&slot->holds, number + 1, memory_order_release);
}

bool tinge_trace_ring_take(tinge_trace_ring *ring, tinge_trace_event *event)
{
    /* Relaxed: only takers write it, under their lock. */
    uint64_t number = atomic_load_explicit(&ring->taken, memory_order_relaxed);
    struct tinge_mark_slot *slot = &ring->slots[number % TINGE_TRACE_RING_EVENTS];

    /* Acquire pairs with the release in tinge_trace_ring_add(). */
    if (atomic_load_explicit(&slot->holds, memory_order_acquire) != number + 1)
        return false;
    *event = slot->event;
    /* Release pairs with the acquire in tinge_trace_ring_add(), which then overwrites the slot. */
    atomic_store_explicit(&ring->taken, number + 1, memory_order_release);
    return true;
}

/* Relaxed: an estimate. */
uint64_t tinge_trace_ring_waiting(tinge_trace_ring *ring)
{
    uint64_t taken = atomic_load_explicit(&ring->taken, memory_order_relaxed);
    uint64_t added = atomic_load_explicit(&ring->added, memory_order_relaxed);

    return added > taken ? added - taken : 0;
}

void tinge_trace_ring_clear(tinge_trace_ring *ring)
{
    ring->taken = ring->added;
    ring->dropped = 0;
}
