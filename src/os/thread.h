/* thread.h: the collector's own threads, and what it knows of the program's. */
#ifndef TINGE_OS_THREAD_H
#define TINGE_OS_THREAD_H

#include "os/memory.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a detached thread with a small stack, every signal blocked, and the processors and
 * priority of the process (scheduling.h). It is turned to the caller's heap. After a refusal,
 * another caller may succeed. It may call malloc. */
bool tinge_thread_spawn(const char *name, void (*run)(void *), void *argument);

/* The same for a thread that will be joined. */
bool tinge_thread_spawn_joinable(pthread_t *thread, const char *name, void (*run)(void *),
                                 void *argument);

/* Waits for one to end, and is no point of cancellation. */
void tinge_thread_join(pthread_t thread);

/* Makes the threads that are spawned from now on not keep the process alive once all of the
 * program's have ended. Should one of ours find itself the last, it calls `end`, or exit(0) if that
 * is NULL. It may call malloc. */
void tinge_threads_let_process_end(void (*end)(void));

/* Does that for a thread just made with pthread_create. It may exit. The thread calls the second
 * before it ends. */
void tinge_thread_uncount(void);
void tinge_thread_recount(void);

/* Whether the calling thread was started by tinge_thread_spawn(). */
bool tinge_thread_is_ours(void);

/* The bounds of the calling thread's stack. It may call malloc. */
bool tinge_thread_stack(uintptr_t *low, uintptr_t *high);

/* The part of that stack which can hold frames, and so not the thread-local variables at its top.
 * If it cannot be found, all of memory. It may call malloc. */
tinge_address_range tinge_thread_frames(void);

#endif
