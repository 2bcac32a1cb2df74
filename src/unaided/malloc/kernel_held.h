/* kernel_held.h: marking the blocks that only the kernel points to.
 *
 * The kernel is asked only if a block that was lent (lent.h) is still unmarked when all else has
 * been, as most programs keep pointers of their own. Where it gives no answer, all such blocks
 * stay. Both calls are for a pause. */
#ifndef TINGE_UNAIDED_MALLOC_KERNEL_HELD_H
#define TINGE_UNAIDED_MALLOC_KERNEL_HELD_H

#include "unaided/conservative.h"

void tinge_kernel_held_scan(tinge_scanner *scanner);

/* Whether some thread may have an io_uring, be it mapped or not. */
bool tinge_threads_may_have_ring(void);

#endif
