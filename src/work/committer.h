/* committer.h: committing ahead of need, and uncommitting what stays idle.
 *
 * Either can take a millisecond in the kernel, so they are no steps of a cycle, and have a thread
 * of their own. Any thread may call these. */
#ifndef TINGE_WORK_COMMITTER_H
#define TINGE_WORK_COMMITTER_H

#include <stdbool.h>
#include <stddef.h>

/* Has at least `ahead_bytes` committed soon, and lets granules beyond `keep_bytes` go once they
 * have been free for a few seconds. It is cheap. */
void tinge_committer_aim(size_t ahead_bytes, size_t keep_bytes);

/* Starts the thread if there is work for it, which may call malloc. */
void tinge_committer_start(void);

/* While there is no thread: does one piece of its work, with `ahead` even one that an allocation
 * would do when it had to. False if there is none. */
bool tinge_committer_stand_in(bool ahead);

/* Ends the thread, and waits for that. No other may be calling these. */
void tinge_committer_dismiss(void);

/* In a forked child, which has no such thread until it is started again. */
void tinge_committer_after_fork(void);

#endif
