/* workers.c: the atomics are sequentially consistent. */
#include "work/workers.h"

#include "base/owner.h"
#include "base/sys.h"
#include "os/memory.h"
#include "os/placement.h"
#include "os/thread.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "work/crew.h"
#include "work/quota.h"

/* A running thread answers a handshake well within this, and a sleep would cost it a system call.
 */
#define SPIN_NS (20 * TINGE_US)

/* A worker that finds the work taken tries again ever less often. */
#define FIRST_NAP_NS (10 * TINGE_US)
#define LONGEST_NAP_NS TINGE_MS

/* A cycle that waits looks this often at whether it has waited for too long. */
#define WAITING_LOOK_NS (250 * TINGE_MS)

/* A worker that waits for a busy processor looks like work to the kernel, which may then put two of
 * the program's threads on another. So it leaves the queue for a while. */
#define BUSY_FROM_NS TINGE_MS
#define BUSY_NAP_NS (20 * TINGE_MS)

#define COUNT_EVERY_STEPS 32

TINGE_OF_HEAP static struct pool_state {
    unsigned started;
    _Atomic unsigned running;
    _Atomic unsigned wanted;
    _Atomic int hurry;
    _Atomic bool is_dozing, is_dismissed;
    tinge_event widened, hurried;
    pthread_t threads[TINGE_MAX_WORKERS];
} pool_;
#define pool TINGE_IN_HEAP(pool_)

/* The processor time that the calling thread has reported. */
static TINGE_THREAD_LOCAL uint64_t counted_ns;

static uint64_t count_time(void)
{
    uint64_t more_ns = tinge_thread_cpu_ns() - counted_ns;

    counted_ns += more_ns;
    tinge_count(&tinge_counts.total.collector_cpu_ns, more_ns);
    return more_ns;
}

void tinge_workers_account(void)
{
    uint64_t work_ns = count_time();
    uint64_t rest_ns = tinge_quota_spend(work_ns);

    uint64_t left_ns = rest_ns ? tinge_quota_longest_rest_ns(work_ns) : 0;

    for (; rest_ns && left_ns && !pool.hurry; rest_ns = tinge_quota_spend(0)) {
        rest_ns = tinge_min(rest_ns, left_ns);
        tinge_sleep_ns(rest_ns);
        left_ns -= rest_ns;
    }
}

void tinge_workers_rest(uint64_t duration_ns)
{
    uint32_t seen = tinge_event_read(&pool.hurried);

    if (!pool.hurry)
        tinge_event_wait(&pool.hurried, seen, duration_ns);
}

void tinge_workers_give_way(void)
{
    static TINGE_THREAD_LOCAL unsigned steps;

    if (++steps % COUNT_EVERY_STEPS == 0 || tinge_quota_applies())
        tinge_workers_account();
    if (pool.hurry)
        return;
    tinge_placement_step_aside();
    if (tinge_placement_yield() >= BUSY_FROM_NS && !pool.hurry && !tinge_placement_spare_count())
        tinge_workers_rest(BUSY_NAP_NS);
}

static void await_offer(uint32_t seen, uint64_t spin_ns, uint64_t most_ns)
{
    for (uint64_t until_ns = tinge_now_ns() + spin_ns; tinge_now_ns() < until_ns;) {
        if (tinge_event_read(tinge_crew_offers()) != seen)
            return;
        TINGE_SYS(SYS_sched_yield, 0);
    }
    tinge_workers_account();
    tinge_event_wait(tinge_crew_offers(), seen, most_ns);
    tinge_placement_step_aside();
}

static void await_being_wanted(unsigned index)
{
    for (uint32_t seen = tinge_event_read(&pool.widened);
         index >= pool.wanted && !pool.is_dismissed; seen = tinge_event_read(&pool.widened)) {
        count_time();
        tinge_event_wait(&pool.widened, seen, TINGE_FOREVER);
        tinge_placement_step_aside();
    }
}

static void worker_main(void *argument)
{
    const tinge_worker_habits *habits = argument;
    unsigned index = pool.running++;
    uint64_t nap_ns = FIRST_NAP_NS;

    if (habits->starting)
        habits->starting((uintptr_t)__builtin_frame_address(0));
    tinge_placement_step_aside();
    for (;;) {
        await_being_wanted(index);

        uint32_t seen = tinge_event_read(tinge_crew_offers());
        if (pool.is_dismissed)
            break;

        tinge_step step = tinge_step_from_now(TINGE_BY_WORKER);
        step.context = index;
        step.may_linger = tinge_placement_is_spare();
        switch (tinge_crew_step(&step)) {
        case TINGE_CREW_WORKED:
            nap_ns = FIRST_NAP_NS;
            tinge_workers_give_way();
            break;
        case TINGE_CREW_TAKEN:
            await_offer(seen, 0, nap_ns);
            nap_ns = tinge_min(2 * nap_ns, LONGEST_NAP_NS);
            break;
        case TINGE_CREW_WAITING:
            await_offer(seen, step.may_linger ? SPIN_NS : 0, WAITING_LOOK_NS);
            break;
        case TINGE_CREW_IDLE:
            await_offer(seen, 0, index || pool.is_dozing ? TINGE_FOREVER : habits->tick_ns);
            break;
        }
    }
}

unsigned tinge_workers_start(unsigned count, const tinge_worker_habits *habits)
{
    while (pool.started < count &&
           tinge_thread_spawn_joinable(&pool.threads[pool.started], "tinge-worker", worker_main,
                                       (void *)(uintptr_t)habits))
        pool.started++;
    return pool.started;
}

void tinge_workers_want(unsigned count)
{
    if (count != pool.wanted && atomic_exchange(&pool.wanted, count) < count)
        tinge_event_signal(&pool.widened);
}

void tinge_workers_doze(bool dozes)
{
    if (dozes != pool.is_dozing && atomic_exchange(&pool.is_dozing, dozes))
        tinge_event_signal(tinge_crew_offers());
}

void tinge_workers_hurry(int change)
{
    pool.hurry += change;
    if (change > 0)
        tinge_event_signal(&pool.hurried);
}

void tinge_workers_dismiss(void)
{
    pool.is_dismissed = true;
    tinge_workers_hurry(1);
    tinge_event_signal(&pool.widened);
    tinge_crew_announce();
    while (pool.started)
        tinge_thread_join(pool.threads[--pool.started]);
}

void tinge_workers_after_fork(void)
{
    pool = (struct pool_state){ 0 };
    counted_ns = 0;
    tinge_crew_after_fork();
    tinge_quota_after_fork();
}
