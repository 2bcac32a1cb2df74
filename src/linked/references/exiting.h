/* exiting.h: knowing that the process has begun to exit, before any of its exit handlers runs. */
#ifndef TINGE_LINKED_REFERENCES_EXITING_H
#define TINGE_LINKED_REFERENCES_EXITING_H

#include <stdbool.h>

/* Has finalizers closed (finalizers.h) as soon as the calling thread calls exit. That is so for the
 * process's first thread, if it loads the library, without this call. It takes the loader's lock,
 * so the caller must not be a running mutator. */
void tinge_exiting_watch_thread(void);

/* Whether that is still to be done for the calling thread. A program with no finalizers is spared.
 */
bool tinge_exiting_wants_watch(bool adds_finalizer);

#endif
