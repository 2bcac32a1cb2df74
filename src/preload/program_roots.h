/* program_roots.h: the memory of an unmodified program that may point into the heap.
 *
 * That is every page that the process has written in a private mapping, whatever its protection is
 * now, and its shared anonymous memory; less the collector's own, and the dead parts of stacks.
 * Registers are among it, since a stopped thread's lie on its stack.
 *
 * ROOTS-ARMED  A page is armed only by a pass that goes on to scan all of it. So whatever a later
 *              pass finds unwritten has been scanned as it is.
 *
 * Only the thread that runs a collection calls these, but for the last. */
#ifndef TINGE_PRELOAD_PROGRAM_ROOTS_H
#define TINGE_PRELOAD_PROGRAM_ROOTS_H

#include "collect/conservative.h"

/* Reads the process's mappings afresh, for the calls below. Returns 0 or an error number. */
int tinge_program_survey(void);

/* Whether the program shares a ring with the kernel, which may then hold pointers out of sight. */
bool tinge_program_has_io_ring(void);

/* With the threads stopped: notes where their stacks are. False if there is no memory to. */
bool tinge_program_note_stacks(void);

typedef enum tinge_root_pass {
    TINGE_ROOTS_STACKS,        /* stopped: only the live parts of known stacks */
    TINGE_ROOTS_FIRST,         /* running: all but those stacks, and begin to watch for writes */
    TINGE_ROOTS_WRITTEN,       /* running: what was written since the last pass */
    TINGE_ROOTS_LAST,          /* stopped: all that earlier passes have not seen as it is now */
    TINGE_ROOTS_ALL_IN_ONE_GO, /* stopped: everything */
} tinge_root_pass;

typedef struct tinge_root_totals {
    size_t bytes;
    bool missed_pages; /* in a pause, a protected page could not be read */
} tinge_root_totals;

tinge_root_totals tinge_program_scan(tinge_root_pass pass);

/* Stops watching the mappings that are too big to be left to tinge_write_watch_close(). */
void tinge_program_unwatch(void);

/* Says that a thread's stack may hold further stacks, so that none has a part that is surely dead.
 */
void tinge_program_switches_stacks(void);

#endif
