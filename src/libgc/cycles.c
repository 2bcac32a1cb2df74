/* cycles.c: cycles are numbered, and one is under way while more have begun than finished. Every
 * atomic here is sequentially consistent, and none is on a fast path. */
#include "libgc/cycles.h"

#include "base/clock.h"
#include "collect/mark_space.h"
#include "heap/page_alloc.h"
#include "libgc/allocate.h"
#include "libgc/finalizers.h"
#include "libgc/lock.h"
#include "libgc/messages.h"
#include "libgc/objects.h"
#include "libgc/pacing.h"
#include "libgc/pause.h"
#include "libgc/statistics.h"
#include "libgc/threads.h"
#include "libgc/tunables.h"
#include "os/settings.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"
#include "telemetry/output.h"
#include "threads/workers.h"
#include "unaided/runner.h"
#include "unaided/startup.h"

#include <errno.h>
#include <string.h>

#define STEP_BYTES (128 * TINGE_KIB)

/* No more than this, with the roots, is marked in one short pause. */
#define SMALL_HEAP_BYTES (8 * TINGE_MIB)

#define UNCOMMIT_AFTER_NS (2 * TINGE_SECOND)
#define A_LITTLE_NS TINGE_MS

/* The time that a program may spend waiting for forced cycles, beyond half of its life. */
#define FORCED_WAIT_ALLOWANCE_NS (2 * TINGE_SECOND)

/* The first forced cycles are waited for however slow the machine is. */
#define SURE_CYCLES 32

/* A thread that is waiting for a disk takes no signal, which is not worth a warning. */
#define QUIET_TIMEOUTS 2
#define MOST_TRIES_TO_STOP 10

/* As much as a cycle leaves written on the stack of a thread that runs it. */
#define SCRUBBED_STACK_BYTES (12 * TINGE_KIB)

typedef enum wait_reason { FOR_PACE, FOR_ROOM, BY_REQUEST } wait_reason;

static struct {
    _Atomic uint64_t begun; /* it changes under the lock */
    _Atomic uint64_t finished;
    tinge_collection current;
    bool has_runner;
    _Atomic size_t soft_limit_bytes; /* 0 until the cgroup has been read */

    /* Of the last cycle. */
    _Atomic size_t live_bytes, root_bytes;
    _Atomic int error;
    _Atomic int warned_error;
    _Atomic unsigned failures_in_a_row;
    _Atomic bool is_closed; /* its marks are final */

    _Atomic uint64_t first_forced_ns, forced_wait_ns, forced_at_bytes;
} cycles;

static bool is_under_way(void)
{
    return atomic_load(&cycles.begun) != atomic_load(&cycles.finished);
}

static bool may_collect(void)
{
    return !TINGE_GC_GET(GC_dont_gc) && !tinge_gc_is_locked() && tinge_gc_self &&
           !tinge_gc_self->blocked_frame;
}

static size_t trigger_bytes(void)
{
    return tinge_gc_trigger_bytes(atomic_load(&cycles.live_bytes), atomic_load(&cycles.root_bytes),
                                  atomic_load(&cycles.soft_limit_bytes));
}

static void prepare(bool inspection)
{
    (void)inspection;
}

static void closed(const tinge_collection *cycle)
{
    tinge_gc_pause_close(cycle);
    atomic_store(&cycles.is_closed, true);
}

static unsigned marked(bool inspection)
{
    (void)inspection;
    return TINGE_BLOCK_IN_USE;
}

static void ended(const tinge_collection *cycle)
{
    size_t reclaimed = tinge_min(cycle->swept.reclaimed_bytes, cycle->used_bytes);

    atomic_store(&cycles.live_bytes, cycle->used_bytes - reclaimed);
    atomic_store(&cycles.root_bytes, cycle->root_bytes);
    atomic_store(&cycles.error, cycle->error);
    atomic_store(&cycles.failures_in_a_row,
                 cycle->error ? atomic_load(&cycles.failures_in_a_row) + 1 : 0);
    tinge_gc_statistics_note_sweep(reclaimed, cycle->duration_ns);
    tinge_pages_uncommit(trigger_bytes(), UNCOMMIT_AFTER_NS);
    atomic_fetch_add(&cycles.finished, 1);
    tinge_event_signal(&tinge_gc_news);
}

static const tinge_collection_hooks hooks = {
    .program = &tinge_gc_program,
    .prepare = prepare,
    .closed = closed,
    .marked = marked,
    .ended = ended,
};

static void heed_the_cgroup(void)
{
    atomic_store(&cycles.soft_limit_bytes, tinge_startup_heed_cgroup());
}

static __attribute__((noinline)) void scrub_stack(void)
{
    char stale[SCRUBBED_STACK_BYTES];

    explicit_bzero(stale, sizeof stale);
}

/* Forced cycles are for testing, and take the way that has the most to test. */
static void launch(uintptr_t frame)
{
    bool is_small = !tinge_config.collect_every_bytes &&
                    tinge_fixed_used_bytes() + atomic_load(&cycles.root_bytes) <= SMALL_HEAP_BYTES;

    cycles.current = (tinge_collection){ .hooks = &hooks };
    if (!is_small && !cycles.has_runner) {
        cycles.has_runner = true;
        tinge_runner_start(heed_the_cgroup);
    }
    if (is_small || !tinge_runner_begin(&cycles.current)) {
        tinge_gc_pause_volunteer(frame);
        tinge_runner_run_here(&cycles.current);
        scrub_stack();
    }
}

/* Begins the cycle of that number if it is the next, and the last has finished. */
static void begin(uint64_t number, uintptr_t frame)
{
    tinge_gc_lock();
    if (!TINGE_GC_GET(GC_dont_gc) && !is_under_way() && atomic_load(&cycles.begun) + 1 == number) {
        tinge_gc_announce(TINGE_GC_CYCLE_BEGINS);
        tinge_gc_announce(TINGE_GC_MARK_BEGINS);
        atomic_store(&cycles.is_closed, false);
        atomic_store(&cycles.begun, number);
        launch(frame);
    }
    tinge_gc_unlock();
}

static void host(uintptr_t frame)
{
    tinge_gc_lock();
    if (!TINGE_GC_GET(GC_dont_gc)) {
        tinge_gc_pause_volunteer(frame);
        tinge_gc_pause_host();
    }
    tinge_gc_unlock();
}

/* With the lock, no pause needs the pool's, and no cycle that runs on a thread of the program's is
 * joined by workers whose descriptors are not that thread's. */
static void call_in_all_workers(void)
{
    tinge_gc_lock();
    tinge_workers_widen(tinge_config.workers);
    tinge_gc_unlock();
}

static void sleep_on_news(uint32_t seen, uint64_t most_ns, wait_reason reason)
{
    uint64_t start_ns = tinge_now_ns();

    tinge_collection_hurry(1);
    call_in_all_workers();
    tinge_event_wait(&tinge_gc_news, seen, most_ns);
    tinge_collection_hurry(-1);
    if (reason != BY_REQUEST)
        tinge_count_delay(reason == FOR_ROOM ? TINGE_DELAY_STALL : TINGE_DELAY_PACE, start_ns,
                          tinge_now_ns());
}

/* Sees the cycle of that number through, beginning it if need be. False if the time ran out, or
 * collection was disabled. A program may do that without a call, so no sleep is for ever. */
static bool see_through(uint64_t number, uint64_t most_ns, wait_reason reason, uintptr_t frame)
{
    uint64_t start_ns = tinge_now_ns();

    for (;;) {
        uint32_t seen = tinge_event_read(&tinge_gc_news);
        uint64_t waited_ns = tinge_now_ns() - start_ns;

        if (atomic_load(&cycles.finished) >= number)
            return true;
        if (TINGE_GC_GET(GC_dont_gc) || waited_ns >= most_ns)
            return false;
        if (!is_under_way())
            begin(number, frame);
        else if (tinge_gc_pause_is_wanted())
            host(frame);
        else
            sleep_on_news(seen, tinge_min(most_ns - waited_ns, TINGE_SECOND), reason);
    }
}

static void warn_of_failure(void)
{
    int error = atomic_load(&cycles.error);

    if (!error ||
        (error == ETIMEDOUT && atomic_load(&cycles.failures_in_a_row) <= QUIET_TIMEOUTS) ||
        atomic_exchange(&cycles.warned_error, error) == error)
        return;
    tinge_warn("a cycle was given up, and nothing reclaimed: %s",
               error == ETIMEDOUT ? "a thread did not stop within a second"
               : error == EFAULT  ? "a thread is on a stack that cannot be found"
                                  : tinge_error_text(error));
}

typedef bool errand_fn(uintptr_t frame, size_t bytes);

/* The frames below this one hold nothing of the program's but stale words, and are left out. */
static __attribute__((noinline)) bool as_host(errand_fn *errand, size_t bytes)
{
    tinge_registers registers;
    bool result = errand(tinge_registers_capture(&registers), bytes);

    tinge_keep_reachable(&registers);
    return result;
}

/* Waiting for the last cycle gives a short run one for each interval. A long run cannot afford
 * that, and gets them back to back. */
static void force_what_is_due(uintptr_t frame)
{
    uint64_t allocated = tinge_gc_statistics_allocated_bytes();
    uint64_t start_ns = tinge_now_ns();
    uint64_t first_ns = 0;

    if (allocated < atomic_load(&cycles.forced_at_bytes) + tinge_config.collect_every_bytes)
        return;
    if (atomic_compare_exchange_strong(&cycles.first_forced_ns, &first_ns, start_ns))
        first_ns = start_ns;

    uint64_t number = atomic_load(&cycles.begun);
    uint64_t allowed_ns = FORCED_WAIT_ALLOWANCE_NS + (tinge_max(start_ns, first_ns) - first_ns) / 2;
    uint64_t spent_ns = tinge_min(atomic_load(&cycles.forced_wait_ns), allowed_ns);
    uint64_t most_ns = number <= SURE_CYCLES ? TINGE_FOREVER : allowed_ns - spent_ns;
    if (see_through(number, most_ns, FOR_PACE, frame)) {
        atomic_store(&cycles.forced_at_bytes, allocated);
        begin(number + 1, frame);
    }
    atomic_fetch_add(&cycles.forced_wait_ns, tinge_now_ns() - start_ns);
}

static bool help_to_sweep(void)
{
    tinge_busy_begin();
    bool swept = tinge_sweep_step();
    tinge_busy_end();
    return swept;
}

static __attribute__((noinline)) bool keep_up(uintptr_t frame, size_t upcoming_bytes)
{
    if (tinge_config.collect_every_bytes)
        force_what_is_due(frame);

    /* Read first, so that a cycle that ends meanwhile is not followed by another. */
    uint64_t number = atomic_load(&cycles.finished) + 1;
    size_t trigger = trigger_bytes();
    size_t used = tinge_fixed_used_bytes();

    if (used + upcoming_bytes < trigger || TINGE_GC_GET(tinge_gc_tuning.only_on_request))
        return false;
    if (!is_under_way()) {
        begin(number, frame);
    } else if (!help_to_sweep()) {
        uint64_t wait_ns = tinge_gc_pace_ns(used + upcoming_bytes, trigger);

        if (wait_ns)
            see_through(number, wait_ns, wait_ns == TINGE_FOREVER ? FOR_ROOM : FOR_PACE, frame);
    }
    return true;
}

size_t tinge_gc_cycles_step_bytes(void)
{
    size_t every = tinge_config.collect_every_bytes;
    return every ? tinge_min(every / 4, STEP_BYTES) : STEP_BYTES;
}

void tinge_gc_cycles_keep_up(size_t upcoming_bytes)
{
    if (!may_collect())
        return;
    tinge_runner_note_allocation();
    as_host(keep_up, upcoming_bytes);
    warn_of_failure();
    tinge_gc_statistics_tell_size();
}

static __attribute__((noinline)) bool attend(uintptr_t frame, size_t unused)
{
    (void)unused;
    host(frame);
    return true;
}

void tinge_gc_cycles_attend(void)
{
    if (may_collect())
        as_host(attend, 0);
}

/* One that is under way has marked what has died since, so the next is waited for. */
static __attribute__((noinline)) bool collect(uintptr_t frame, size_t reason)
{
    bool finished;
    unsigned tries = 0;

    do
        finished =
            see_through(atomic_load(&cycles.begun) + 1, TINGE_FOREVER, (wait_reason)reason, frame);
    while (finished && atomic_load(&cycles.error) == ETIMEDOUT && ++tries < MOST_TRIES_TO_STOP);

    warn_of_failure();
    return finished && !atomic_load(&cycles.error);
}

static void trim(void)
{
    tinge_busy_begin();
    tinge_fixed_trim();
    tinge_busy_end();
}

bool tinge_gc_cycles_make_room(void)
{
    bool collected = may_collect() && as_host(collect, FOR_ROOM);

    trim();
    return collected;
}

static void give_memory_back(void)
{
    trim();
    tinge_gc_lock();
    if (!is_under_way())
        tinge_mark_space_trim();
    tinge_pages_uncommit(0, 0);
    tinge_gc_unlock();
}

static bool should_stop(tinge_gc_stop_fn *asks_to_stop)
{
    tinge_gc_lock();
    bool stops = asks_to_stop() != 0;
    tinge_gc_unlock();
    return stops;
}

/* The program is asked once, before the cycle: a cycle that has begun holds it up little. */
static bool collect_on_request(tinge_gc_stop_fn *asks_to_stop, bool unmaps)
{
    tinge_gc_thread_ensure();
    tinge_gc_settle();
    if (!may_collect() || (asks_to_stop && should_stop(asks_to_stop)))
        return false;

    int saved_errno = errno;
    bool collected = as_host(collect, BY_REQUEST);
    if (unmaps || TINGE_GC_GET(tinge_gc_tuning.always_unmaps))
        give_memory_back();
    if (tinge_gc_finalizers_are_ready())
        tinge_gc_finalizers_attend();
    errno = saved_errno;
    return collected;
}

TINGE_GC_EXPORT void GC_gcollect(void)
{
    collect_on_request(TINGE_GC_GET(tinge_gc_tuning.should_stop), false);
}

TINGE_GC_EXPORT void GC_gcollect_and_unmap(void)
{
    collect_on_request(NULL, true);
}

TINGE_GC_EXPORT int GC_try_to_collect(tinge_gc_stop_fn *asks_to_stop)
{
    return collect_on_request(asks_to_stop, false);
}

static __attribute__((noinline)) bool help_a_little(uintptr_t frame, size_t unused)
{
    keep_up(frame, unused);
    return !see_through(atomic_load(&cycles.begun), A_LITTLE_NS, BY_REQUEST, frame);
}

TINGE_GC_EXPORT int GC_collect_a_little(void)
{
    tinge_gc_thread_ensure();

    bool has_more = may_collect() && as_host(help_a_little, 0);
    if (tinge_gc_finalizers_are_ready())
        tinge_gc_finalizers_attend();
    return has_more;
}

static __attribute__((noinline)) bool begin_next(uintptr_t frame, size_t unused)
{
    (void)unused;
    begin(atomic_load(&cycles.begun) + 1, frame);
    return true;
}

TINGE_GC_EXPORT void GC_start_incremental_collection(void)
{
    tinge_gc_thread_ensure();
    if (TINGE_GC_GET(tinge_gc_tuning.is_incremental) && may_collect())
        as_host(begin_next, 0);
}

/* A cycle that is under way goes on marking, but nobody hosts the pause that would end it. */
TINGE_GC_EXPORT void GC_disable(void)
{
    tinge_gc_lock();
    TINGE_GC_SET(GC_dont_gc, GC_dont_gc + 1);
    tinge_gc_unlock();
    tinge_event_signal(&tinge_gc_news);
}

TINGE_GC_EXPORT void GC_enable(void)
{
    tinge_gc_lock();
    bool is_matched = GC_dont_gc > 0;
    if (is_matched)
        TINGE_GC_SET(GC_dont_gc, GC_dont_gc - 1);
    tinge_gc_unlock();
    if (!is_matched)
        tinge_gc_warn("tinge: GC_enable was ignored: collection is not disabled\n", 0);
}

TINGE_GC_EXPORT int GC_is_disabled(void)
{
    return TINGE_GC_GET(GC_dont_gc) != 0;
}

/* Until marking has ended, an object that it has not reached may be as alive as any. */
TINGE_GC_EXPORT int GC_is_marked(const void *start)
{
    tinge_fixed_block block;

    return tinge_gc_find(start, &block) &&
           (tinge_block_is_marked(block) || !(tinge_gc_scanner || atomic_load(&cycles.is_closed)));
}

TINGE_GC_EXPORT void *GC_clear_stack(void *result)
{
    scrub_stack();
    return result;
}

/* The cycle that was under way is abandoned. The next clears the marks afresh. */
void tinge_gc_cycles_after_fork(void)
{
    atomic_store(&cycles.finished, atomic_load(&cycles.begun));
    cycles.has_runner = false;
    tinge_gc_pause_after_fork();
    tinge_runner_after_fork();
    tinge_collection_after_fork();
}
