/* leaks.h: finding leaks, which are the objects that a cycle finds dead.
 *
 * From when the program asks, each allocation is labelled with its stack. */
#ifndef TINGE_UNAIDED_LIBGC_LEAKS_H
#define TINGE_UNAIDED_LIBGC_LEAKS_H

#include "blocks/block.h"
#include "unaided/libgc/interface.h"

#include <stdatomic.h>

/* Once set, it stays. Acquire brings the tables of labels. */
extern TINGE_GC_HIDDEN _Atomic bool tinge_gc_leaks_are_watched;

static inline bool tinge_gc_labels_objects(void)
{
    return atomic_load_explicit(&tinge_gc_leaks_are_watched, memory_order_acquire);
}

/* With the lock, once the heap is set up: begins to label, if the program has asked. */
void tinge_gc_leaks_start(void);

/* For a new object, if objects are labelled. */
void tinge_gc_leaks_label(const void *start, size_t bytes);

/* For an object's owner: changes the size that a report would give. */
void tinge_gc_leaks_resize(tinge_block_id block, size_t bytes);

/* For the closing pause's host, before the sweep. */
void tinge_gc_leaks_report(void);

#endif
