#include "unaided/libgc/threads.h"

#include "base/sys.h"
#include "os/thread.h"
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/start.h"
#include "unaided/libgc/stops.h"
#include "unaided/own_stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>

CDS_LIST_HEAD(tinge_gc_threads);
TINGE_THREAD_LOCAL tinge_gc_thread *tinge_gc_self;

static pthread_key_t exit_key;
static bool has_stopped_any;

static tinge_address_range find_own_stack(void)
{
    tinge_own_stack_note();
    return tinge_suspend_self.stack;
}

/* Each of the thread, its creator and its joiner holds the record for as long as it needs to. */
static void let_go(tinge_gc_thread *thread)
{
    tinge_gc_lock();
    bool was_last = --thread->holders == 0;
    if (was_last)
        cds_list_del(&thread->node);
    tinge_gc_unlock();
    if (was_last)
        free(thread);
}

static tinge_gc_thread *add_record(tinge_gc_thread contents)
{
    tinge_gc_thread *thread = malloc(sizeof *thread);

    if (thread) {
        *thread = contents;
        thread->bottom = &thread->own_bottom;
        tinge_gc_lock();
        cds_list_add(&thread->node, &tinge_gc_threads);
        tinge_gc_unlock();
    }
    return thread;
}

static void enter(tinge_gc_thread *self)
{
    tinge_address_range stack = find_own_stack();

    pthread_setspecific(exit_key, self);
    tinge_gc_lock();
    tinge_gc_stops_await_resumption(self);
    self->id = tinge_thread_id();
    self->stack = stack;
    self->descriptor = (uintptr_t)pthread_self();
    self->own_bottom = (char *)stack.end;
    tinge_gc_self = self;
    tinge_gc_unlock();
}

static void enter_anew(bool is_implicit)
{
    tinge_gc_thread *self =
        add_record((tinge_gc_thread){ .is_implicit = is_implicit, .holders = 1 });

    TINGE_CHECK(self, "there is no memory to register a thread");
    enter(self);
}

static void leave(void)
{
    tinge_gc_thread *self = tinge_gc_self;

    tinge_gc_drop_caches();
    pthread_setspecific(exit_key, NULL);
    tinge_gc_lock();
    self->id = 0;
    self->descriptor = 0; /* a later thread may get the same */
    tinge_gc_self = NULL;
    tinge_gc_unlock();
    let_go(self);
}

static void set_blocked_frame(uintptr_t frame)
{
    bool may_wait = !tinge_gc_is_locked();

    tinge_gc_lock();
    if (tinge_gc_self && !frame && may_wait)
        tinge_gc_stops_await_resumption(tinge_gc_self);
    if (tinge_gc_self)
        tinge_gc_self->blocked_frame = frame;
    tinge_gc_unlock();
}

/* The program's own destructors may still use the heap, so this one asks to be called again. */
static void on_thread_exit(void *record)
{
    tinge_gc_thread *self = record;

    set_blocked_frame(0);
    if (++self->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1)
        pthread_setspecific(exit_key, self);
    else
        leave();
}

void tinge_gc_threads_start(void)
{
    TINGE_CHECK(pthread_key_create(&exit_key, on_thread_exit) == 0, "no thread key is left");
    enter_anew(false);
    if (!GC_stackbottom)
        GC_stackbottom = tinge_gc_self->own_bottom;
    tinge_gc_self->bottom = &GC_stackbottom;
}

void tinge_gc_thread_ensure(void)
{
    tinge_gc_start();
    TINGE_CHECK(!tinge_thread_is_ours(), "a mark procedure may not allocate or collect");
    if (!tinge_gc_self)
        enter_anew(true);
}

static bool must_be_stopped(const tinge_gc_thread *thread)
{
    return thread->id && !thread->blocked_frame && !thread->detained && thread != tinge_gc_self;
}

static int list_running(tinge_task_id_fn *visit, void *context)
{
    tinge_gc_thread *thread;

    cds_list_for_each_entry(thread, &tinge_gc_threads, node) if (must_be_stopped(thread))
        visit(thread->id, context);
    return 0;
}

static void note_any(pid_t id, void *any)
{
    (void)id;
    *(bool *)any = true;
}

static void announce_each(tinge_gc_event event)
{
    tinge_gc_thread *thread;

    cds_list_for_each_entry(thread, &tinge_gc_threads, node) if (must_be_stopped(thread))
        tinge_gc_stops_announce(event, thread);
}

int tinge_gc_threads_stop(void)
{
    list_running(note_any, &has_stopped_any);

    int error = has_stopped_any ? tinge_suspend_listed(list_running) : 0;
    if (error)
        has_stopped_any = false;
    else
        announce_each(TINGE_GC_THREAD_STOPPED);
    return error;
}

void tinge_gc_threads_resume(void)
{
    if (has_stopped_any)
        tinge_resume_all();
    has_stopped_any = false;
    announce_each(TINGE_GC_THREAD_RESUMED);
}

const tinge_stopped_thread *tinge_gc_thread_stopped(const tinge_gc_thread *thread)
{
    if (thread->detained)
        return thread->detained;
    return has_stopped_any ? tinge_suspend_find(thread->id) : NULL;
}

/* The others' records and caches are left where they are: they may have been half changed. The
 * program may have stopped the world in order to fork. */
void tinge_gc_threads_after_fork(void)
{
    CDS_INIT_LIST_HEAD(&tinge_gc_threads);
    tinge_gc_threads_resume();
    if (tinge_gc_self) {
        tinge_gc_self->id = tinge_thread_id();
        cds_list_add(&tinge_gc_self->node, &tinge_gc_threads);
    }
}

TINGE_GC_EXPORT void GC_allow_register_threads(void)
{
    tinge_gc_start();
}

TINGE_GC_EXPORT int GC_thread_is_registered(void)
{
    return tinge_gc_self && !tinge_gc_self->is_implicit;
}

TINGE_GC_EXPORT int GC_register_my_thread(const tinge_gc_stack_base *base)
{
    tinge_gc_thread_ensure();
    if (GC_thread_is_registered())
        return TINGE_GC_DUPLICATE;

    tinge_gc_lock();
    tinge_gc_self->is_implicit = false;
    *tinge_gc_self->bottom = base->address;
    tinge_gc_unlock();
    return TINGE_GC_SUCCESS;
}

TINGE_GC_EXPORT int GC_unregister_my_thread(void)
{
    if (tinge_gc_self)
        leave();
    return TINGE_GC_SUCCESS;
}

/* A stop learns of an alternate stack from the kernel. */
TINGE_GC_EXPORT void GC_register_altstack(void *stack, tinge_gc_word bytes, void *alternate,
                                          tinge_gc_word alternate_bytes)
{
    (void)stack;
    (void)bytes;
    (void)alternate;
    (void)alternate_bytes;
}

TINGE_GC_EXPORT int GC_get_stack_base(tinge_gc_stack_base *base)
{
    base->address = (void *)(tinge_gc_self ? tinge_gc_self->stack : find_own_stack()).end;
    return base->address ? TINGE_GC_SUCCESS : TINGE_GC_UNIMPLEMENTED;
}

TINGE_GC_EXPORT void *GC_get_my_stackbottom(tinge_gc_stack_base *base)
{
    tinge_gc_thread_ensure();
    tinge_gc_lock();
    base->address = *tinge_gc_self->bottom;
    tinge_gc_unlock();
    return tinge_gc_self;
}

/* The caller holds the lock, unless the library has yet to start. */
TINGE_GC_EXPORT void GC_set_stackbottom(void *handle, const tinge_gc_stack_base *base)
{
    tinge_gc_thread *thread = handle ? handle : tinge_gc_self;

    if (thread)
        *thread->bottom = base->address;
    else if (!TINGE_GC_GET(GC_gc_no))
        GC_stackbottom = base->address;
}

TINGE_GC_EXPORT void *GC_call_with_stack_base(void *(*call)(tinge_gc_stack_base *, void *),
                                              void *argument)
{
    tinge_gc_stack_base base = { __builtin_frame_address(0) };
    void *result = call(&base, argument);

    tinge_keep_reachable(&base);
    return result;
}

/* Leaving a region takes the lock, and so waits out a pause. */
static void *call_with_blocked_frame(uintptr_t frame, tinge_gc_call_fn *call, void *argument)
{
    uintptr_t outer_frame = tinge_gc_self ? tinge_gc_self->blocked_frame : 0;

    set_blocked_frame(frame);
    void *result = call(argument);
    int saved_errno = errno;
    set_blocked_frame(outer_frame);
    errno = saved_errno;
    return result;
}

TINGE_GC_EXPORT void *GC_do_blocking(tinge_gc_call_fn *call, void *argument)
{
    tinge_registers registers;
    void *volatile kept = argument;
    void *result = call_with_blocked_frame(tinge_registers_capture(&registers), call, argument);

    tinge_keep_reachable(&registers);
    tinge_keep_reachable(kept);
    return result;
}

TINGE_GC_EXPORT void *GC_call_with_gc_active(tinge_gc_call_fn *call, void *argument)
{
    if (!tinge_gc_self || !tinge_gc_self->blocked_frame)
        return call(argument);
    return call_with_blocked_frame(0, call, argument);
}

static void keep(void *value)
{
    tinge_gc_lock();
    if (tinge_gc_self)
        tinge_gc_self->kept = value;
    tinge_gc_unlock();
}

/* With the lock: the thread of that handle that has yet to be joined or detached, or NULL. */
static tinge_gc_thread *find_joinable(pthread_t handle)
{
    tinge_gc_thread *thread;

    cds_list_for_each_entry(thread, &tinge_gc_threads,
                            node) if (thread->is_joinable && thread->has_handle &&
                                      pthread_equal(thread->handle, handle)) return thread;
    return NULL;
}

/* Both the thread and its creator do this, so it is done before either can give the handle out.
 * An earlier thread with that handle was joined by a plain call. */
static void name(tinge_gc_thread *thread, pthread_t handle)
{
    tinge_gc_lock();
    if (!thread->has_handle) {
        tinge_gc_thread *earlier = find_joinable(handle);

        if (earlier) {
            earlier->is_joinable = false;
            let_go(earlier);
        }
        thread->handle = handle;
        thread->descriptor = (uintptr_t)handle;
        thread->has_handle = true;
    }
    tinge_gc_unlock();
}

static void *run_thread(void *record)
{
    tinge_gc_thread *self = record;

    name(self, pthread_self());
    enter(self);

    void *result = self->run(self->kept);
    keep(result);
    return result;
}

TINGE_GC_EXPORT int GC_pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                                      tinge_gc_call_fn *run, void *argument)
{
    int state = PTHREAD_CREATE_JOINABLE;

    tinge_gc_start();
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);

    bool is_joinable = state == PTHREAD_CREATE_JOINABLE;
    tinge_gc_thread *thread = add_record((tinge_gc_thread){
        .run = run, .kept = argument, .is_joinable = is_joinable, .holders = is_joinable ? 3 : 2 });
    if (!thread)
        return EAGAIN;
    tinge_keep_reachable(argument);

    int error = pthread_create(handle, attributes, run_thread, thread);
    tinge_gc_lock();
    if (error)
        thread->holders = 1;
    else if (!thread->has_handle) /* so it has not run, nor freed where its handle is */
        name(thread, *handle);
    tinge_gc_unlock();
    let_go(thread);
    return error;
}

static tinge_gc_thread *hold_joinable(pthread_t handle)
{
    tinge_gc_lock();
    tinge_gc_thread *thread = find_joinable(handle);
    if (thread)
        thread->holders++;
    tinge_gc_unlock();
    return thread;
}

static int release_joinable(tinge_gc_thread *thread, int error)
{
    if (!thread)
        return error;
    tinge_gc_lock();
    if (!error && thread->is_joinable) {
        thread->is_joinable = false;
        thread->holders--;
    }
    tinge_gc_unlock();
    let_go(thread);
    return error;
}

TINGE_GC_EXPORT int GC_pthread_join(pthread_t handle, void **result)
{
    tinge_gc_thread *thread = hold_joinable(handle);

    return release_joinable(thread, pthread_join(handle, result));
}

TINGE_GC_EXPORT int GC_pthread_detach(pthread_t handle)
{
    tinge_gc_thread *thread = hold_joinable(handle);

    return release_joinable(thread, pthread_detach(handle));
}

TINGE_GC_EXPORT __attribute__((noreturn)) void GC_pthread_exit(void *result)
{
    keep(result);
    pthread_exit(result);
}

TINGE_GC_EXPORT int GC_pthread_cancel(pthread_t handle)
{
    return pthread_cancel(handle);
}

/* The C library lets nobody block the signal that stops a thread. */
TINGE_GC_EXPORT int GC_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return pthread_sigmask(how, set, old);
}

/* A pause holds the loader's list still, so loading needs no care. */
TINGE_GC_EXPORT void *GC_dlopen(const char *path, int mode)
{
    return dlopen(path, mode);
}
