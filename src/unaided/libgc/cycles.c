#include "unaided/libgc/cycles.h"

#include "base/clock.h"
#include "memory/granules.h"
#include "settings/settings.h"
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/finalizers.h"
#include "unaided/libgc/guards.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/marks.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/pause.h"
#include "unaided/libgc/statistics.h"
#include "unaided/libgc/threads.h"
#include "unaided/libgc/tunables.h"
#include "unaided/own_stack.h"
#include "unaided/runner.h"
#include "work/mark_space.h"

#include <errno.h>

/* No more than this, with the roots, is marked in one short pause. */
#define SMALL_HEAP_BYTES (8 * TINGE_MIB)

#define MOST_IDLE_BYTES (4 * TINGE_MIB)
#define LEAST_GROWTH_BYTES (4 * TINGE_MIB)
#define A_LITTLE_NS TINGE_MS

/* What a cycle may need of its host's stack, with the callbacks. */
#define AMPLE_STACK_BYTES (64 * TINGE_KIB)

/* While the thread is in as_host(): its registers and live frames are above this. */
static TINGE_THREAD_LOCAL uintptr_t host_frame;

static bool is_forbidden(void)
{
    return TINGE_GC_GET(GC_dont_gc) != 0;
}

static bool may_collect(void)
{
    return !is_forbidden() && !tinge_gc_is_locked() && tinge_gc_self &&
           !tinge_gc_self->blocked_frame;
}

size_t tinge_gc_limit_bytes(void)
{
    size_t limit_bytes = TINGE_GC_GET(tinge_gc_tuning.limit_bytes);

    return tinge_min(limit_bytes ? limit_bytes : SIZE_MAX, tinge_config.max_heap_bytes);
}

/* The divisor sets how far the heap may grow past the live data. A cycle begins early enough to
 * leave a fifth of that for what is allocated while it runs, and a little for idle blocks. */
static tinge_heap_wish wish(tinge_last_cycle last)
{
    size_t allowed_bytes =
        (2 * last.live_bytes + last.root_bytes) / tinge_max(TINGE_GC_GET(GC_free_space_divisor), 1);
    size_t growth_bytes = allowed_bytes / 5 * 4 - tinge_min(allowed_bytes / 20, MOST_IDLE_BYTES);
    size_t least_bytes = tinge_max(TINGE_GC_GET(tinge_gc_tuning.least_bytes), last.live_bytes);

    growth_bytes = tinge_max(growth_bytes, TINGE_GC_GET(tinge_gc_tuning.least_growth_bytes));
    growth_bytes =
        tinge_max(growth_bytes, tinge_max(least_bytes - last.live_bytes, LEAST_GROWTH_BYTES));
    return (tinge_heap_wish){
        TINGE_GC_GET(tinge_gc_tuning.only_on_request) ? SIZE_MAX : growth_bytes,
        tinge_gc_limit_bytes(),
    };
}

static void prepare(bool inspection)
{
    (void)inspection;
    tinge_gc_allow_leaving();
}

static unsigned marked(bool inspection)
{
    (void)inspection;
    tinge_gc_pause_await_sweep();
    return TINGE_BLOCK_IN_USE;
}

static void finished(const tinge_collection *cycle)
{
    tinge_gc_statistics_note_sweep(tinge_scheduler_last().reclaimed_bytes, cycle->duration_ns);
    tinge_granules_uncommit(tinge_scheduler_trigger_bytes(), TINGE_UNCOMMIT_AFTER_NS);
}

/* Forced cycles are for testing, and take the way that has the most to test. */
static bool is_heap_small(void)
{
    return !tinge_config.collect_every_bytes &&
           tinge_blocks_used_bytes() + tinge_scheduler_last().root_bytes <= SMALL_HEAP_BYTES;
}

typedef struct hosted_job {
    void (*run)(void *job);
    uint64_t number; /* of the cycle to begin */
    bool owes_a_sweep;
} hosted_job;

static void run_with_both_locks(void *job)
{
    tinge_gc_call_with_both_locks(((const hosted_job *)job)->run, job);
}

static void sweep_here(void *unused)
{
    (void)unused;
    tinge_scheduler_sweep_here();
}

/* A root callback stays on the program's stack, where it may take its own frame for the top. The
 * dead are shown there too, with the program's own signal mask and without the loader's list. */
static void host(hosted_job job)
{
    bool is_cramped = tinge_room_below((uintptr_t)&job) < AMPLE_STACK_BYTES;
    bool moves = is_cramped && TINGE_GC_GET(GC_push_other_roots) == tinge_gc_push_no_roots;

    if (moves)
        tinge_on_spare_stack(run_with_both_locks, &job);
    else
        run_with_both_locks(&job);
    tinge_gc_pause_show_the_dead();
    if (job.owes_a_sweep && is_cramped)
        tinge_on_spare_stack(sweep_here, NULL);
    else if (job.owes_a_sweep)
        sweep_here(NULL);
    tinge_gc_unlock();
    if (!moves)
        tinge_own_stack_scrub();
}

/* With the lock. */
static bool claim(uint64_t number)
{
    if (is_forbidden() || !tinge_scheduler_claim(number))
        return false;
    tinge_gc_announce(TINGE_GC_CYCLE_BEGINS);
    tinge_gc_announce(TINGE_GC_MARK_BEGINS);
    tinge_gc_marks_enter(TINGE_GC_MARKS_OPEN);
    return true;
}

static void mark_here(void *context)
{
    hosted_job *job = context;

    job->owes_a_sweep = claim(job->number);
    if (job->owes_a_sweep) {
        tinge_gc_pause_volunteer(host_frame);
        tinge_scheduler_mark_here();
    }
}

/* Threads are started without the lock, since that may wait for the loader (GC-UNTANGLED). */
static void begin(uint64_t number)
{
    if (is_forbidden())
        return;
    switch (is_heap_small() ? TINGE_KEEPER_ABSENT : tinge_scheduler_muster()) {
    case TINGE_KEEPER_ABSENT:
        host((hosted_job){ .run = mark_here, .number = number });
        break;
    case TINGE_KEEPER_COMING:
        tinge_sleep_ns(20 * TINGE_US);
        break;
    case TINGE_KEEPER_PRESENT:
        tinge_gc_lock();
        if (claim(number))
            tinge_scheduler_launch(false);
        tinge_gc_unlock();
    }
}

static void host_if_wanted(void *unused)
{
    (void)unused;
    if (!is_forbidden()) {
        tinge_gc_pause_volunteer(host_frame);
        tinge_gc_pause_host();
    }
}

static bool attend(void)
{
    if (!tinge_gc_pause_is_wanted())
        return false;
    host((hosted_job){ .run = host_if_wanted });
    return true;
}

void tinge_gc_cycles_start(void)
{
    static const tinge_scheduler_client client = {
        .hooks = { .program = &tinge_gc_program,
                   .prepare = prepare,
                   .closed = tinge_gc_pause_close,
                   .marked = marked,
                   .sweeping = tinge_gc_guards_remove_from_dead,
                   .allows_plain_marks = true },
        .wish = wish,
        .begin = begin,
        .is_frugal = true,
        .is_forbidden = is_forbidden,
        .attend = attend,
        .finished = finished,
    };

    tinge_conservative_wary_from_bytes = tinge_kernel_page_bytes();
    tinge_scheduler_start(&client);
}

typedef bool errand_fn(void *argument);

/* The frames below this one hold nothing of the program's but stale words, and are left out. */
static __attribute__((noinline)) bool as_host(errand_fn *errand, void *argument)
{
    tinge_registers registers;

    if (!may_collect())
        return false;
    host_frame = tinge_registers_capture(&registers);

    /* A callback that was cancelled would take the lock with it. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool result = errand(argument);
    pthread_setcancelstate(cancel_state, NULL);
    tinge_keep_reachable(&registers);
    return result;
}

static __attribute__((noinline)) bool keep_up(void *upcoming_bytes)
{
    tinge_scheduler_keep_up(tinge_gc_statistics_allocated_bytes(), 0, *(size_t *)upcoming_bytes);
    return true;
}

void tinge_gc_cycles_keep_up(size_t upcoming_bytes)
{
    if (as_host(keep_up, &upcoming_bytes))
        tinge_gc_statistics_tell_size();
}

static __attribute__((noinline)) bool host_a_pause(void *unused)
{
    (void)unused;
    return attend();
}

void tinge_gc_cycles_attend(void)
{
    as_host(host_a_pause, NULL);
}

static __attribute__((noinline)) bool make_room(void *search)
{
    return tinge_scheduler_make_room(search);
}

bool tinge_gc_cycles_make_room(tinge_room_search *search)
{
    if (may_collect())
        return as_host(make_room, search);
    return tinge_scheduler_scrape_room(search);
}

static __attribute__((noinline)) bool collect(void *unused)
{
    (void)unused;
    return tinge_scheduler_collect() == 0;
}

static void give_memory_back(void)
{
    tinge_busy_begin();
    tinge_blocks_trim();
    tinge_busy_end();
    tinge_gc_lock();
    if (!tinge_scheduler_is_under_way())
        tinge_mark_space_trim();
    tinge_granules_uncommit(0, 0);
    tinge_gc_unlock();
}

/* With no keeper, nothing would give memory back if the program now went idle. */
static bool is_slack_unattended(void)
{
    return !tinge_keeper_exists() &&
           tinge_granules_committed_bytes() / 2 >
               tinge_max(tinge_scheduler_trigger_bytes(), SMALL_HEAP_BYTES);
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
    bool collected = as_host(collect, NULL);
    if (unmaps || TINGE_GC_GET(tinge_gc_tuning.always_unmaps) || is_slack_unattended())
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

static __attribute__((noinline)) bool help_a_little(void *unused)
{
    (void)unused;
    keep_up(&(size_t){ 0 });
    return !tinge_scheduler_await(A_LITTLE_NS);
}

TINGE_GC_EXPORT int GC_collect_a_little(void)
{
    tinge_gc_thread_ensure();

    bool has_more = as_host(help_a_little, NULL);
    if (tinge_gc_finalizers_are_ready())
        tinge_gc_finalizers_attend();
    return has_more;
}

static __attribute__((noinline)) bool begin_next(void *unused)
{
    (void)unused;
    begin(tinge_scheduler_begun() + 1);
    return true;
}

TINGE_GC_EXPORT void GC_start_incremental_collection(void)
{
    tinge_gc_thread_ensure();
    if (TINGE_GC_GET(tinge_gc_tuning.is_incremental))
        as_host(begin_next, NULL);
}

/* A cycle that is under way goes on marking, but nobody hosts the pause that would end it. */
TINGE_GC_EXPORT void GC_disable(void)
{
    tinge_gc_lock();
    TINGE_GC_SET(GC_dont_gc, GC_dont_gc + 1);
    tinge_gc_unlock();
    tinge_event_signal(tinge_crew_news());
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
    return is_forbidden();
}

TINGE_GC_EXPORT void *GC_clear_stack(void *result)
{
    tinge_own_stack_scrub();
    return result;
}
