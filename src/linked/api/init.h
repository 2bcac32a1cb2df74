/* init.h: what the end of a heap shares with its start. */
#ifndef TINGE_LINKED_API_INIT_H
#define TINGE_LINKED_API_INIT_H

#include <tingegc/base.h>

/* Writes the statistics and the trace of the heap that the thread is turned to. */
void tinge_heap_finish_reports(void);

/* Unmaps and frees the heap that the thread is turned to, which is no longer listed and has no
 * other thread, and turns away. The default heap can then be started again. */
void tinge_heap_dismantle(void);

/* In a forked child, which has none of the threads that were starting or ending a heap. */
void tinge_starts_after_fork(void);

#endif
