/* views.h: the heap's mappings. A heap without colored views has just the neutral one.
 *
 * Every view starts inaccessible and is opened as the heap grows. So the rest of the reservation
 * escapes core dumps, mlockall, strict overcommit, `ulimit -d` and Valgrind's search for leaks. */
#ifndef TINGE_HEAP_VIEWS_H
#define TINGE_HEAP_VIEWS_H

#include "heap/address.h"

/* Those that return an int return 0 or a negative error number. */

/* Holds a range with an inaccessible mapping. -EEXIST if any of it is taken. */
int tinge_range_hold(uintptr_t start, size_t bytes);

/* Replaces the ranges held for a layout's views with mappings of one new shared object. */
int tinge_views_share_anonymous(const tinge_layout *layout);
int tinge_views_share_file(const tinge_layout *layout);

/* Whether tinge_views_share_anonymous() can work here. */
bool tinge_views_can_alias(void);

/* Makes at least the first `bytes` of the heap accessible, and part of core dumps. */
bool tinge_views_open(size_t bytes);

/* RSS counts a page once for each view that maps it. This keeps that to two, the neutral view and
 * the good one of the page's generation. Call it on both sides of each pause that flips, with the
 * colors that were good and go bad. The first call does nearly all the work, before the program can
 * begin to fill the next view. Without views it does nothing. */
void tinge_views_leave(uintptr_t colors);

/* Maps committed small pages into one view, at a fraction of the cost of a fault for each. */
void tinge_views_prefault(uintptr_t color, tinge_addr start, size_t bytes);

/* Advises the kernel about the whole of every view, the neutral one included. */
void tinge_views_advise(const tinge_layout *layout, int advice);

/* Keeps new views out of core dumps, and shared ones out of forked children. */
void tinge_views_seclude(const tinge_layout *layout);

/* Unmaps the neutral view and that of each color that the layout has so far. */
void tinge_views_unmap(const tinge_layout *layout);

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
