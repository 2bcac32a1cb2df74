/* trace_ring.h: the queue between the threads that record events and the one that writes them.
 *
 * RING-NO-WAIT  Adding never waits. A thread that is stopped halfway holds up only the writing of
 *               later events, and what finds the ring full is counted as dropped.
 *
 * Any thread may add. Only the holder of the trace's lock may take. */
#ifndef TINGE_TELEMETRY_TRACE_RING_H
#define TINGE_TELEMETRY_TRACE_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TINGE_TRACE_RING_EVENTS ((uint64_t)1 << 16)

typedef enum tinge_trace_event_kind {
    TINGE_TRACE_CYCLE,
    TINGE_TRACE_PHASE,
    TINGE_TRACE_DELAY,
    TINGE_TRACE_HEAP,
    TINGE_TRACE_THREAD
} tinge_trace_event_kind;

typedef struct tinge_trace_event {
    tinge_trace_event_kind kind;
    uint32_t track; /* a thread's id, or one of trace_format.h's */
    uint64_t start_ns, duration_ns;
    const char *name;
    union {
        struct {
            const char *cause;
            uint64_t live_bytes;
        } cycle;
        struct {
            uint64_t used_bytes, committed_bytes;
        } heap;
        char thread_name[16];
    };
} tinge_trace_event;

typedef struct tinge_trace_ring {
    _Atomic uint64_t added, taken, dropped;
    struct tinge_mark_slot {
        _Atomic uint64_t holds; /* one more than the number of the event that is complete in it */
        tinge_trace_event event;
    } slots[TINGE_TRACE_RING_EVENTS];
} tinge_trace_ring;

/* Zeroed memory is an empty ring. */
void tinge_trace_ring_add(tinge_trace_ring *ring, const tinge_trace_event *event);

/* False if there is no event, or the oldest is still being added. */
bool tinge_trace_ring_take(tinge_trace_ring *ring, tinge_trace_event *event);

/* An estimate while others add. */
uint64_t tinge_trace_ring_waiting(tinge_trace_ring *ring);

/* Forgets all that waits, and all that was dropped. No other thread may exist. */
void tinge_trace_ring_clear(tinge_trace_ring *ring);

#endif
