/* finalizers.c: finalizers are numbered as they fall due, and taken in that order. So all below a
 * number have finished once all have been taken and none of them is still running. */
#include "linked/references/finalizers.h"

#include "base/clock.h"
#include "base/owner.h"
#include "base/sys.h"
#include "linked/references/finals.h"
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

#define CLOSED_LOOK_NS TINGE_MS
#define MEMORY_LOOK_NS (10 * TINGE_MS)

/* On the stack of a thread that is running a finalizer. */
typedef struct run {
    uint64_t number;
    const tinge_context *context;
    struct run *next;
} run;

/* The queue's lock guards all but the atomics, which are sequentially consistent. Only the cycle
 * and running threads take it, so a fork finds it free. */
TINGE_OF_HEAP static struct finalizer_state {
    tinge_queue queue; /* its slots are roots */
    bool has_roots;
    _Atomic uint64_t taken;
    run *running;
    _Atomic uint64_t due; /* ever */
    _Atomic uint64_t finished;
    _Atomic size_t bytes_each;
    _Atomic bool has_thread, is_dismissed;
    pthread_t thread;
    _Atomic(tinge_os_thread *) os_thread; /* NULL until it has started, and the next 0 */
    _Atomic pid_t thread_id;
    _Atomic bool had_runner; /* of the program's own */
    tinge_event fell_due;
    tinge_event one_finished;
} finalizers_;
#define finalizers TINGE_IN_HEAP(finalizers_)

/* Sequentially consistent. */
TINGE_OF_PROCESS static struct {
    _Atomic long running; /* in all heaps, with those that are about to find out whether they may */
    _Atomic unsigned closers;
    _Atomic bool is_exiting; /* a closer is known never to open them again */
} closing;

static _Thread_local bool has_closed;

/* A fiber may come back from a finalizer on another thread, whose storage must be looked up anew.
 * So what follows one finds the heap only through such functions. */
#define NOT_INLINED __attribute__((noinline))

static bool is_default_thread(void)
{
    return finalizers.os_thread == &tinge_me;
}

static void lock(void)
{
    tinge_lock_acquire(&finalizers.queue.lock);
}

static void unlock(void)
{
    tinge_lock_release(&finalizers.queue.lock);
}

static bool is_held_back(void)
{
    return (closing.closers && !has_closed) || (finalizers.is_dismissed && is_default_thread());
}

/* The next one that is numbered below `end`, or NULL. One that is awaited begins though closed. */
NOT_INLINED static tinge_final *begin_run(tinge_context *context, uint64_t end, bool is_awaited,
                                          run *record)
{
    tinge_reference *next = NULL;

    lock();
    if (finalizers.taken < end) {
        closing.running++;
        if (is_awaited || !is_held_back()) {
            next = tinge_queue_remove_first((tinge_accessor){ context, NULL }, &finalizers.queue);
            *record = (run){ finalizers.taken++, context, finalizers.running };
            finalizers.running = record;
        } else {
            closing.running--;
        }
    }
    unlock();
    return (tinge_final *)next;
}

NOT_INLINED static void end_run(const run *record)
{
    run **link = &finalizers.running;

    lock();
    while (*link != record)
        link = &(*link)->next;
    *link = record->next;
    atomic_fetch_add(&finalizers.finished, 1);
    closing.running--;
    unlock();
    tinge_event_signal(&finalizers.one_finished);
}

/* HEAP-TURN: the finalizer may have used another heap. */
NOT_INLINED static void come_back(tinge_context *context)
{
    tinge_mutator *mutator = context->carrier;

    TINGE_CHECK(mutator && tinge_mutator_entrant(mutator) == &tinge_me,
                "a finalizer has left or detached the handle that it was given");
    tinge_turn_to_mutator(mutator);
    context->finalizers_running--;
}

/* False if it has been cancelled. */
NOT_INLINED static bool run_one(tinge_context *context, tinge_final *final)
{
    void *object = tinge_active_space->weak->read(context, &final->reference.referent);

    if (!tinge_weak_clear(&final->reference.referent))
        return false;
    context->finalizers_running++;
    final->finalizer(&context->handle, object, final->data);
    come_back(context);
    return true;
}

/* Returns how many ran. Its frame is gone when its caller sleeps. */
NOT_INLINED static size_t run_below(tinge_context *context, uint64_t end, bool is_awaited)
{
    size_t count = 0;
    run record;

    for (tinge_final *final; (final = begin_run(context, end, is_awaited, &record));) {
        count += run_one(context, final);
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

/* Nobody announces an opening or an exit, so those who wait for them are woken to look. */
NOT_INLINED static bool await_more(tinge_context *context, uint32_t seen, uint64_t end,
                                   uint64_t deadline_ns)
{
    uint64_t now_ns = tinge_now_ns();

    if (now_ns >= deadline_ns || (finalizers.is_dismissed && is_default_thread()))
        return false;
    if (finalizers.taken < end) {
        tinge_event_signal(&finalizers.one_finished);
        deadline_ns = tinge_min(deadline_ns, now_ns + CLOSED_LOOK_NS);
    }
    tinge_wait_blocked(context->carrier, &finalizers.fell_due, seen, deadline_ns);
    return true;
}

size_t tinge_finalizers_run_due(tinge_context *context, uint64_t deadline_ns)
{
    struct finalizer_state *state = &finalizers;
    bool is_conservative = tinge_threads.conservative;

    context->carrier->has_run_finalizers = true;
    if (!is_default_thread() && !state->had_runner)
        state->had_runner = true;
    for (;;) {
        uint32_t seen = tinge_event_read(&state->fell_due);
        uint64_t end = state->due;
        size_t count = run_below(context, end, false);

        if (is_conservative)
            scrub_stack();
        if (count || !await_more(context, seen, end, deadline_ns))
            return count;
    }
}

static void *default_thread_main(void *heap)
{
    tinge_mutator *mutator = NULL;

    tinge_turn_to(heap, NULL);
    finalizers.os_thread = &tinge_me;
    while (!finalizers.is_dismissed && !(mutator = tinge_mutator_attach(false)))
        tinge_sleep_ns(MEMORY_LOOK_NS);
    pthread_setname_np(pthread_self(), "tinge-finalizer");
    finalizers.thread_id = tinge_me.id;
    while (mutator && !finalizers.is_dismissed)
        tinge_finalizers_run_due(mutator->own, TINGE_FOREVER);
    if (mutator)
        tinge_mutator_detach(mutator);
    tinge_thread_recount();
    return NULL;
}

/* It runs the program's code, so unlike a worker it has a stack of the usual size, and its faults
 * reach the program's handlers. It takes no other signal. */
static bool spawn_default_thread(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    pthread_attr_t attributes;
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_init(&attributes);

    bool started =
        pthread_attr_setsigmask_np(&attributes, &blocked) == 0 &&
        pthread_create(&finalizers.thread, &attributes, default_thread_main, &tinge_this) == 0;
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
        bool is_new = !atomic_load(&finalizers.has_thread) && !finalizers.is_dismissed &&
                      spawn_default_thread();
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
    return has_roots &&
           (ensure_default_thread() || !tinge_config.finalizer_thread || finalizers.is_dismissed);
}

static void make_due(tinge_accessor who, tinge_final *final)
{
    lock();
    /* Release pairs with the acquire in tinge_reference_get(). */
    atomic_store_explicit(&final->reference.enqueued, true, memory_order_release);
    tinge_queue_append(who, &finalizers.queue, &final->reference);
    atomic_fetch_add(&finalizers.due, 1);
    unlock();
}

void tinge_finalizers_make_due(const tinge_weak_worker *worker, tinge_final *final)
{
    make_due((tinge_accessor){ NULL, worker }, final);
}

/* Between cycles every registered referent is alive, and it is held strongly from here on. */
bool tinge_finalizers_make_all_due(tinge_context *context)
{
    tinge_accessor who = { context, NULL };

    for (tinge_final *final = tinge_finals_next(context, NULL), *older; final; final = older) {
        older = tinge_finals_next(context, final);
        if (final->finalizer) {
            tinge_finals_remove(who, final);
            make_due(who, final);
        }
    }
    return finalizers.taken < finalizers.due;
}

void tinge_finalizers_run_all_due(tinge_context *context)
{
    run_below(context, finalizers.due, true);
}

/* The lock waits for a thread that is being started. No fork can come meanwhile, since that would
 * find it taken: the heap's registry is locked too. */
void tinge_finalizers_dismiss_thread(void)
{
    tinge_lock_acquire(&tinge_threads.lock);
    lock();
    finalizers.is_dismissed = true;
    unlock();
    tinge_lock_release(&tinge_threads.lock);
    tinge_event_signal(&finalizers.fell_due);
    if (finalizers.has_thread)
        tinge_thread_join(finalizers.thread);
    finalizers.has_thread = false;
    finalizers.os_thread = NULL;
}

/* Any that are still running are on parked fibers. */
void tinge_finalizers_release(void)
{
    closing.running -= (long)(finalizers.taken - finalizers.finished);
}

const tinge_os_thread *tinge_finalizers_thread(void)
{
    return finalizers.os_thread;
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
    return inside || is_default_thread();
}

NOT_INLINED static bool have_finished_below(uint64_t end)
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
    tinge_event *one_finished = &finalizers.one_finished;
    uint64_t end = atomic_load(&finalizers.due);

    if (have_finished_below(end))
        return;

    /* Such a caller would wait for itself, or for another that is waiting for it. */
    bool inside = is_inside_finalizer(context);
    bool helps = inside || !ensure_default_thread();
    for (;;) {
        uint32_t seen = tinge_event_read(one_finished);

        if (helps || has_closed || closing.is_exiting)
            run_below(context, end, true);
        if (inside || have_finished_below(end))
            return;
        tinge_wait_blocked(context->carrier, one_finished, seen, TINGE_FOREVER);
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

/* One on a parked fiber is on no thread. */
static long running_on(tinge_mutator *mutator)
{
    const tinge_context *current = tinge_mutator_context(mutator);

    return (long)mutator->own->finalizers_running +
           (current == mutator->own ? 0 : current->finalizers_running);
}

static long running_here_in_all_heaps(void)
{
    long count = 0;

    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered)
        count += running_on(mutator);
    return count;
}

bool tinge_finalizers_are_running_here(void)
{
    return tinge_self && running_on(tinge_self);
}

bool tinge_finalizers_fall_to_caller(void)
{
    return is_default_thread() || tinge_finalizers_are_running_here() ||
           (tinge_self && tinge_self->has_run_finalizers && !tinge_config.finalizer_thread);
}

bool tinge_finalizers_have_runner(void)
{
    return !has_closed &&
           (atomic_load(&finalizers.has_thread) || atomic_load(&finalizers.had_runner));
}

/* Between finalizers it can be asleep only on the collector, which will wake it. */
bool tinge_finalizers_thread_is_busy(void)
{
    bool is_between = finalizers.taken == tinge_finalizers_finished() && !closing.closers;

    return finalizers.has_thread &&
           (is_between || !finalizers.thread_id || tinge_task_is_busy(finalizers.thread_id));
}

/* As a thread ends, its frames and ranges may be in stack that has been reused. */
static bool can_block(tinge_mutator *self)
{
    return !self->in_blocking_region && tinge_mutator_context(self) == self->own &&
           !tinge_latch_is_disabled(self->own) && !self->own->handle.frames_ && !self->own->ranges;
}

static void in_each_heap_that_can(void (*change)(tinge_mutator *mutator))
{
    TINGE_PRESERVE_TURN;

    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered) {
        tinge_turn_to_mutator(mutator);
        if (can_block(mutator))
            change(mutator);
    }
}

/* Either a run that is beginning sees the closer, or the closer sees that run. */
void tinge_finalizers_close(bool is_exiting)
{
    long running_here = running_here_in_all_heaps();

    if (!has_closed)
        closing.closers++;
    has_closed = true;
    if ((is_exiting && atomic_exchange(&closing.is_exiting, true)) ||
        closing.running <= running_here)
        return;

    uint64_t deadline_ns =
        tinge_now_ns() + (is_exiting ? EXIT_PATIENCE_NS : THREAD_END_PATIENCE_NS);

    in_each_heap_that_can(tinge_block);
    while (closing.running > running_here && tinge_now_ns() < deadline_ns)
        tinge_sleep_ns(CLOSING_LOOK_NS);
    in_each_heap_that_can(tinge_unblock);
}

void tinge_finalizers_open(void)
{
    if (has_closed)
        closing.closers--;
    has_closed = false;
}

/* A finalizer that another thread was running will never finish here, and counts as if it had. */
void tinge_finalizers_after_fork(void)
{
    for (run **link = &finalizers.running; *link;) {
        const tinge_context *context = (*link)->context;
        tinge_mutator *owner = context->home ? context->home : context->carrier;

        if (owner && tinge_mutator_entrant(owner) != &tinge_me) {
            *link = (*link)->next;
            atomic_fetch_add(&finalizers.finished, 1);
        } else {
            closing.running += !owner;
            link = &(*link)->next;
        }
    }
    finalizers.has_thread = is_default_thread();
    finalizers.os_thread = finalizers.has_thread ? &tinge_me : NULL;
    finalizers.thread_id = finalizers.has_thread ? tinge_thread_id() : 0;
    finalizers.had_runner = tinge_self && tinge_self->has_run_finalizers && !finalizers.has_thread;
    finalizers.is_dismissed &= tinge_finalizers_are_running_here();
}

void tinge_finalizers_closing_after_fork(void)
{
    closing.running = running_here_in_all_heaps();
    closing.closers = has_closed;
    closing.is_exiting &= has_closed;
}
