/* gauge.h: what the goal needs to know of the heap, gathered from those who know it.
 *
 * Any thread may call these. They take no lock, and each figure may be a moment old. */
#ifndef TINGE_COLLECT_GAUGE_H
#define TINGE_COLLECT_GAUGE_H

#include "collect/goal.h"

#include <tingegc/stats.h>

tinge_heap_view tinge_gauge_read(void);

/* For the driver, around each generation's cycle. The end gives the bytes that were marked though
 * only finalizers keep them. */
void tinge_gauge_cycle_begins(tinge_generation_id generation);
size_t tinge_gauge_cycle_ends(tinge_generation_id generation);

/* For a worker, after each piece of marking. */
void tinge_gauge_marked(tinge_generation_id generation, size_t bytes);

/* Around the marking of what `count` dead final references lead to. */
void tinge_gauge_finals_begin(tinge_generation_id generation);
void tinge_gauge_finals_end(tinge_generation_id generation, uint64_t count);

/* About how much of the heap is waiting for finalizers. */
size_t tinge_gauge_waiting_bytes(void);

/* An object of that size is about to be made. */
void tinge_gauge_large_object(size_t bytes);

/* A young relocation has left this much in place for pins, where no old mark will find it. */
void tinge_gauge_pinned_young(size_t bytes);

/* These return the external bytes as they were before. */
size_t tinge_gauge_external_add(size_t bytes);
size_t tinge_gauge_external_remove(size_t bytes);

#endif
