/* finalizers.c: finalizers are numbered as they fall due, and taken in that order. So all below a
 * number have finished once all have been taken and none of them is still running. */
#include "linked/references/finalizers.h"

#include "base/clock.h"
#include "base/owner.h"
#include "base/sys.h"
#include "linked/references/queue.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "settings/settings.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#define SCRUB_BYTES (2 * TINGE_KIB)
#define CLOSING_LOOK_NS (50 * TINGE_US)
/* How long a finalizer that has begun is given to finish. */
#define EXIT_PATIENCE_NS TINGE_SECOND
#define THREAD_END_PATIENCE_NS (10 * TINGE_MS)

#define MEMORY_LOOK_NS (10 * TINGE_MS)

/* On the stack of a thread that is running a finalizer. */
typedef struct run {
    uint64_t number;
    const tinge_context *context;
    struct run *next;
} run;

/* The queue's lock guards all but the atomics, which are sequentially consistent. Only the cycle
 * and running threads take it, so a fork finds it free. */
TINGE_OF_HEAP static struct {
    tinge_queue queue; /* its slots are roots */
    bool has_roots;
    uint64_t taken;
    run *running;
    _Atomic uint64_t due; /* ever */
    _Atomic uint64_t finished;
    _Atomic uint64_t begun; /* `taken`, or one more while that is about to be */
    _Atomic size_t bytes_each;
    _Atomic unsigned closers;
    _Atomic bool is_exiting; /* a closer is known never to open them again */
    _Atomic bool has_thread;
    _Atomic pid_t thread_id; /* 0 until it has started */
    _Atomic bool had_runner; /* of the program's own */
    tinge_event fell_due;
    tinge_event one_finished;
} finalizers_;
#define finalizers TINGE_IN_HEAP(finalizers_)

static _Thread_local bool is_default_thread, has_run_some, has_closed;
static _Thread_local unsigned running_here;

static void lock(void)
{
    tinge_lock_acquire(&finalizers.queue.lock);
}

static void unlock(void)
{
    tinge_lock_release(&finalizers.queue.lock);
}

/* The next one that is numbered below `end`, or NULL. One that is awaited begins though closed. */
static tinge_final *begin_run(tinge_context *context, uint64_t end, bool is_awaited, run *record)
{
    tinge_reference *next = NULL;

    lock();
    atomic_store(&finalizers.begun, finalizers.taken + (finalizers.taken < end));
    if (atomic_load(&finalizers.closers) && !has_closed && !is_awaited) {
        atomic_store(&finalizers.begun, finalizers.taken);
    } else if (finalizers.taken < end) {
        next = tinge_queue_remove_first((tinge_accessor){ context, NULL }, &finalizers.queue);
        *record = (run){ finalizers.taken++, context, finalizers.running };
        finalizers.running = record;
    }
    unlock();
    return (tinge_final *)next;
}

static void end_run(const run *record)
{
    run **link = &finalizers.running;

    lock();
    while (*link != record)
        link = &(*link)->next;
    *link = record->next;
    atomic_fetch_add(&finalizers.finished, 1);
    unlock();
    tinge_event_signal(&finalizers.one_finished);
}

/* A fiber may come back from a finalizer on another thread, whose storage must be looked up anew.
 */
__attribute__((noinline)) static void count_running(int change)
{
    running_here = change > 0 ? running_here + 1 : running_here - (running_here != 0);
}

/* Returns how many ran. It is not inlined, so that its frame is gone when its caller sleeps. */
__attribute__((noinline)) static size_t run_below(tinge_context *context, uint64_t end,
                                                  bool is_awaited)
{
    size_t count = 0;
    run record;

    for (tinge_final *final; (final = begin_run(context, end, is_awaited, &record));) {
        void *object = tinge_active_space->weak->read(context, &final->reference.referent);

        if (tinge_weak_clear(&final->reference.referent)) {
            count_running(1);
            final->finalizer(&context->handle, object, final->data);
            count_running(-1);
            count++;
        }
        end_run(&record);
        tinge_poll(&context->handle);
    }
    return count;
}

/* A conservative scan would find the last finalized object in the gaps of later frames. */
__attribute__((noinline)) static void scrub_stack(void)
{
    char below[SCRUB_BYTES];

    explicit_bzero(below, sizeof below);
}

size_t tinge_finalizers_run_due(tinge_context *context, uint64_t deadline_ns)
{
    has_run_some = true;
    if (!is_default_thread && !atomic_load(&finalizers.had_runner))
        atomic_store(&finalizers.had_runner, true);
    for (;;) {
        uint32_t seen = tinge_event_read(&finalizers.fell_due);
        size_t count = run_below(context, atomic_load(&finalizers.due), false);

        if (tinge_threads.conservative)
            scrub_stack();
        if (count || !tinge_wait_blocked(context->carrier, &finalizers.fell_due, seen, deadline_ns))
            return count;
    }
}

static void *default_thread_main(void *unused)
{
    tinge_mutator *mutator;

    while (!(mutator = tinge_mutator_attach()))
        tinge_sleep_ns(MEMORY_LOOK_NS);
    pthread_setname_np(pthread_self(), "tinge-finalizer");
    is_default_thread = true;
    finalizers.thread_id = mutator->thread_id;
    for (;;)
        tinge_finalizers_run_due(mutator->own, TINGE_FOREVER);
    return unused;
}

/* It runs the program's code, so unlike a worker it has a stack of the usual size, and its faults
 * reach the program's handlers. It takes no other signal. */
static bool spawn_default_thread(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    bool started = pthread_attr_setsigmask_np(&attributes, &blocked) == 0 &&
                   pthread_create(&thread, &attributes, default_thread_main, NULL) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

/* False if there is none. A forked child starts its own here, when it first needs it. */
static bool ensure_default_thread(void)
{
    if (!tinge_config.finalizer_thread)
        return false;
    if (!atomic_load(&finalizers.has_thread)) {
        lock();
        bool is_new = !atomic_load(&finalizers.has_thread) && spawn_default_thread();
        if (is_new)
            atomic_store(&finalizers.has_thread, true);
        unlock();
        if (is_new)
            tinge_thread_uncount();
    }
    return atomic_load(&finalizers.has_thread);
}

bool tinge_finalizers_prepare(void)
{
    lock();
    bool has_roots =
        finalizers.has_roots ||
        (tinge_root_set_try_add(&tinge_global_roots, (uintptr_t)&finalizers.queue.first) &&
         tinge_root_set_try_add(&tinge_global_roots, (uintptr_t)&finalizers.queue.last));
    finalizers.has_roots = has_roots;
    unlock();
    return has_roots && (ensure_default_thread() || !tinge_config.finalizer_thread);
}

void tinge_finalizers_make_due(const tinge_weak_worker *worker, tinge_final *final)
{
    lock();
    /* Release pairs with the acquire in tinge_reference_get(). */
    atomic_store_explicit(&final->reference.enqueued, true, memory_order_release);
    tinge_queue_append((tinge_accessor){ NULL, worker }, &finalizers.queue, &final->reference);
    atomic_fetch_add(&finalizers.due, 1);
    unlock();
}

void tinge_finalizers_announce(void)
{
    if (atomic_load(&finalizers.finished) < atomic_load(&finalizers.due)) {
        ensure_default_thread();
        tinge_event_signal(&finalizers.fell_due);
    }
}

static bool is_inside_finalizer(const tinge_context *context)
{
    bool inside = false;

    lock();
    for (const run *record = finalizers.running; record; record = record->next)
        inside |= record->context == context;
    unlock();
    return inside || is_default_thread;
}

static bool have_finished_below(uint64_t end)
{
    lock();
    bool finished = finalizers.taken >= end;
    for (const run *record = finalizers.running; record; record = record->next)
        finished &= record->number >= end;
    unlock();
    return finished;
}

void tinge_finalizers_await_due(tinge_context *context)
{
    uint64_t end = atomic_load(&finalizers.due);

    if (have_finished_below(end))
        return;

    /* Such a caller would wait for itself, or for another that is waiting for it. */
    bool inside = is_inside_finalizer(context);
    bool helps = inside || !ensure_default_thread();
    for (;;) {
        uint32_t seen = tinge_event_read(&finalizers.one_finished);

        if (helps || has_closed || atomic_load(&finalizers.is_exiting))
            run_below(context, end, true);
        if (inside || have_finished_below(end))
            return;
        tinge_wait_blocked(context->carrier, &finalizers.one_finished, seen, TINGE_FOREVER);
    }
}

uint64_t tinge_finalizers_finished(void)
{
    return atomic_load(&finalizers.finished);
}

uint64_t tinge_finalizers_due(void)
{
    return atomic_load(&finalizers.due);
}

uint64_t tinge_finalizers_backlog(void)
{
    uint64_t finished = tinge_finalizers_finished();

    return tinge_finalizers_due() - finished;
}

void tinge_finalizers_weigh(size_t bytes_each)
{
    finalizers.bytes_each = bytes_each;
}

size_t tinge_finalizers_waiting_bytes(void)
{
    return tinge_finalizers_backlog() * finalizers.bytes_each;
}

bool tinge_finalizers_are_running_here(void)
{
    return running_here != 0;
}

bool tinge_finalizers_fall_to_caller(void)
{
    return is_default_thread || running_here || (has_run_some && !tinge_config.finalizer_thread);
}

bool tinge_finalizers_have_runner(void)
{
    return !has_closed &&
           (atomic_load(&finalizers.has_thread) || atomic_load(&finalizers.had_runner));
}

/* Between finalizers it can be asleep only on the collector, which will wake it. */
bool tinge_finalizers_thread_is_busy(void)
{
    bool is_between = atomic_load(&finalizers.begun) == tinge_finalizers_finished() &&
                      !atomic_load(&finalizers.closers);

    return finalizers.has_thread &&
           (is_between || !finalizers.thread_id || tinge_task_is_busy(finalizers.thread_id));
}

/* As a thread ends, its frames and ranges may be in stack that has been reused. */
static bool can_block(tinge_mutator *self)
{
    return self && !self->in_blocking_region && tinge_mutator_context(self) == self->own &&
           !tinge_latch_is_disabled(self->own) && !self->own->handle.frames_ && !self->own->ranges;
}

/* Either a run that is beginning sees the closer, or the closer sees that run. */
void tinge_finalizers_close(bool is_exiting)
{
    if (!has_closed)
        atomic_fetch_add(&finalizers.closers, 1);
    has_closed = true;
    if (is_exiting && atomic_exchange(&finalizers.is_exiting, true))
        return;
    if (is_exiting)
        tinge_event_signal(&finalizers.one_finished);

    uint64_t deadline_ns =
        tinge_now_ns() + (is_exiting ? EXIT_PATIENCE_NS : THREAD_END_PATIENCE_NS);
    bool blocks = can_block(tinge_self);

    if (tinge_finalizers_finished() + running_here >= atomic_load(&finalizers.begun))
        return;
    if (blocks)
        tinge_block(tinge_self);
    while (tinge_finalizers_finished() + running_here < atomic_load(&finalizers.begun) &&
           tinge_now_ns() < deadline_ns)
        tinge_sleep_ns(CLOSING_LOOK_NS);
    if (blocks)
        tinge_unblock(tinge_self);
}

void tinge_finalizers_open(void)
{
    if (!has_closed)
        return;
    has_closed = false;
    if (atomic_fetch_sub(&finalizers.closers, 1) == 1 && tinge_finalizers_backlog()) {
        tinge_event_signal(&finalizers.fell_due);
        tinge_event_signal(&finalizers.one_finished);
    }
}

/* A finalizer that another thread was running will never finish here, and counts as if it had. */
void tinge_finalizers_after_fork(void)
{
    for (run **link = &finalizers.running; *link;) {
        const tinge_context *context = (*link)->context;
        const tinge_mutator *owner = context->home ? context->home : context->carrier;

        if (owner && owner != tinge_self) {
            *link = (*link)->next;
            atomic_fetch_add(&finalizers.finished, 1);
        } else {
            link = &(*link)->next;
        }
    }
    atomic_store(&finalizers.has_thread, is_default_thread);
    finalizers.thread_id = is_default_thread ? tinge_thread_id() : 0;
    atomic_store(&finalizers.had_runner, has_run_some && !is_default_thread);
    atomic_store(&finalizers.closers, has_closed);
    atomic_store(&finalizers.is_exiting, has_closed && atomic_load(&finalizers.is_exiting));
}
