/* threads.h: the threads that may hold pointers into the heap. Only these are stopped and scanned,
 * and not while they are in a blocking region. GC-LOCKED guards the list and all of its members. */
#ifndef TINGE_UNAIDED_LIBGC_THREADS_H
#define TINGE_UNAIDED_LIBGC_THREADS_H

#include "unaided/libgc/interface.h"
#include "unaided/suspend.h"

#include <pthread.h>
#include <urcu/list.h>

typedef struct tinge_gc_thread {
    struct cds_list_head node;
    pid_t id;                  /* 0 before it has started, and after it has left */
    tinge_address_range stack; /* the system's; empty if that is unknown */
    uintptr_t descriptor;      /* the C library's, which leads to its thread-local variables */
    char **bottom;             /* of the stack that the program says it is on */
    char *own_bottom;          /* what that points to, for every thread but the main one */
    uintptr_t blocked_frame;   /* in a blocking region: its registers and live frames are above */
    bool is_implicit;          /* known only because it has allocated */
    unsigned exit_rounds;

    /* For stops.h. */
    bool is_suspended;
    tinge_stopped_thread *detained;             /* if suspending it took a stop */
    uintptr_t found_pointer, corrected_pointer; /* of its stack, in this pause */

    /* For a thread of GC_pthread_create, whose record lasts until it has been joined. */
    tinge_gc_call_fn *run;
    void *kept; /* a root: its argument, and then its result */
    pthread_t handle;
    bool has_handle, is_joinable;
    unsigned holders;
} tinge_gc_thread;

extern TINGE_GC_HIDDEN struct cds_list_head tinge_gc_threads;

/* NULL unless the calling thread is on the list. */
extern TINGE_GC_HIDDEN TINGE_THREAD_LOCAL tinge_gc_thread *tinge_gc_self;

/* Lists the caller as the main thread. */
void tinge_gc_threads_start(void);

/* Starts the library, and lists the caller if the program has not. */
void tinge_gc_thread_ensure(void);

/* With the lock: stops the others, and returns as tinge_suspend_all() does; and lets them go. */
int tinge_gc_threads_stop(void);
void tinge_gc_threads_resume(void);

/* While they are stopped: where one is. NULL if it is blocked or the caller, or has ended. */
const tinge_stopped_thread *tinge_gc_thread_stopped(const tinge_gc_thread *thread);

void tinge_gc_threads_after_fork(void);

#endif
