/* safepoint.c: pauses and handshakes.
 *
 * Every change of a mutator's state is a sequentially consistent operation on its status word, so a
 * request and the thread's own blocking are seen in one order by both. Those operations also carry
 * the ownership of the mutator's data (MUT-OWNED): blocking releases it, and answering for it,
 * arriving last or unblocking acquires it. The latch is only a prompt to look at the status. */
#include "linked/threads/safepoint.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/owner.h"
#include "linked/threads/stack_roots.h"
#include "os/placement.h"
#include "os/scheduling.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"
#include "work/crew.h"

#include <errno.h>

/* A running thread answers well within this, and a sleep would cost it a system call to end. */
#define SPIN_NS (20 * TINGE_US)
#define TOO_LONG_NS TINGE_SECOND
#define EXCUSE_LOOK_NS (200 * TINGE_US)

/* The request in progress. It is written under the registry's lock, before any status bit is set.
 */
TINGE_OF_HEAP static struct {
    void (*pause)(void *argument); /* NULL: the requester releases the threads */
    tinge_handshake_fn *handshake;
    void *argument;
    uint64_t start_ns;
    _Atomic unsigned outstanding; /* threads still to answer, and the requester while it asks */
    _Atomic bool complete;
    _Atomic uint64_t joint_stop; /* its serial, from when all have been asked; or 0 */
    tinge_mutator *next;         /* where a handshake's steps have got to; NULL is the start */
    bool has_waited, has_named_laggards;
    tinge_event stopped;  /* for the requester of a pause */
    tinge_event released; /* for threads that wait to unblock */
} request_;
#define request TINGE_IN_HEAP(request_)

static void wait_briefly(tinge_event *event, uint32_t seen, uint64_t timeout_ns)
{
    bool spins = tinge_thread_is_ours() ? tinge_placement_is_spare() : tinge_scheduling_cpus() > 1;
    uint64_t until_ns = tinge_now_ns() + (spins ? SPIN_NS : 0);

    while (tinge_event_read(event) == seen) {
        if (tinge_now_ns() >= until_ns) {
            tinge_event_wait(event, seen, timeout_ns);
            return;
        }
        tinge_cpu_relax();
    }
}

static void trigger(tinge_context *context)
{
    uint32_t enabled = TINGE_LATCH_ENABLED;

    /* Pairs with the store in tinge_latch_rearm(): this sees the latch enabled, or that sees the
     * request. */
    __atomic_compare_exchange_n(&context->handle.latch_, &enabled, TINGE_LATCH_TRIGGERED, false,
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void tinge_latch_rearm(tinge_mutator *mutator)
{
    tinge_context *context = tinge_mutator_context(mutator);

    __atomic_store_n(&context->handle.latch_, TINGE_LATCH_ENABLED, __ATOMIC_SEQ_CST);
    if (tinge_config.torture ||
        atomic_load(&mutator->status) & (TINGE_STATUS_PAUSE_WANTED | TINGE_STATUS_HANDSHAKE_WANTED))
        trigger(context);
}

/* Sets a request's bit, and returns the status before. */
static uint32_t ask(tinge_mutator *mutator, uint32_t wanted)
{
    atomic_fetch_add(&request.outstanding, 1);
    uint32_t before = atomic_fetch_or(&mutator->status, wanted);

    /* The load pairs with the store in tinge_context_switch(). */
    if (!(before & TINGE_STATUS_BLOCKED))
        trigger(atomic_load(&mutator->current));
    return before;
}

static void catch_up(tinge_mutator *mutator)
{
    TINGE_ASSERT(!mutator->epoch || mutator->epoch + 1 == tinge_threads.epoch,
                 "MUT-EPOCH: a mutator catches up with every epoch");
    tinge_threads.hooks->refresh(mutator);
    mutator->epoch = tinge_threads.epoch;
    tinge_context_catch_up(tinge_mutator_context(mutator), mutator);
}

/* `runner` is the thread that ran the pause, if it is a mutator on its way back to work. */
static void release_all(tinge_mutator *runner)
{
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next) {
        uint32_t cleared =
            TINGE_STATUS_PAUSE_WANTED | (mutator == runner ? TINGE_STATUS_BLOCKED : 0);
        atomic_fetch_and(&mutator->status, ~cleared);
    }
    tinge_event_signal(&request.released);
}

/* Counts an arrival at the pause. True if it was the last, and so ran the pause. */
static bool arrive(tinge_mutator *returning)
{
    if (atomic_fetch_sub(&request.outstanding, 1) != 1)
        return false;

    bool runs = request.pause != NULL;
    if (runs) {
        uint64_t start_ns = request.start_ns;

        tinge_count_max(&tinge_counts.total.safepoint_reach_max_ns, tinge_now_ns() - start_ns);
        request.pause(request.argument);
        release_all(returning);
        tinge_count_delay(TINGE_DELAY_PAUSE, start_ns, tinge_now_ns());
    }
    atomic_store(&request.complete, true);
    tinge_event_signal(&request.stopped);
    return runs;
}

static void answer_handshake(void)
{
    if (atomic_fetch_sub(&request.outstanding, 1) != 1)
        return;
    atomic_store(&request.complete, true);
    if (!tinge_crew_is_stepping())
        tinge_crew_announce();
}

/* Returns false if the thread means to run on, ran the pause itself, and so is running again. */
static bool block_as_is(tinge_mutator *mutator, bool returning)
{
    tinge_chaos_point();

    uint32_t before = atomic_fetch_or(&mutator->status, TINGE_STATUS_BLOCKED);
    if (before & TINGE_STATUS_HANDSHAKE_WANTED)
        tinge_crew_announce();
    if (before & TINGE_STATUS_PAUSE_WANTED)
        return !(arrive(returning ? mutator : NULL) && returning);
    return true;
}

static bool block(tinge_mutator *mutator, bool returning)
{
    if (tinge_threads.conservative)
        tinge_stack_image_take(&tinge_mutator_context(mutator)->stack);
    return block_as_is(mutator, returning);
}

void tinge_block_as_is(tinge_mutator *mutator)
{
    int saved_errno = errno;

    block_as_is(mutator, false);
    errno = saved_errno;
}

void tinge_block(tinge_mutator *mutator)
{
    TINGE_ASSERT(mutator == tinge_self && !(mutator->status & TINGE_STATUS_BLOCKED),
                 "MUT-OWNED: only its running thread gives a mutator up");
    block(mutator, false);
}

/* The thread is blocked in a heap whose stop has been asked for, and so stays until that is over.
 */
static void excuse_from_other_heaps(void)
{
    uint64_t serial = atomic_load(&request.joint_stop);

    for (tinge_mutator *other = tinge_me.entered; serial && other; other = other->next_entered)
        atomic_store(&other->excused_from, serial);
}

static void await_release(tinge_mutator *mutator)
{
    for (;;) {
        uint32_t status = atomic_load(&mutator->status);

        if (!(status & (TINGE_STATUS_PAUSE_WANTED | TINGE_STATUS_PROXIED))) {
            if (atomic_compare_exchange_weak(&mutator->status, &status,
                                             status & ~(uint32_t)TINGE_STATUS_BLOCKED))
                return;
            continue;
        }

        uint32_t seen = tinge_event_read(&request.released);
        excuse_from_other_heaps();
        tinge_threads.waiting++;
        if (atomic_load(&mutator->status) == status)
            wait_briefly(&request.released, seen, TINGE_FOREVER);
        tinge_threads.waiting--;
    }
}

/* The thread is running, so no pause can begin, and nobody can answer for it. */
static void resume(tinge_mutator *mutator)
{
    if (mutator->epoch != tinge_threads.epoch) {
        uint64_t start_ns = tinge_now_ns();

        tinge_chaos_point();
        catch_up(mutator);
        uint64_t end_ns = tinge_now_ns();
        atomic_fetch_add_explicit(&tinge_threads.heal_ns, end_ns - start_ns, memory_order_relaxed);
        tinge_count_delay(TINGE_DELAY_HEAL, start_ns, end_ns);
    }
    if (atomic_load(&mutator->status) & TINGE_STATUS_HANDSHAKE_WANTED) {
        if (request.handshake)
            request.handshake(mutator, request.argument);
        atomic_fetch_and(&mutator->status, ~(uint32_t)TINGE_STATUS_HANDSHAKE_WANTED);
        answer_handshake();
    }
    tinge_latch_rearm(mutator);
}

void tinge_unblock(tinge_mutator *mutator)
{
    await_release(mutator);
    resume(mutator);
}

void tinge_resume(tinge_mutator *mutator)
{
    int saved_errno = errno;

    resume(mutator);
    errno = saved_errno;
}

void tinge_safepoint(tinge_mutator *mutator)
{
    tinge_placement_note();
    if ((atomic_load(&mutator->status) & TINGE_STATUS_PAUSE_WANTED) && block(mutator, true))
        await_release(mutator);
    resume(mutator);
}

static void name_thread(const tinge_mutator *mutator)
{
    char name[TINGE_TASK_NAME_BYTES];

    tinge_task_name(mutator->thread_id, name);
    tinge_warn("thread %d (%s) has held up a safepoint for a second: it needs a poll or a blocking "
               "region",
               (int)mutator->thread_id, name);
}

/* With the registry's lock. Returns how long it is until that may be worth doing. */
static uint64_t name_laggards(void)
{
    uint64_t waited_ns = tinge_now_ns() - request.start_ns;

    if (waited_ns < TOO_LONG_NS)
        return TOO_LONG_NS - waited_ns;
    if (tinge_thread_is_ours() && !tinge_threads.waiting)
        return TOO_LONG_NS; /* only the collector is held up, which is no news for a host */
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator && !request.has_named_laggards;
         mutator = mutator->next) {
        uint32_t status = atomic_load(&mutator->status);

        if (status && !(status & TINGE_STATUS_BLOCKED))
            name_thread(mutator);
    }
    request.has_named_laggards = true;
    return TINGE_FOREVER;
}

static void begin_request(void *argument)
{
    TINGE_ASSERT(!tinge_self || (tinge_self->status & TINGE_STATUS_BLOCKED),
                 "a running mutator would wait for itself");
    tinge_lock_acquire(&tinge_threads.lock);
    TINGE_ASSERT(!request.outstanding, "one request at a time");
    request.argument = argument;
    request.next = NULL;
    request.has_waited = request.has_named_laggards = false;
    atomic_store(&request.outstanding, 1);
    atomic_store(&request.complete, false);
    request.start_ns = tinge_now_ns();
}

static void ask_to_stop(void (*operation)(void *argument), void *argument)
{
    begin_request(argument);
    request.pause = operation;
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        if (ask(mutator, TINGE_STATUS_PAUSE_WANTED) & TINGE_STATUS_BLOCKED)
            atomic_fetch_sub(&request.outstanding, 1);
    arrive(NULL);
}

static void await_stop(void)
{
    for (uint32_t seen = tinge_event_read(&request.stopped); !atomic_load(&request.complete);
         seen = tinge_event_read(&request.stopped)) {
        wait_briefly(&request.stopped, seen, name_laggards());
        if (tinge_thread_is_ours())
            tinge_placement_step_aside();
    }
}

void tinge_pause(void (*operation)(void *argument), void *argument)
{
    ask_to_stop(operation, argument);
    await_stop();
    tinge_lock_release(&tinge_threads.lock);
}

bool tinge_is_paused(void)
{
    return request.pause && !request.outstanding && !request.complete;
}

void tinge_world_stop(void)
{
    ask_to_stop(NULL, NULL);
    await_stop();
}

void tinge_world_ask_to_stop(uint64_t serial)
{
    ask_to_stop(NULL, NULL);
    atomic_store(&request.joint_stop, serial);
    tinge_event_signal(&request.released);
}

/* The count shows that no thread is halfway through arriving. */
static bool only_excused_are_running(void)
{
    unsigned excused = 0;

    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        excused += !(atomic_load(&mutator->status) & TINGE_STATUS_BLOCKED) &&
                   atomic_load(&mutator->excused_from) == atomic_load(&request.joint_stop);
    return excused && atomic_load(&request.outstanding) == excused;
}

bool tinge_world_await_stop(uint64_t deadline_ns)
{
    for (uint32_t seen = tinge_event_read(&request.stopped);
         !atomic_load(&request.complete) && !only_excused_are_running();
         seen = tinge_event_read(&request.stopped)) {
        if (tinge_now_ns() >= deadline_ns)
            return false;
        wait_briefly(&request.stopped, seen, tinge_min(name_laggards(), EXCUSE_LOOK_NS));
    }
    return true;
}

/* For a mutator whose status was that when it stopped being asked. */
static void arrive_for_absentee(uint32_t status)
{
    if ((status & TINGE_STATUS_PAUSE_WANTED) && !(status & TINGE_STATUS_BLOCKED))
        arrive(NULL);
}

void tinge_world_resume(void)
{
    atomic_store(&request.joint_stop, 0);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        arrive_for_absentee(
            atomic_fetch_and(&mutator->status, ~(uint32_t)TINGE_STATUS_PAUSE_WANTED));
    tinge_event_signal(&request.released);
    await_stop();
    tinge_lock_release(&tinge_threads.lock);
}

/* A thread that attaches later starts out as the handshake would leave it. */
void tinge_handshake_begin(tinge_handshake_fn *operation, void *argument)
{
    begin_request(argument);
    request.handshake = operation;
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        ask(mutator, TINGE_STATUS_HANDSHAKE_WANTED);
    answer_handshake();
    tinge_lock_release(&tinge_threads.lock);
}

static bool answer_if_blocked(tinge_mutator *mutator)
{
    uint32_t status = TINGE_STATUS_BLOCKED | TINGE_STATUS_HANDSHAKE_WANTED;

    if (atomic_load(&mutator->status) != status ||
        !atomic_compare_exchange_strong(&mutator->status, &status,
                                        TINGE_STATUS_BLOCKED | TINGE_STATUS_PROXIED))
        return false;
    if (mutator->epoch != tinge_threads.epoch)
        catch_up(mutator);
    if (request.handshake)
        request.handshake(mutator, request.argument);
    tinge_chaos_point();
    atomic_fetch_and(&mutator->status, ~(uint32_t)TINGE_STATUS_PROXIED);
    tinge_event_signal(&request.released);
    answer_handshake();
    return true;
}

/* Returns the next to look at, or NULL at the end of the list. */
static tinge_mutator *answer_some(tinge_mutator *mutator, const tinge_step *step)
{
    while (mutator) {
        bool has_answered = answer_if_blocked(mutator);

        mutator = mutator->next;
        if (has_answered && tinge_step_is_over(step))
            break;
    }
    return mutator;
}

/* Only a whole pass shows that the rest are running, since one may have blocked behind the last. */
tinge_outcome tinge_handshake_step(tinge_step *step)
{
    tinge_lock_acquire(&tinge_threads.lock);

    bool is_whole = !request.next;
    request.next = answer_some(is_whole ? tinge_threads.mutators : request.next, step);

    bool waits = is_whole && !request.next;
    if (waits && !request.has_waited)
        request.start_ns = tinge_now_ns();
    request.has_waited |= waits;
    if (waits)
        name_laggards();
    tinge_lock_release(&tinge_threads.lock);
    if (atomic_load(&request.complete))
        return TINGE_STEP_DONE;
    return waits ? TINGE_STEP_WAIT : TINGE_STEP_MORE;
}

void tinge_handshake_excuse(tinge_mutator *mutator)
{
    arrive_for_absentee(atomic_load(&mutator->status));
    if (request.next == mutator)
        request.next = mutator->next;
    if (atomic_load(&mutator->status) & TINGE_STATUS_HANDSHAKE_WANTED)
        answer_handshake();
}
