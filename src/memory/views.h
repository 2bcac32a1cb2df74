/* views.h: the heap's mappings. A heap without colored views has just the neutral one.
 *
 * Every view starts inaccessible and is opened as the heap grows. So the rest of the reservation
 * escapes core dumps, mlockall, strict overcommit, `ulimit -d` and Valgrind's search for leaks. */
#ifndef TINGE_MEMORY_VIEWS_H
#define TINGE_MEMORY_VIEWS_H

#include "memory/address.h"

/* Those that return an int return 0 or a negative error number. */

/* Holds a range with an inaccessible mapping. -EEXIST if any of it is taken. */
int tinge_range_reserve(uintptr_t start, size_t bytes);

/* Replaces the ranges held for a layout's views with mappings of one new shared object. */
int tinge_views_share_anonymous(const tinge_heap_layout *layout);
int tinge_views_share_file(const tinge_heap_layout *layout);

/* Whether tinge_views_share_anonymous() can work here. */
bool tinge_views_can_alias(void);

/* Makes at least the first `bytes` of the heap accessible, and part of core dumps. */
bool tinge_views_open(size_t bytes);

typedef struct tinge_view_set {
    uintptr_t colors;
    bool neutral;
} tinge_view_set;

/* Drops the page table entries of a part of those views, so that RSS stops counting them. The data
 * stays, and any thread may be using the views meanwhile. Without views it does nothing. */
void tinge_views_drop(tinge_view_set views, tinge_offset from, size_t bytes);

/* Makes the views of `colors` fault on any access, or usable again, to catch stale pointers. */
void tinge_views_protect(uintptr_t colors, bool usable);

/* Maps committed small pages into one view, at a fraction of the cost of a fault for each. */
void tinge_views_prefault(uintptr_t color, tinge_addr start, size_t bytes);

/* Keeps new views out of core dumps, and shared ones out of forked children. */
void tinge_views_seclude(const tinge_heap_layout *layout);

/* Unmaps the neutral view and that of each color that the layout has so far. */
void tinge_views_unmap(const tinge_heap_layout *layout);

/* A second shared object like the one behind the views, which a forked child inherits. Zero is
 * none. While there is one, the heap must not be opened further. */
typedef struct tinge_twin {
    uintptr_t held;
    uintptr_t start; /* where it is mapped, and open as far as the heap is */
    int file;        /* or -1 */
} tinge_twin;

bool tinge_twin_map(tinge_twin *twin);
void tinge_twin_unmap(tinge_twin *twin);

/* In a forked child, which has no views: makes them of the twin, or on failure leaves none. */
bool tinge_views_adopt(const tinge_twin *twin);

#endif
