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

/* Advises the kernel about the whole of every view, the neutral one included. */
void tinge_views_advise(const tinge_layout *layout, int advice);

/* Unmaps the neutral view and that of each color that the layout has so far. */
void tinge_views_unmap(const tinge_layout *layout);

#endif
