/* write_watch.h: having the kernel record which pages are written (Linux 6.7).
 *
 * This is userfaultfd's asynchronous write protection: no signal is raised, no thread handles
 * faults, and a system call that writes to a watched page succeeds and is recorded. The record is
 * read and armed through pagemap.h. A forked child is not watched. */
#ifndef TINGE_OS_WRITE_WATCH_H
#define TINGE_OS_WRITE_WATCH_H

#include "os/memory.h"
#include "os/pagemap.h"

#define TINGE_UNWATCH_STEP_BYTES (8 * TINGE_MIB)

/* These two return 0 or an error number. EBUSY says that the program watches the range itself. */
int tinge_write_watch_open(void);
int tinge_write_watch_add(tinge_address_range pages);

/* Makes watched pages count as written, after which writing to them costs nothing. */
void tinge_write_watch_disarm(tinge_address_range pages);

/* Stops watching a range, a part at a time. The process's page faults wait while the kernel works,
 * so between two parts it calls `rest`, for long enough that a program can make up for that. */
void tinge_write_watch_remove(tinge_address_range pages, void (*rest)(uint64_t duration_ns));

/* Stops watching everything, all at once. */
void tinge_write_watch_close(void);

#endif
