/* shared_roots.h: the pages of shared anonymous memory that are in swap.
 *
 * Reading a shared page that was never touched makes the kernel allocate it, and nothing tells such
 * a page from one in swap. So the kernel is asked to fetch what it has there. */
#ifndef TINGE_UNAIDED_MALLOC_SHARED_ROOTS_H
#define TINGE_UNAIDED_MALLOC_SHARED_ROOTS_H

#include "os/mappings.h"
#include "unaided/conservative.h"

/* In a pause: scans what a scan of the populated pages may have missed. */
void tinge_scan_swapped_shared(const tinge_mappings *mappings, tinge_scanner *scanner);

#endif
