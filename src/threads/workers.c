#include "threads/workers.h"

#include "base/clock.h"
#include "os/futex.h"
#include "os/placement.h"
#include "os/settings.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"

/* `lock` guards the rest, but for the events and `started`, which is the running thread's. */
static struct pool {
    tinge_lock lock;
    tinge_event offered;
    tinge_event left;
    tinge_task_fn *task; /* NULL once no more may join */
    void *context;
    unsigned wanted;
    unsigned joined;
    unsigned helping;
    uint64_t cpu_ns;
    bool started;
} pool;

/* Called with the lock, which it gives up while the task runs. */
static void help(void)
{
    tinge_task_fn *task = pool.task;
    void *context = pool.context;
    unsigned worker = pool.joined++;

    pool.helping++;
    tinge_lock_release(&pool.lock);

    tinge_placement_step_aside();
    uint64_t cpu_ns = tinge_thread_cpu_ns();
    task(worker, context);
    cpu_ns = tinge_thread_cpu_ns() - cpu_ns;
    tinge_count(&tinge_counts.total.collector_cpu_ns, cpu_ns);

    tinge_lock_acquire(&pool.lock);
    pool.cpu_ns += cpu_ns;
    pool.helping--;
}

static void worker_main(void *unused)
{
    (void)unused;
    for (;;) {
        uint32_t seen = tinge_event_read(&pool.offered);

        tinge_lock_acquire(&pool.lock);
        bool needed = pool.task && pool.joined < pool.wanted;
        if (needed)
            help();
        tinge_lock_release(&pool.lock);

        if (needed)
            tinge_event_signal(&pool.left);
        else
            tinge_event_wait(&pool.offered, seen, TINGE_FOREVER);
    }
}

void tinge_workers_start(void)
{
    if (pool.started)
        return;
    pool.started = true;
    for (unsigned i = 1; i < tinge_config.workers; i++) {
        if (!tinge_thread_spawn("tinge-worker", worker_main, NULL)) {
            tinge_log("only %u of %u workers could be started", i, tinge_config.workers);
            return;
        }
    }
}

void tinge_workers_widen(unsigned count)
{
    if (count > tinge_config.workers)
        count = tinge_config.workers;

    tinge_lock_acquire(&pool.lock);
    bool wider = pool.task && count > pool.wanted;
    if (wider)
        pool.wanted = count;
    tinge_lock_release(&pool.lock);

    if (wider)
        tinge_event_signal(&pool.offered);
}

static void close_and_wait(void)
{
    for (;;) {
        uint32_t seen = tinge_event_read(&pool.left);

        tinge_lock_acquire(&pool.lock);
        pool.task = NULL;
        unsigned helping = pool.helping;
        tinge_lock_release(&pool.lock);

        if (!helping)
            return;
        tinge_event_wait(&pool.left, seen, TINGE_FOREVER);
    }
}

void tinge_workers_run(unsigned count, tinge_task_fn *task, void *context)
{
    tinge_lock_acquire(&pool.lock);
    pool.task = task;
    pool.context = context;
    pool.wanted = pool.joined = 1;
    tinge_lock_release(&pool.lock);

    tinge_workers_widen(count);
    task(0, context);
    close_and_wait();
}

uint64_t tinge_workers_cpu_ns(void)
{
    tinge_lock_acquire(&pool.lock);
    uint64_t cpu_ns = pool.cpu_ns;
    tinge_lock_release(&pool.lock);
    return cpu_ns;
}

void tinge_workers_after_fork(void)
{
    pool = (struct pool){ 0 };
}
