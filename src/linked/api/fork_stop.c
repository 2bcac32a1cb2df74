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

/* The atomics are sequentially consistent. */
TINGE_OF_PROCESS static struct {
    tinge_lock turn; /* held by the forking thread; guards `has_watcher` */
    bool has_watcher;

    tinge_lock lock; /* guards the next two, and is held through the fork itself */
    bool stopped;
    unsigned handlers; /* begun in this fork */

    _Atomic pid_t forker;
    _Atomic uint64_t due_ns;         /* when patience with the handler runs out, or 0 */
    _Atomic uint64_t needy_handlers; /* a bit for each, by its place in the order */
    tinge_event changed;
} stop;

static uint64_t handler_bit(void)
{
    return stop.handlers < 64 ? UINT64_C(1) << stop.handlers : 0;
}

/* With the lock, as is the next. */
static void stop_program(void)
{
    stop.due_ns = 0;
    if (stop.stopped)
        return;
    tinge_cycles_suspend();
    tinge_world_stop();
    stop.stopped = true;
}

static void let_go(void (*meanwhile)(void))
{
    stop.due_ns = 0;
    if (stop.stopped)
        tinge_world_resume();
    if (meanwhile)
        meanwhile();
    if (stop.stopped)
        tinge_cycles_resume();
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

        tinge_event_wait(&stop.changed, seen, look_at_forker());
    }
}

void tinge_fork_stop_begin(void)
{
    tinge_lock_acquire(&stop.turn);
    if (!stop.has_watcher && !__libc_single_threaded)
        stop.has_watcher = tinge_thread_spawn("tinge-fork", watch, NULL);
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

void tinge_fork_stop_for_good(void)
{
    tinge_lock_acquire(&stop.lock);
    stop_program();
}

void tinge_fork_stop_interrupt(void (*meanwhile)(void))
{
    tinge_lock_acquire(&stop.lock);
    let_go(meanwhile);
    tinge_lock_release(&stop.lock);
}

void tinge_fork_stop_end(void)
{
    let_go(NULL);
    stop.handlers = 0;
    tinge_lock_release(&stop.lock);
    tinge_lock_release(&stop.turn);
}

void tinge_fork_stop_forget_watcher(void)
{
    stop.has_watcher = false;
    stop.changed = (tinge_event){ 0 };
}

void tinge_fork_stop_forget_handlers(void)
{
    stop.needy_handlers = 0;
}
