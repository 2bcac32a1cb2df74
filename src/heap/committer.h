/* committer.h: the background thread that commits ahead of need and uncommits what stays idle. */
#ifndef TINGE_HEAP_COMMITTER_H
#define TINGE_HEAP_COMMITTER_H

#include <stddef.h>

/* Has at least `ahead_bytes` committed soon, and lets granules beyond `keep_bytes` go once they
 * have been free for a few seconds. It is cheap, and any thread may call it. The thread is started
 * (which may call malloc) when there is first work for it. */
void tinge_committer_aim(size_t ahead_bytes, size_t keep_bytes);

/* In a forked child, which has no such thread until the next aim. */
void tinge_committer_after_fork(void);

#endif
