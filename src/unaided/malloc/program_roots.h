/* program_roots.h: the memory of an unmodified program that may point into the heap.
 *
 * That is every page that the process has written in a private mapping, whatever its protection is
 * now, and its shared anonymous memory; less the collector's own, and the dead parts of stacks.
 * Registers are among it, since a stopped thread's lie on its stack.
 *
 * ROOTS-ARMED  A page is armed only by a pass that goes on to scan all of it. So whatever a later
 *              pass finds unwritten has been scanned as it is.
 *
 * Only the thread that runs a collection calls these, but for the last two. */
#ifndef TINGE_UNAIDED_MALLOC_PROGRAM_ROOTS_H
#define TINGE_UNAIDED_MALLOC_PROGRAM_ROOTS_H

#include "unaided/collection.h"

/* Every thread of the process, and all of that memory. */
extern const tinge_program_access tinge_whole_program;

/* Whether the program shares a ring with the kernel, which may then hold pointers out of sight. */
bool tinge_program_has_io_ring(void);

/* Says that a thread's stack may hold further stacks, so that none has a part that is surely dead.
 */
void tinge_program_switches_stacks(void);

/* Says that the program uses userfaultfd, so that later cycles watch none of its mappings. */
void tinge_program_watches_itself(void);

#endif
