/* exiting.h: knowing that the process has begun to exit, before any of its exit handlers runs. */
#ifndef TINGE_COLLECT_REFERENCES_EXITING_H
#define TINGE_COLLECT_REFERENCES_EXITING_H

/* Has finalizers closed (finalizers.h) as soon as the calling thread calls exit. That is so for the
 * thread that loads the library without this call. It may be made again, to no effect. */
void tinge_exiting_watch_thread(void);

#endif
