#include "linked/api/fork_stop.h"

#include "base/clock.h"
#include "base/owner.h"
#include "base/sys.h"
#include "linked/control/help.h"
#include "linked/threads/safepoint.h"
#include "os/memory.h"
#include "os/tasks.h"
#include "os/thread.h"

#include <sys/single_threaded.h>

/* Letting go for a handler that did not need it may leave a running thread waiting for its lock. So
 * the watcher is slow to do that, except for a handler that has needed it before. */
#define PATIENCE_NS (100 * TINGE_MS)
#define KNOWN_PATIENCE_NS (200 * TINGE_US)

/* Letting go of heaps that are locked costs the child them all. */
#define LOCKED_PATIENCE_NS TINGE_SECOND

/* A thread that is held up in one heap may be what another is waiting for. So a stop of several
 * that has not succeeded in this long is given up, and tried again with twice the patience. */
#define FIRST_TRY_NS (10 * TINGE_MS)
#define BETWEEN_TRIES_NS TINGE_MS

/* Guarded by the lock below. */
TINGE_OF_HEAP static struct {
    enum { FREE, HALTED, SUSPENDED, ASKED } hold;
    tinge_heap *next;
} part_;
#define part TINGE_IN_HEAP(part_)

/* The atomics are sequentially consistent. */
TINGE_OF_PROCESS static struct {
    tinge_lock turn; /* held by the forking thread; guards the next three */
    bool has_watcher;
    pthread_t watcher;
    bool (*wants)(void);

    tinge_lock lock; /* guards the next five */
    bool stopped;
    tinge_heap *heaps; /* each held, and not FREE */
    uint64_t serial;
    unsigned handlers;    /* begun in this fork */
    void (*unlock)(void); /* NULL unless the heaps are locked */

    _Atomic bool is_given_up; /* set before anything is unlocked, so a child sees that first */
    _Atomic bool is_dismissed;
    _Atomic pid_t forker;
    _Atomic uint64_t due_ns;         /* when patience with the handler runs out, or 0 */
    _Atomic uint64_t needy_handlers; /* a bit for each, by its place in the order */
    tinge_event changed;
} stop;

static uint64_t handler_bit(void)
{
    return stop.handlers < 64 ? UINT64_C(1) << stop.handlers : 0;
}

static tinge_heap *turned_to(tinge_heap *heap)
{
    if (heap)
        tinge_turn_to(heap, NULL);
    return heap;
}

/* The rest, down to let_go(), are called with the lock. */

static size_t for_each_wanted(void (*act)(uint64_t patience_ns), uint64_t patience_ns)
{
    size_t count = 0;

    for (tinge_heap *heap = NULL; (heap = turned_to(tinge_heaps_next(heap)));) {
        if (!stop.wants())
            continue;
        count++;
        if (act)
            act(patience_ns);
    }
    return count;
}

static void halt(uint64_t unused)
{
    (void)unused;
    tinge_lock_acquire(&tinge_process_lock);
    tinge_heap_hold(&tinge_this);
    tinge_lock_release(&tinge_process_lock);
    tinge_driver_halt();
    part.hold = HALTED;
    part.next = stop.heaps;
    stop.heaps = &tinge_this;
}

static void release_heaps(void (*meanwhile)(void))
{
    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next))
        if (part.hold == ASKED && !heap->why_lost)
            tinge_world_resume();
    if (meanwhile)
        meanwhile();
    for (tinge_heap *heap; (heap = turned_to(stop.heaps)); tinge_heap_let_go(heap)) {
        stop.heaps = part.next;
        if (!heap->why_lost)
            (part.hold == HALTED ? tinge_driver_go_on : tinge_cycles_resume)();
        part.hold = FREE;
    }
}

static bool try_to_stop(uint64_t patience_ns)
{
    if (for_each_wanted(NULL, 0) > 1)
        for_each_wanted(tinge_cycles_wind_down, patience_ns);

    bool is_alone = for_each_wanted(halt, 0) == 1;
    uint64_t deadline_ns = is_alone ? TINGE_FOREVER : tinge_now_ns() + patience_ns;

    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next)) {
        if (!tinge_cycles_finish_suspending(deadline_ns))
            return false;
        part.hold = SUSPENDED;
    }
    stop.serial++;
    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next)) {
        tinge_world_ask_to_stop(stop.serial);
        part.hold = ASKED;
    }
    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next))
        if (!tinge_world_await_stop(deadline_ns))
            return false;
    return true;
}

static void stop_program(void)
{
    stop.due_ns = 0;
    for (uint64_t patience_ns = FIRST_TRY_NS; !stop.stopped && !try_to_stop(patience_ns);
         patience_ns *= 2) {
        release_heaps(NULL);
        tinge_sleep_ns(BETWEEN_TRIES_NS);
    }
    stop.stopped = true;
}

static void let_go(void (*meanwhile)(void))
{
    if (stop.unlock)
        tinge_fork_stop_each(stop.unlock);
    stop.unlock = NULL;
    stop.due_ns = 0;
    release_heaps(meanwhile);
    stop.stopped = false;
}

/* Returns how long to wait before looking again. */
static uint64_t look_at_forker(void)
{
    uint64_t due_ns = stop.due_ns, now_ns = tinge_now_ns();

    if (!due_ns)
        return TINGE_FOREVER;
    if (now_ns < due_ns)
        return due_ns - now_ns;
    if (tinge_task_is_busy(stop.forker))
        return tinge_min(now_ns - due_ns + KNOWN_PATIENCE_NS, PATIENCE_NS);

    tinge_lock_acquire(&stop.lock);
    if (stop.due_ns == due_ns) {
        if (stop.unlock)
            stop.is_given_up = true;
        else
            stop.needy_handlers |= handler_bit();
        let_go(NULL);
    }
    tinge_lock_release(&stop.lock);
    return TINGE_FOREVER;
}

static void watch(void *unused)
{
    (void)unused;
    for (;;) {
        uint32_t seen = tinge_event_read(&stop.changed);

        if (stop.is_dismissed)
            return;
        tinge_event_wait(&stop.changed, seen, look_at_forker());
    }
}

void tinge_fork_stop_begin(bool (*wants)(void))
{
    tinge_lock_acquire(&stop.turn);
    stop.wants = wants;
    if (!stop.has_watcher && !__libc_single_threaded)
        stop.has_watcher = tinge_thread_spawn_joinable(&stop.watcher, "tinge-fork", watch, NULL);
    stop.forker = tinge_thread_id();
}

void tinge_fork_stop_for_handler(void)
{
    tinge_lock_acquire(&stop.lock);
    stop_program();
    stop.handlers++;
    stop.due_ns =
        tinge_now_ns() + (stop.needy_handlers & handler_bit() ? KNOWN_PATIENCE_NS : PATIENCE_NS);
    tinge_lock_release(&stop.lock);
    tinge_event_signal(&stop.changed);
}

void tinge_fork_stop_lock(void (*lock)(void), void (*unlock)(void), bool unseen_may_follow)
{
    tinge_lock_acquire(&stop.lock);
    stop_program();
    tinge_fork_stop_each(lock);
    stop.unlock = unlock;
    stop.due_ns = unseen_may_follow ? tinge_now_ns() + LOCKED_PATIENCE_NS : 0;
    tinge_lock_release(&stop.lock);
    tinge_event_signal(&stop.changed);
}

bool tinge_fork_stop_was_given_up(void)
{
    return stop.is_given_up;
}

void tinge_fork_stop_interrupt(void (*meanwhile)(void))
{
    tinge_lock_acquire(&stop.lock);
    let_go(meanwhile);
    tinge_lock_release(&stop.lock);
}

void tinge_fork_stop_end(void)
{
    tinge_lock_acquire(&stop.lock);
    let_go(NULL);
    stop.is_given_up = false;
    stop.handlers = 0;
    tinge_lock_release(&stop.lock);
    tinge_lock_release(&stop.turn);
}

void tinge_fork_stop_each(void (*act)(void))
{
    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next))
        if (!heap->why_lost)
            act();
}

bool tinge_fork_stop_has_heap(void)
{
    return stop.heaps && part.hold == ASKED;
}

void tinge_fork_stop_after_fork(bool its_own)
{
    stop.has_watcher = false;
    stop.is_dismissed = false;
    stop.changed = (tinge_event){ 0 };
    stop.lock = (tinge_lock){ 0 };
    stop.unlock = NULL;
    stop.is_given_up = false;
    if (!its_own) {
        stop.turn = (tinge_lock){ 0 };
        stop.heaps = NULL;
        stop.stopped = false;
        stop.due_ns = stop.handlers = 0;
    }
    for (tinge_heap *heap = turned_to(stop.heaps); heap; heap = turned_to(part.next))
        tinge_heap_hold(heap);
}

/* A fork that has the turn calls this again as it ends. */
void tinge_fork_stop_dismiss_idle_watcher(void)
{
    if (tinge_heaps_exist() || !tinge_lock_try(&stop.turn))
        return;
    if (stop.has_watcher) {
        stop.is_dismissed = true;
        tinge_event_signal(&stop.changed);
        tinge_thread_join(stop.watcher);
        stop.has_watcher = false;
        stop.is_dismissed = false;
    }
    tinge_lock_release(&stop.turn);
}

void tinge_fork_stop_forget_handlers(void)
{
    stop.needy_handlers = 0;
}
