/* suspend.c: the protocol of a stop.
 *
 * Each thread has a slot, whose state carries the stop's number, so that a signal which arrives
 * after its stop was given up does nothing. Whoever takes a slot out of SIGNALLED settles it and
 * counts it off, except that a DECLINED one is the collector's to put back. Every atomic here is
 * sequentially consistent: a thread's writes reach the collector through `awaited`, and the
 * collector's reach the thread through `released`. */
#include "unaided/suspend.h"

#include "arch.h"
#include "base/clock.h"
#include "base/futex.h"
#include "base/sys.h"
#include "os/memory.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/suspend_signal.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/single_threaded.h>

#define SLOTS ((size_t)1 << 16)
#define MAX_EXEMPT (TINGE_MAX_WORKERS + 2)

#define MAX_HOSTS 4

#define FIRST_LOOK_NS (300 * TINGE_US)
#define LONGEST_LOOK_NS (20 * TINGE_MS)
#define PATIENCE_NS TINGE_SECOND

/* A handler of the program's may hold a thread in a busy region until another thread acts, as
 * Boehm's collector does. So a stop that waits this long for a busy thread lets the rest run, and
 * tries again with twice the time, and with that thread first. */
#define FIRST_BUSY_PATIENCE_NS (4 * TINGE_MS)

/* Either way. In Debian 12's Guile, the store that must be reached is 308 bytes before the call's
 * end. */
#define GRACE_CODE_BYTES ((uintptr_t)1024)

typedef enum phase { SIGNALLED, DECLINED, ARRIVING, STOPPED, EXCUSED } phase;

typedef struct slot {
    _Atomic uint64_t state;      /* the stop's number above the phase */
    _Atomic uint32_t put_off_in; /* the number of the last stop that found the thread busy */
    _Atomic pid_t id;
    bool was_inert;               /* when this thread was last waited for */
    tinge_stopped_thread *thread; /* on its stack, while it is stopped */
} slot;

TINGE_THREAD_LOCAL tinge_suspend_state tinge_suspend_self;

static struct {
    tinge_lock lock;     /* held for a whole stop, or a whole fork */
    slot *_Atomic slots; /* a hash table by thread id */
    uint32_t *taken;     /* the indexes of this stop's slots */
    size_t taken_count;
    tinge_thread_lister *list;
    _Atomic uint32_t number;
    bool looks_for_rings;
    tinge_stopped_thread caller;
    bool sends_bare; /* in this stop, a signal has gone without its ticket */
    int error;
    uint64_t busy_patience_ns;
    pid_t held_busy; /* the thread for which the last try was given up */
    _Atomic uint32_t awaited;
    _Atomic uint32_t released; /* the number of the last stop that has ended */
} stop;

static struct {
    _Atomic size_t count;
    struct {
        _Atomic pid_t id;
        _Atomic uintptr_t frame;
    } threads[MAX_EXEMPT];
} exempt;

/* An emulator such as QEMU has threads of its own in the process, which answer no signal. They are
 * the ones that exist while the C library has started none. Written only at such a time. */
static struct {
    size_t count;
    pid_t ids[MAX_HOSTS];
} hosts;

static void note_host(pid_t id, void *unused)
{
    (void)unused;
    if (id != tinge_thread_id() && hosts.count < MAX_HOSTS)
        hosts.ids[hosts.count++] = id;
}

void tinge_suspend_prepare(void)
{
    if (__libc_single_threaded)
        tinge_tasks_each(note_host, NULL);
}

static bool is_host(pid_t id)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.ids[i] == id)
            return true;
    return false;
}

static uint64_t state_of(uint32_t number, phase in)
{
    return (uint64_t)number << 32 | in;
}

static uint64_t ticket_for(const slot *holder)
{
    return (uint64_t)stop.number << 32 | (uint64_t)(holder - stop.slots);
}

static slot *slot_in(uint64_t ticket)
{
    return &stop.slots[(uint32_t)ticket % SLOTS];
}

static uint32_t number_in(uint64_t ticket)
{
    return (uint32_t)(ticket >> 32);
}

static bool take_from_signalled(slot *taken, uint32_t number, phase to)
{
    uint64_t expected = state_of(number, SIGNALLED);
    return atomic_compare_exchange_strong(&taken->state, &expected, state_of(number, to));
}

static void count_off(void)
{
    if (atomic_fetch_sub(&stop.awaited, 1) == 1)
        tinge_futex_wake_all(&stop.awaited);
}

static void excuse(slot *excused, uint32_t number)
{
    if (take_from_signalled(excused, number, EXCUSED))
        count_off();
}

void tinge_suspend_look_for_rings(void)
{
    stop.looks_for_rings = true;
}

static tinge_stopped_thread describe_self(uintptr_t frame, const stack_t *alternate)
{
    bool is_on = (alternate->ss_flags & SS_ONSTACK) != 0;

    return (tinge_stopped_thread){
        .id = tinge_thread_id(),
        .frame = frame,
        .stack_pointer = frame,
        .thread_pointer = (uintptr_t)pthread_self(),
        .alternate_stack = (uintptr_t)alternate->ss_sp,
        .alternate_end = is_on ? (uintptr_t)alternate->ss_sp + alternate->ss_size : 0,
        .stack = tinge_suspend_self.stack,
        .on_alternate_stack = is_on,
        .rings = stop.looks_for_rings ? tinge_task_ring_use() : TINGE_RINGS_NEVER_USED,
    };
}

void tinge_suspend_note_leaving(uintptr_t frame)
{
    tinge_suspend_self.left_alternate = (stack_t){ 0 };
    TINGE_SYS(SYS_sigaltstack, NULL, &tinge_suspend_self.left_alternate);
    tinge_suspend_self.left_at = frame;
}

/* Outside the handler, no frame shows where the thread's alternate stack is. */
static tinge_stopped_thread describe_caller(uintptr_t frame)
{
    stack_t alternate = { 0 };

    if (tinge_suspend_self.left_at)
        return describe_self(tinge_suspend_self.left_at, &tinge_suspend_self.left_alternate);
    TINGE_SYS(SYS_sigaltstack, NULL, &alternate);
    return describe_self(frame, &alternate);
}

static tinge_stopped_thread describe_interrupted(const tinge_signal_place *place)
{
    if (tinge_suspend_self.left_at)
        return describe_caller(place->frame);

    tinge_stopped_thread self = describe_self(place->frame, &(stack_t){ 0 });
    self.stack_pointer = place->stack_pointer;
    self.alternate_end = place->alternate_end;
    self.on_alternate_stack = place->on_alternate_stack;
    return self;
}

static void stand_still(uint64_t ticket, tinge_stopped_thread self)
{
    slot *own = slot_in(ticket);
    uint32_t number = number_in(ticket);

    if (!take_from_signalled(own, number, ARRIVING))
        return;
    own->thread = &self;
    atomic_store(&own->state, state_of(number, STOPPED));
    count_off();

    for (uint32_t released; (int32_t)((released = atomic_load(&stop.released)) - number) < 0;)
        tinge_futex_wait(&stop.released, released, TINGE_FOREVER);
    while (atomic_load(&self.is_detained))
        tinge_futex_wait(&self.is_detained, true, TINGE_FOREVER);
}

static bool is_near(uintptr_t instruction, uintptr_t code)
{
    return instruction - code + GRACE_CODE_BYTES < 2 * GRACE_CODE_BYTES;
}

static bool is_in_grace(uintptr_t instruction)
{
    tinge_grace grace = tinge_suspend_self.grace;

    return grace.declines_left && (grace.is_inside || is_near(instruction, grace.exit) ||
                                   is_near(instruction, grace.caller));
}

/* The thread's slot in the stop of that number, or NULL. */
static slot *find_slot(pid_t id, uint32_t number)
{
    for (size_t index = (size_t)id % SLOTS;; index = (index + 1) % SLOTS) {
        slot *each = &stop.slots[index];

        if (atomic_load(&each->state) >> 32 != number)
            return NULL;
        if (each->id == id)
            return each;
    }
}

/* For a signal that could not carry one. A slot that is filled again meanwhile is another stop's.
 */
static uint64_t find_own_ticket(void)
{
    uint32_t number = stop.number;
    const slot *own = find_slot(tinge_thread_id(), number);

    return own ? (uint64_t)number << 32 | (uint64_t)(own - stop.slots) : 0;
}

static void on_ticket(uint64_t ticket, const tinge_signal_place *place)
{
    if (!ticket)
        ticket = find_own_ticket();
    if (!ticket)
        return;
    if (tinge_thread_is_ours()) {
        excuse(slot_in(ticket), number_in(ticket));
    } else if (tinge_suspend_self.busy) {
        tinge_suspend_self.put_off = ticket;
        atomic_store(&slot_in(ticket)->put_off_in, number_in(ticket));
    } else if (is_in_grace(place->instruction)) {
        /* The collector is not woken: it would take this processor, and find the thread here. */
        if (take_from_signalled(slot_in(ticket), number_in(ticket), DECLINED))
            tinge_suspend_self.grace.declines_left--;
    } else {
        stand_still(ticket, describe_interrupted(place));
    }
}

void tinge_suspend_catch_up(void)
{
    /* A handler of the program's must not run while its thread counts as stopped. */
    uint64_t mask = tinge_signals_block();
    uint64_t ticket = tinge_suspend_self.put_off;
    tinge_registers registers;

    tinge_suspend_self.put_off = 0;
    if (ticket)
        stand_still(ticket, describe_caller(tinge_registers_capture(&registers)));
    __asm__ volatile("" : : "r"(&registers) : "memory");
    tinge_signals_restore(mask);
}

static bool is_exempt(pid_t id)
{
    for (size_t i = 0; i < atomic_load(&exempt.count); i++)
        if (atomic_load(&exempt.threads[i].id) == id)
            return true;
    return false;
}

/* A new slot for the thread, or NULL if it has one already. */
static slot *take_slot(pid_t id, phase in)
{
    size_t index = (size_t)id % SLOTS;

    for (; atomic_load(&stop.slots[index].state) >> 32 == stop.number; index = (index + 1) % SLOTS)
        if (stop.slots[index].id == id)
            return NULL;
    if (stop.taken_count == SLOTS - 1) {
        stop.error = ENOMEM;
        return NULL;
    }
    stop.taken[stop.taken_count++] = (uint32_t)index;
    stop.slots[index].was_inert &= stop.slots[index].id == id;
    stop.slots[index].id = id;
    atomic_store(&stop.slots[index].state, state_of(stop.number, in));
    return &stop.slots[index];
}

static void send_ticket(slot *to)
{
    int error = tinge_suspend_signal_send(to->id, ticket_for(to), on_ticket);

    if (error == EAGAIN) {
        stop.sends_bare = true;
        error = tinge_suspend_signal_send_bare(to->id);
    }
    if (error)
        excuse(to, stop.number);
    if (error && error != ESRCH)
        stop.error = error;
}

static void signal_thread(pid_t id, void *unused)
{
    slot *fresh = is_exempt(id) || is_host(id) ? NULL : take_slot(id, SIGNALLED);

    (void)unused;
    if (!fresh)
        return;
    atomic_fetch_add(&stop.awaited, 1);
    /* Signals to a thread that never takes them would fill the process's queue. */
    if (fresh->was_inert && (fresh->was_inert = tinge_task_is_inert(id)))
        excuse(fresh, stop.number);
    else
        send_ticket(fresh);
}

/* Signals without tickets merge while they are pending, and any thread may take one. */
static void signal_the_silent_again(void)
{
    for (size_t i = 0; stop.sends_bare && i < stop.taken_count; i++) {
        slot *each = &stop.slots[stop.taken[i]];

        if (atomic_load(&each->state) == state_of(stop.number, SIGNALLED))
            tinge_suspend_signal_send_bare(each->id);
    }
}

/* False if nobody did. */
static bool ask_again_who_declined(void)
{
    bool any = false;

    for (size_t i = 0; i < stop.taken_count; i++) {
        slot *each = &stop.slots[stop.taken[i]];

        if (atomic_load(&each->state) == state_of(stop.number, DECLINED)) {
            atomic_store(&each->state, state_of(stop.number, SIGNALLED));
            send_ticket(each);
            any = true;
        }
    }
    return any;
}

static void excuse_the_silent(bool inert_only)
{
    for (size_t i = 0; i < stop.taken_count; i++) {
        slot *each = &stop.slots[stop.taken[i]];

        if (atomic_load(&each->state) == state_of(stop.number, SIGNALLED) &&
            (!inert_only || (each->was_inert = tinge_task_is_inert(each->id))))
            excuse(each, stop.number);
    }
}

/* 0 if there is none. */
static pid_t find_held_busy(void)
{
    for (size_t i = 0; i < stop.taken_count; i++) {
        slot *each = &stop.slots[stop.taken[i]];

        if (atomic_load(&each->state) == state_of(stop.number, SIGNALLED) &&
            atomic_load(&each->put_off_in) == stop.number)
            return each->id;
    }
    return 0;
}

/* Patience runs from the last answer, since thousands of threads take long to be scheduled. It
 * counts the waits and not the clock, which goes on while the whole process is suspended. */
static void await_answers(void)
{
    uint64_t look_ns = FIRST_LOOK_NS;
    uint64_t silent_ns = 0;

    for (uint32_t awaited; (awaited = atomic_load(&stop.awaited)) != 0;) {
        tinge_futex_wait(&stop.awaited, awaited, look_ns);
        signal_the_silent_again();
        if (atomic_load(&stop.awaited) != awaited || ask_again_who_declined()) {
            silent_ns = 0;
            look_ns = stop.sends_bare ? FIRST_LOOK_NS : look_ns;
            continue;
        }
        silent_ns += look_ns;
        if (silent_ns > PATIENCE_NS)
            stop.error = ETIMEDOUT;
        else if (silent_ns > stop.busy_patience_ns && (stop.held_busy = find_held_busy()) != 0)
            stop.error = EDEADLK;
        /* A listed thread is seldom gone, and asking would borrow a descriptor of the program's. */
        if (stop.error || stop.list == tinge_tasks_each || look_ns == LONGEST_LOOK_NS)
            excuse_the_silent(!stop.error);
        look_ns = tinge_min(2 * look_ns, LONGEST_LOOK_NS);
    }
}

/* Only a listing that finds nobody new, with all the others stopped, is sure to be whole. */
static void stop_until_none_is_new(void)
{
    for (uint64_t give_up_at = 0; !stop.error;) {
        size_t known = stop.taken_count;
        int error = stop.list(signal_thread, NULL);

        if (error && error != EAGAIN)
            stop.error = error;
        await_answers();
        if (stop.taken_count != known || !give_up_at)
            give_up_at = tinge_now_ns() + PATIENCE_NS;
        if (stop.taken_count == known && !error)
            return;
        if (!stop.error && tinge_now_ns() > give_up_at)
            stop.error = ETIMEDOUT;
    }
}

static bool map_slots(void)
{
    if (!stop.taken) {
        slot *slots = tinge_meta_map(SLOTS * (sizeof(slot) + sizeof(uint32_t)));

        stop.slots = slots;
        stop.taken = slots ? (uint32_t *)&slots[SLOTS] : NULL;
    }
    return stop.taken != NULL;
}

static int try_to_stop(tinge_thread_lister *list, uintptr_t own_frame, uint64_t busy_patience_ns)
{
    uint64_t start_ns = tinge_now_ns();

    tinge_lock_acquire(&stop.lock);
    stop.number += stop.number == UINT32_MAX ? 2 : 1;
    stop.list = list;
    stop.taken_count = 0;
    stop.sends_bare = false;
    stop.busy_patience_ns = busy_patience_ns;
    stop.error = map_slots() ? 0 : ENOMEM;
    if (!stop.error && own_frame) {
        stop.caller = describe_caller(own_frame);
        take_slot(stop.caller.id, STOPPED)->thread = &stop.caller;
    }
    if (!stop.error && busy_patience_ns > FIRST_BUSY_PATIENCE_NS && stop.held_busy) {
        signal_thread(stop.held_busy, NULL);
        await_answers();
    }
    stop_until_none_is_new();
    if (stop.sends_bare)
        tinge_suspend_signal_take_back_bare();

    int error = stop.error;
    if (error)
        tinge_resume_all();
    tinge_count_max(&tinge_counts.total.safepoint_reach_max_ns, tinge_now_ns() - start_ns);
    return error;
}

static int stop_patiently(tinge_thread_lister *list, uintptr_t own_frame)
{
    for (uint64_t patience_ns = FIRST_BUSY_PATIENCE_NS; patience_ns < PATIENCE_NS;
         patience_ns *= 2) {
        int error = try_to_stop(list, own_frame, patience_ns);

        if (error != EDEADLK)
            return error;
        tinge_sleep_ns(patience_ns / 4);
    }
    return ETIMEDOUT;
}

int tinge_suspend_all(uintptr_t own_frame)
{
    return stop_patiently(tinge_tasks_each, own_frame);
}

int tinge_suspend_listed(tinge_thread_lister *list)
{
    return stop_patiently(list, 0);
}

void tinge_resume_all(void)
{
    atomic_store(&stop.released, stop.number);
    tinge_futex_wake_all(&stop.released);
    tinge_lock_release(&stop.lock);
}

void tinge_suspend_each(tinge_stopped_fn *visit, void *context)
{
    for (size_t i = 0; i < stop.taken_count; i++) {
        slot *each = &stop.slots[stop.taken[i]];
        if (atomic_load(&each->state) == state_of(stop.number, STOPPED))
            visit(each->thread, context);
    }
}

const tinge_stopped_thread *tinge_suspend_find(pid_t id)
{
    slot *found = find_slot(id, stop.number);

    return found && atomic_load(&found->state) == state_of(stop.number, STOPPED) ? found->thread
                                                                                 : NULL;
}

tinge_stopped_thread *tinge_suspend_detain(pid_t id)
{
    tinge_stopped_thread *thread =
        tinge_suspend_find(id) ? find_slot(id, stop.number)->thread : NULL;

    if (thread)
        atomic_store(&thread->is_detained, true);
    return thread;
}

/* The word may be gone by the wake, which is then a spurious one at worst. */
void tinge_suspend_release(tinge_stopped_thread *detained)
{
    atomic_store(&detained->is_detained, false);
    tinge_futex_wake_all(&detained->is_detained);
}

void tinge_suspend_exempt(uintptr_t frame)
{
    static TINGE_THREAD_LOCAL bool is_listed;

    if (is_listed)
        return;
    is_listed = true;

    size_t index = atomic_fetch_add(&exempt.count, 1);
    TINGE_CHECK(index < MAX_EXEMPT, "the collector has more than %d threads", MAX_EXEMPT);
    atomic_store(&exempt.threads[index].frame, frame);
    atomic_store(&exempt.threads[index].id, tinge_thread_id());
}

void tinge_suspend_each_exempt(void (*visit)(uintptr_t frame, void *context), void *context)
{
    for (size_t i = 0; i < atomic_load(&exempt.count); i++)
        if (atomic_load(&exempt.threads[i].id))
            visit(atomic_load(&exempt.threads[i].frame), context);
}

void tinge_suspend_before_fork(void)
{
    tinge_lock_acquire(&stop.lock);
}

void tinge_suspend_after_fork(bool in_child)
{
    if (in_child) {
        for (size_t i = 0; i < atomic_load(&exempt.count); i++)
            atomic_store(&exempt.threads[i].id, 0);
        atomic_store(&exempt.count, 0);
        if (hosts.count) {
            hosts.count = 0;
            tinge_tasks_each(note_host, NULL);
        }
    }
    tinge_lock_release(&stop.lock);
}
