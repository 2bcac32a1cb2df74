/* pause.c: the host holds the lock and the loader's list, and stops the other threads. Then it and
 * the cycle's thread take turns, until that has done its work. */
#include "unaided/libgc/pause.h"

#include "base/clock.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "unaided/libgc/debug.h"
#include "unaided/libgc/disclaim.h"
#include "unaided/libgc/finalizers.h"
#include "unaided/libgc/free_lists.h"
#include "unaided/libgc/kinds.h"
#include "unaided/libgc/leaks.h"
#include "unaided/libgc/links.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/marks.h"
#include "unaided/libgc/roots.h"
#include "unaided/libgc/stacks.h"
#include "unaided/libgc/statistics.h"
#include "unaided/libgc/stops.h"
#include "unaided/libgc/toggles.h"
#include "unaided/libgc/tunables.h"
#include "unaided/scheduler.h"

#include <errno.h>
#include <link.h>

typedef enum turn { OVER, CYCLE_WORKS, HOST_PUSHES } turn;

tinge_pause_request *_Atomic tinge_gc_wanted_pause;

static struct meeting {
    /* Sequentially consistent. Each change hands the rest to the other side. */
    _Atomic turn turn;
    tinge_event changed;

    const tinge_gc_thread *host;
    uintptr_t host_frame;
    int error; /* why the program could not be stopped */
    tinge_scanner *scanner;
    _Atomic bool has_closed; /* from the closing pause until its host has let the sweep begin */
} meeting;

static void give_turn(turn next)
{
    atomic_store(&meeting.turn, next);
    tinge_event_signal(&meeting.changed);
}

/* Waits until it is the cycle's turn, or until it is not. */
static turn await_turn(bool for_cycle)
{
    for (;;) {
        uint32_t seen = tinge_event_read(&meeting.changed);
        turn now = atomic_load(&meeting.turn);

        if ((now == CYCLE_WORKS) == for_cycle)
            return now;
        tinge_event_wait(&meeting.changed, seen, TINGE_FOREVER);
    }
}

static void call_pusher(tinge_scanner *scanner)
{
    tinge_gc_notify_fn *push = TINGE_GC_GET(GC_push_other_roots);

    tinge_gc_scanner = scanner;
    if (push)
        push();
    tinge_gc_scanner = NULL;
}

static bool has_pusher(void)
{
    return TINGE_GC_GET(GC_push_other_roots) != tinge_gc_push_no_roots;
}

static void push_other_roots(tinge_scanner *scanner)
{
    if (!has_pusher())
        return;
    if (!tinge_thread_is_ours()) {
        call_pusher(scanner);
        return;
    }
    meeting.scanner = scanner;
    give_turn(HOST_PUSHES);
    await_turn(true);
}

static int work_if_stopped(tinge_pause_request *pause)
{
    int error = meeting.error;

    if (!error) {
        tinge_gc_kinds_set_paused(true);
        pause->work(pause);
        tinge_gc_kinds_set_paused(false);
    }
    return error;
}

typedef struct hosting {
    tinge_pause_request *pause; /* another thread's may be gone once its work is over */
    bool is_own;
    bool owes_a_push; /* PAUSE-ANNOUNCED */
} hosting;

static int stop_threads(const hosting *job)
{
    int error;

    do
        error = tinge_gc_threads_stop();
    while (error == ETIMEDOUT && job->owes_a_push);
    return error;
}

/* The loader holds its lock for this, so no library's data comes or goes. */
static int host_with_list_held(struct dl_phdr_info *module, size_t size, void *context)
{
    const hosting *job = context;

    (void)module;
    (void)size;
    int error = tinge_gc_roots_survey() ? stop_threads(job) : ENOMEM;
    meeting.error = error;
    tinge_gc_announce(TINGE_GC_STOPPED);
    if (!error)
        tinge_gc_stops_correct(meeting.host_frame);

    if (job->is_own) {
        work_if_stopped(job->pause);
    } else {
        for (give_turn(CYCLE_WORKS); await_turn(false) == HOST_PUSHES; give_turn(CYCLE_WORKS))
            call_pusher(meeting.scanner);
    }

    if (meeting.has_closed)
        tinge_gc_announce(TINGE_GC_MARK_ENDS);
    tinge_gc_announce(TINGE_GC_RESUMING);
    if (!error)
        tinge_gc_threads_resume();
    return 1;
}

/* PAUSE-UNSWEPT. After this, as far as the program can tell, the cycle is over. */
void tinge_gc_pause_show_the_dead(void)
{
    if (!meeting.has_closed)
        return;
    tinge_gc_finalizers_tell();
    tinge_gc_announce(TINGE_GC_SWEEP_BEGINS);
    tinge_gc_debug_check_all();
    tinge_gc_leaks_report();
    tinge_gc_disclaim_dead();

    tinge_gc_marks_enter(TINGE_GC_MARKS_SWEEPING);
    meeting.has_closed = false;
    tinge_event_signal(&meeting.changed);
    tinge_gc_announce(TINGE_GC_SWEEP_ENDS);
    tinge_gc_announce(TINGE_GC_CYCLE_ENDS);
}

void tinge_gc_pause_await_sweep(void)
{
    for (;;) {
        uint32_t seen = tinge_event_read(&meeting.changed);

        if (!meeting.has_closed || !tinge_thread_is_ours())
            return;
        tinge_event_wait(&meeting.changed, seen, TINGE_FOREVER);
    }
}

/* No handler of the program's may run meanwhile, since the host counts as stopped. */
static void host(tinge_pause_request *pause, bool is_own)
{
    uint64_t start_ns = tinge_now_ns();
    tinge_gc_notify_fn *on_start = TINGE_GC_GET(tinge_gc_tuning.on_start);

    TINGE_ASSERT(tinge_gc_is_locked() && meeting.host == tinge_gc_self,
                 "GC-LOCKED, PAUSE-HOSTED: a pause has a host, which holds the lock");
    if (on_start)
        on_start();
    tinge_gc_toggles_ask();

    uint64_t mask = tinge_signals_block();
    pause->start_ns = start_ns;
    tinge_gc_announce(TINGE_GC_STOPPING);
    dl_iterate_phdr(host_with_list_held, &(hosting){ pause, is_own, on_start && has_pusher() });
    tinge_count_delay(TINGE_DELAY_PAUSE, start_ns, tinge_now_ns());
    tinge_signals_restore(mask);
    tinge_gc_announce(TINGE_GC_RESUMED);
}

void tinge_gc_pause_volunteer(uintptr_t frame)
{
    meeting.host = tinge_gc_self;
    meeting.host_frame = frame;
}

void tinge_gc_pause_host(void)
{
    tinge_pause_request *pause = atomic_exchange(&tinge_gc_wanted_pause, NULL);

    if (pause)
        host(pause, false);
}

static int run_paused(tinge_pause_request *pause)
{
    if (!tinge_thread_is_ours()) {
        host(pause, true);
        return meeting.error;
    }
    atomic_store(&tinge_gc_wanted_pause, pause);
    tinge_event_signal(tinge_crew_news());
    await_turn(true);

    int error = work_if_stopped(pause);
    give_turn(OVER);
    return error;
}

typedef struct pass_job {
    tinge_root_pass pass;
    tinge_root_totals totals;
} pass_job;

static void run_pass(tinge_scanner *scanner, void *context)
{
    pass_job *job = context;

    job->totals.bytes = tinge_gc_roots_scan(scanner, job->pass);
    if (job->pass == TINGE_ROOTS_FIRST || job->pass == TINGE_ROOTS_WRITTEN)
        return;
    push_other_roots(scanner); /* first, as it may say which stack each thread is on */
    job->totals.missed_pages = !tinge_gc_stacks_scan(scanner, meeting.host, meeting.host_frame);
    tinge_gc_finalizers_scan(scanner);
    tinge_gc_toggles_scan(scanner);
    tinge_gc_kinds_scan_marked(scanner);
}

static tinge_root_totals scan_roots(tinge_root_pass pass)
{
    pass_job job = { .pass = pass };

    tinge_conservative_scan(run_pass, &job);
    return job.totals;
}

const tinge_program_access tinge_gc_program = { .pause = run_paused, .scan = scan_roots };

/* All of it is in the pause, so no thread sees an object that is dead with a link that is not
 * cleared, nor changes what a finalizer is about to be given. */
void tinge_gc_pause_close(void)
{
    tinge_gc_disclaim_protect();
    tinge_gc_links_clear(TINGE_GC_SHORT_LINKS);
    tinge_gc_finalizers_choose();
    tinge_gc_links_clear(TINGE_GC_LONG_LINKS);
    tinge_gc_links_forget_dead();
    tinge_gc_toggles_forget_dead();
    tinge_gc_free_lists_drop();
    tinge_gc_marks_enter(TINGE_GC_MARKS_CLOSED);
    tinge_gc_statistics_note_cycle();
    meeting.has_closed = true;
}

void tinge_gc_pause_after_fork(void)
{
    meeting = (struct meeting){ 0 };
    atomic_store(&tinge_gc_wanted_pause, NULL);
}
