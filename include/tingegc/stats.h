/* stats.h: what the collector has done. Any thread may call these, attached or not.
 *
 * Each call fills the first `size` bytes of its struct; pass sizeof. Members are only ever added
 * at the end, and those that the library does not know come back as zero. Counts are totals since
 * the start unless they say otherwise. A call that is given no heap means the default one. */
#ifndef TINGEGC_STATS_H
#define TINGEGC_STATS_H

#include <tingegc/references.h>

/* A pause runs from the request to stop until the threads are released, so it includes the time to
 * reach the safepoint. Healing is a thread's work on its own frames after a pause. A help is a
 * cycle's work done by a thread that allocates ahead of it, and pacing a short sleep in its place
 * when there is none to take. A stall is a wait for a cycle to free
 * memory, and a commit wait is a wait for the kernel to supply it. */
typedef struct tinge_stats {
    uint64_t cycles;
    uint64_t allocated_bytes;
    uint64_t reclaimed_bytes;
    uint64_t relocated_bytes;
    uint64_t relocated_objects;
    uint64_t mutator_relocated_objects; /* the part that barriers moved */
    uint64_t in_place_pages;            /* compacted in place, for want of a free page */
    uint64_t used_bytes;                /* now */
    uint64_t committed_bytes;           /* now */
    uint64_t peak_committed_bytes;
    uint64_t live_bytes; /* as last marked */
    uint64_t max_heap_bytes;
    uint64_t external_bytes; /* now */
    uint64_t collector_cpu_ns;
    uint64_t pauses, pause_total_ns, pause_max_ns;
    uint64_t safepoint_reach_max_ns;
    uint64_t heals, heal_total_ns, heal_max_ns;
    uint64_t paces, pace_total_ns, pace_max_ns;
    uint64_t stalls, stall_total_ns, stall_max_ns;
    uint64_t commit_waits, commit_wait_total_ns, commit_wait_max_ns;
    uint64_t failed_allocations;
    uint64_t helps, help_total_ns, help_max_ns;
} tinge_stats;

TINGE_API void tinge_stats_get(tinge_stats *stats, size_t size);
TINGE_API void tinge_heap_stats_get(tinge_heap *heap, tinge_stats *stats, size_t size);

/* A heap with one generation reports it as the old one. */
typedef enum tinge_generation_id { TINGE_YOUNG = 0, TINGE_OLD = 1 } tinge_generation_id;

/* Cards count under the old generation, which has them, and promotion under the young one. */
typedef struct tinge_generation_stats {
    uint64_t cycles;
    uint64_t mark_ns;
    uint64_t marked_objects;
    uint64_t relocate_ns;
    uint64_t live_bytes; /* as last marked */
    uint64_t reclaimed_bytes;
    uint64_t relocated_bytes;
    uint64_t promoted_bytes;
    uint64_t promoted_in_place_bytes; /* the part that was not copied */
    uint64_t tenuring_threshold;      /* now */
    uint64_t cards_dirtied;
    uint64_t cards_scanned;
    uint64_t cards_redirtied;
    uint64_t card_scan_ordinary_ns;
    uint64_t card_scan_large_ns;
} tinge_generation_stats;

TINGE_API void tinge_generation_stats_get(tinge_generation_id generation,
                                          tinge_generation_stats *stats, size_t size);
TINGE_API void tinge_heap_generation_stats_get(tinge_heap *heap, tinge_generation_id generation,
                                               tinge_generation_stats *stats, size_t size);

typedef struct tinge_reference_stats {
    uint64_t encountered; /* met by marking */
    uint64_t discovered;  /* set aside, since the referent was not yet marked */
    uint64_t enqueued;    /* acted on, with or without a queue, since the referent was dead */
} tinge_reference_stats;

TINGE_API void tinge_reference_stats_get(tinge_reference_kind kind, tinge_reference_stats *stats,
                                         size_t size);
TINGE_API void tinge_heap_reference_stats_get(tinge_heap *heap, tinge_reference_kind kind,
                                              tinge_reference_stats *stats, size_t size);

/* Later releases may report more kinds. */
typedef enum tinge_delay_kind {
    TINGE_DELAY_PAUSE = 0,
    TINGE_DELAY_HEAL = 1,
    TINGE_DELAY_PACE = 2,
    TINGE_DELAY_STALL = 3,
    TINGE_DELAY_COMMIT = 4,
    TINGE_DELAY_HELP = 5
} tinge_delay_kind;

/* Told of each delay as it ends; `start_ns` is on CLOCK_MONOTONIC. It runs on any thread, several
 * at once, and must be quick and not call Tinge. */
typedef void tinge_delay_fn(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns);
typedef void tinge_heap_delay_fn(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns,
                                 void *data);

/* Sets a heap's one listener; NULL removes it. The earlier one may still be told of a delay that is
 * ending during the call. */
TINGE_API void tinge_on_delay(tinge_delay_fn *listener);
TINGE_API void tinge_heap_on_delay(tinge_heap *heap, tinge_heap_delay_fn *listener, void *data);

#endif
