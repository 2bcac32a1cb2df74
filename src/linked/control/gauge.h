/* gauge.h: what the goal needs to know of the heap, gathered from those who know it.
 *
 * Any thread may call these. They take no lock, and each figure may be a moment old. */
#ifndef TINGE_LINKED_CONTROL_GAUGE_H
#define TINGE_LINKED_CONTROL_GAUGE_H

#include "linked/control/goal.h"

tinge_heap_view tinge_gauge_read(void);

/* Has the young generation read as part of the old one (sticky.h). */
void tinge_gauge_hide_young(bool hides);

/* For the driver, around an old cycle. */
void tinge_gauge_old_begins(void);
void tinge_gauge_old_ends(void);

/* An object of that size is about to be made. */
void tinge_gauge_large_object(size_t bytes);
void tinge_gauge_weak_array(size_t bytes);

/* A young relocation has left this much in place for pins, where no old mark will find it. */
void tinge_gauge_pinned_young(size_t bytes);

/* These return their totals as they were before. */
uint64_t tinge_gauge_allocated(size_t bytes);
size_t tinge_gauge_external_add(size_t bytes);
size_t tinge_gauge_external_remove(size_t bytes);

#endif
