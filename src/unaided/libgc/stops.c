/* stops.c: a thread that the program suspends is stopped as for a pause, and then detained. One
 * that no pause would stop is held only when it would next touch the heap. */
#include "unaided/libgc/stops.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/output.h"
#include "unaided/keeper.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"

#include <errno.h>

/* A bottom that is further than this above a corrected pointer belongs to some other stack. */
#define LARGEST_STACK_BYTES ((uintptr_t)1 << 30)

#define ERRAND_PATIENCE_NS TINGE_SECOND

typedef void thread_event_fn(tinge_gc_event event, void *handle);
typedef void corrector_fn(void **stack_pointer, void *handle);

/* GC-LOCKED. */
static thread_event_fn *on_thread_event;
static corrector_fn *corrector;
static const tinge_gc_thread *to_detain;
static bool world_is_stopped;

static tinge_event resumed;

TINGE_GC_LOCKED_ACCESSORS(thread_event_fn *, on_thread_event, on_thread_event)
TINGE_GC_LOCKED_ACCESSORS(corrector_fn *, sp_corrector, corrector)

void tinge_gc_stops_announce(tinge_gc_event event, const tinge_gc_thread *thread)
{
    if (on_thread_event)
        on_thread_event(event, (void *)thread->descriptor);
}

/* 0 for a thread that has no stack to scan. */
static uintptr_t stack_pointer_of(const tinge_gc_thread *thread, uintptr_t host_frame)
{
    if (!thread->id)
        return 0;
    if (thread == tinge_gc_self || thread->blocked_frame)
        return thread == tinge_gc_self ? host_frame : thread->blocked_frame;

    const tinge_stopped_thread *stopped = tinge_gc_thread_stopped(thread);
    return stopped ? stopped->frame : 0;
}

void tinge_gc_stops_correct(uintptr_t host_frame)
{
    tinge_gc_thread *thread;

    cds_list_for_each_entry(thread, &tinge_gc_threads, node)
    {
        void *pointer = corrector ? (void *)stack_pointer_of(thread, host_frame) : NULL;

        thread->found_pointer = (uintptr_t)pointer;
        if (pointer)
            corrector(&pointer, (void *)thread->descriptor);
        thread->corrected_pointer = (uintptr_t)pointer;
    }
}

static bool is_on_own_stack(const tinge_gc_thread *thread, uintptr_t pointer)
{
    return pointer >= thread->stack.start && pointer < thread->stack.end;
}

static void scan_pages(tinge_address_range pages, void *scanner)
{
    tinge_scan_foreign(scanner, pages);
}

/* A program may answer with the far end of a stack, most of which has never been touched. */
bool tinge_gc_stops_scan_corrected(tinge_scanner *scanner, const tinge_gc_thread *thread)
{
    uintptr_t pointer = thread->corrected_pointer;
    bool is_own = is_on_own_stack(thread, pointer);
    uintptr_t bottom = is_own ? thread->stack.end : (uintptr_t)*thread->bottom;

    if (pointer == thread->found_pointer || bottom - pointer > LARGEST_STACK_BYTES)
        return false;
    tinge_pagemap_each_populated((tinge_address_range){ pointer, bottom }, TINGE_PAGES_ANONYMOUS,
                                 scan_pages, scanner);
    return is_own && is_on_own_stack(thread, thread->found_pointer);
}

/* Only the lock's holder can find the world stopped. */
static void lock_running_world(const char *caller)
{
    tinge_gc_start();
    tinge_gc_lock();
    if (world_is_stopped)
        tinge_gc_abort("%s was called while the world is stopped", caller);
}

/* A thread of the program's takes the C library's locks for these, outside any busy region. */
static bool errands_are_under_way(void)
{
    return tinge_gc_lock_has_suitors() || tinge_keeper_is_coming();
}

/* These calls cannot fail, so they wait for a thread that is slow to answer. A thread that stayed
 * stopped in an errand would hold up every cycle. Errands end soon while the caller has the lock,
 * unless it is the program that holds them up. */
static void stop_patiently(int (*stop)(void), void (*resume)(void), const char *caller)
{
    for (uint64_t give_up_ns = tinge_now_ns() + ERRAND_PATIENCE_NS;;
         tinge_sleep_ns(20 * TINGE_US)) {
        bool is_patient = tinge_now_ns() < give_up_ns;

        if (is_patient && errands_are_under_way())
            continue;

        int error = stop();
        if (error && error != ETIMEDOUT)
            tinge_gc_abort("%s cannot stop a thread: %s", caller, tinge_error_text(error));
        if (error)
            give_up_ns = tinge_now_ns() + ERRAND_PATIENCE_NS;
        else if (is_patient && errands_are_under_way())
            resume();
        else
            return;
    }
}

TINGE_GC_EXPORT void GC_stop_world_external(void)
{
    lock_running_world(__func__);
    stop_patiently(tinge_gc_threads_stop, tinge_gc_threads_resume, __func__);
    world_is_stopped = true;
}

TINGE_GC_EXPORT void GC_start_world_external(void)
{
    if (!tinge_gc_is_locked() || !world_is_stopped)
        tinge_gc_abort("%s was called by a thread that has not stopped the world", __func__);
    world_is_stopped = false;
    tinge_gc_threads_resume();
    tinge_gc_unlock();
}

static tinge_gc_thread *find(pthread_t handle)
{
    tinge_gc_thread *thread;

    cds_list_for_each_entry(thread, &tinge_gc_threads, node)
    {
        if (thread->descriptor == (uintptr_t)handle)
            return thread;
    }
    return NULL;
}

static int list_one(tinge_task_id_fn *visit, void *context)
{
    visit(to_detain->id, context);
    return 0;
}

static int stop_one(void)
{
    return tinge_suspend_listed(list_one);
}

/* The thread may have been woken to take the lock, and then would never wake the next in line. */
static void detain(tinge_gc_thread *thread)
{
    to_detain = thread;
    stop_patiently(stop_one, tinge_resume_all, "GC_suspend_thread");
    thread->detained = tinge_suspend_detain(thread->id);
    tinge_resume_all();
    tinge_gc_lock_rouse_waiters();
}

void tinge_gc_stops_await_resumption(const tinge_gc_thread *self)
{
    while (self->is_suspended) {
        uint32_t seen = tinge_event_read(&resumed);

        tinge_gc_unlock();
        tinge_event_wait(&resumed, seen, TINGE_FOREVER);
        tinge_gc_lock();
    }
}

static void *suspend_self(void *self)
{
    tinge_gc_lock();
    ((tinge_gc_thread *)self)->is_suspended = true;
    tinge_gc_stops_await_resumption(self);
    tinge_gc_unlock();
    return NULL;
}

TINGE_GC_EXPORT void GC_suspend_thread(pthread_t handle)
{
    if (tinge_gc_self && pthread_equal(handle, pthread_self())) {
        if (tinge_gc_is_locked())
            tinge_gc_abort("a thread that holds the allocation lock cannot suspend itself");
        GC_do_blocking(suspend_self, tinge_gc_self);
        return;
    }
    lock_running_world(__func__);

    tinge_gc_thread *thread = find(handle);
    if (thread && !thread->is_suspended) {
        thread->is_suspended = true;
        if (thread->id && !thread->blocked_frame)
            detain(thread);
    }
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_resume_thread(pthread_t handle)
{
    lock_running_world(__func__);

    tinge_gc_thread *thread = find(handle);
    if (thread) {
        if (thread->detained)
            tinge_suspend_release(thread->detained);
        thread->detained = NULL;
        thread->is_suspended = false;
    }
    tinge_event_signal(&resumed); /* with the lock, or this thread could be suspended first */
    tinge_gc_unlock();
}

TINGE_GC_EXPORT int GC_is_thread_suspended(pthread_t handle)
{
    tinge_gc_lock();

    const tinge_gc_thread *thread = find(handle);
    bool is_suspended = thread && thread->is_suspended;
    tinge_gc_unlock();
    return is_suspended;
}
