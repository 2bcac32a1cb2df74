/* scheduler.c: every atomic here is sequentially consistent, and none is on a fast path. */
#include "unaided/scheduler.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "blocks/blocks.h"
#include "os/memory.h"
#include "os/placement.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/jobs.h"
#include "unaided/runner.h"
#include "unaided/startup.h"
#include "unaided/suspend.h"

#include <errno.h>

/* The collector's threads may need a lock of the loader's, to start, that a waiting thread holds.
 * It waits for them this long in all, or the longer time if it cannot go on without a cycle. */
#define START_PATIENCE_NS TINGE_SECOND
#define LONGEST_START_NS (5 * TINGE_SECOND)

/* A thread that is waiting for a disk takes no signal, which is not worth a warning. */
#define QUIET_TIMEOUTS 2
#define MOST_TRIES_TO_STOP 10

/* The time that a program may spend waiting for forced cycles, beyond half of its life. The first
 * ones are waited for however slow the machine is. */
#define FORCED_WAIT_ALLOWANCE_NS (2 * TINGE_SECOND)
#define SURE_CYCLES 32

/* Other threads may take what a cycle frees, so a search goes on while cycles free enough. */
#define MOST_ROUNDS_FOR_ROOM 16
#define HEAD_START_NS (50 * TINGE_MS)

#define FILLING_NS_PER_BYTE 2

typedef enum wait_reason { FOR_PACE, FOR_ROOM, BY_REQUEST } wait_reason;

static struct {
    const tinge_scheduler_client *client;
    _Atomic uint64_t begun, finished;
    _Atomic size_t soft_limit_bytes;
    _Atomic uint64_t all_reclaimed_bytes;
    _Atomic unsigned refused_threads; /* that are waiting in tinge_scheduler_make_room() */
    _Atomic uint64_t overrun;         /* the last cycle whose frugal room ran out */
    _Atomic uint64_t refusals, refusals_passed_over;
    _Atomic int lasting_error; /* not 0 once cycles are disabled */

    /* The claimer's, and then that of whoever runs the cycle. */
    tinge_collection current;
    int warned_error;
    unsigned timeouts_in_a_row;

    /* Of the last cycle. A reader that mixes two cycles' figures is only a little early or late. */
    _Atomic size_t live_bytes, reclaimed_bytes, root_bytes;
    _Atomic uint64_t duration_ns, end_ns;
    _Atomic int error;
    _Atomic uint64_t last_inspection; /* its number */
    _Atomic int inspection_error;

    _Atomic uint64_t first_forced_ns, forced_wait_ns, forced_at_bytes;
} cycles;

void tinge_scheduler_start(const tinge_scheduler_client *client)
{
    cycles.client = client;
    cycles.soft_limit_bytes = tinge_config.soft_max_heap_bytes;
}

uint64_t tinge_scheduler_begun(void)
{
    return cycles.begun;
}

bool tinge_scheduler_is_under_way(void)
{
    return cycles.finished != cycles.begun;
}

bool tinge_scheduler_has_reclaimed(void)
{
    return cycles.all_reclaimed_bytes != 0;
}

tinge_last_cycle tinge_scheduler_last(void)
{
    return (tinge_last_cycle){ cycles.live_bytes, cycles.reclaimed_bytes, cycles.root_bytes,
                               cycles.duration_ns };
}

static tinge_heap_wish present_wish(void)
{
    return cycles.client->wish(tinge_scheduler_last());
}

size_t tinge_scheduler_trigger_bytes(void)
{
    return tinge_trigger_bytes(cycles.live_bytes, present_wish(), cycles.soft_limit_bytes);
}

static bool is_forbidden(void)
{
    return cycles.lasting_error || (cycles.client->is_forbidden && cycles.client->is_forbidden());
}

static const char *explain(int error)
{
    switch (error) {
    case ETIMEDOUT:
        return "a thread did not stop within a second";
    case EFAULT:
        return "a protected page or a thread's stack cannot be read";
    case ENOENT:
    case ESRCH:
        return "/proc is not mounted for this process";
    default:
        return tinge_error_text(error);
    }
}

static void report_failure(int error)
{
    bool may_pass = error == ETIMEDOUT || error == EFAULT || error == EAGAIN || error == ENOMEM ||
                    error == EMFILE || error == ENFILE;

    if (error == ETIMEDOUT && cycles.timeouts_in_a_row++ < QUIET_TIMEOUTS) {
        tinge_log("a cycle was given up: %s", explain(error));
        return;
    }
    if (!may_pass && cycles.client->disabled) {
        /* Say why first: a thread that sees the error may get no memory, and exit at once. */
        cycles.client->disabled(explain(error));
        cycles.lasting_error = error;
    } else if (error != cycles.warned_error) {
        tinge_warn("a cycle was given up, and nothing reclaimed: %s", explain(error));
    }
    cycles.warned_error = error;
}

static void note_history(const tinge_collection *cycle)
{
    size_t reclaimed_bytes = tinge_min(cycle->swept.reclaimed_bytes, cycle->used_bytes);

    cycles.live_bytes = cycle->used_bytes - reclaimed_bytes;
    cycles.reclaimed_bytes = reclaimed_bytes;
    cycles.all_reclaimed_bytes += reclaimed_bytes;
    cycles.root_bytes = cycle->root_bytes;
    cycles.duration_ns = cycle->duration_ns;
    cycles.end_ns = tinge_now_ns();
}

static void open_cycle(void)
{
    if (cycles.client->starting)
        cycles.client->starting(&cycles.current);
}

static void close_cycle(void)
{
    const tinge_scheduler_client *client = cycles.client;
    tinge_collection *cycle = &cycles.current;

    if (cycle->inspection)
        cycles.inspection_error = cycle->error;
    else
        note_history(cycle);
    if (cycle->error)
        report_failure(cycle->error);
    else
        cycles.timeouts_in_a_row = 0;
    if (client->finished)
        client->finished(cycle);
    cycles.error = cycle->error;
    TINGE_ASSERT(cycles.begun == cycles.finished + 1, "CYCLE-SHARED: one cycle is under way");
    cycles.finished++;
    tinge_event_signal(tinge_crew_news());
}

static void perform(void (*run)(tinge_collection *cycle))
{
    open_cycle();
    run(&cycles.current);
    close_cycle();
}

static void perform_as_keeper(void)
{
    perform(tinge_runner_run);
}

static void heed_the_cgroup(void)
{
    cycles.soft_limit_bytes = tinge_startup_heed_cgroup();
}

static bool begin_if_worthwhile(unsigned quiet_cycles)
{
    uint64_t number = cycles.finished + 1;

    if (!cycles.client->begins_unasked || is_forbidden() ||
        present_wish().growth_bytes == SIZE_MAX ||
        !tinge_trigger_unasked(tinge_scheduler_last(), tinge_blocks_used_bytes(),
                               tinge_now_ns() - cycles.end_ns, quiet_cycles))
        return false;
    cycles.client->begin(number);
    return true;
}

static const tinge_keeper_duties duties = { heed_the_cgroup, perform_as_keeper,
                                            begin_if_worthwhile };

bool tinge_scheduler_claim(uint64_t number)
{
    uint64_t last = number - 1;

    if (cycles.finished != last || !atomic_compare_exchange_strong(&cycles.begun, &last, number))
        return false;
    /* Forced cycles are for testing, and take the way that has the most to test. */
    cycles.current = (tinge_collection){
        .hooks = &cycles.client->hooks,
        .looks_small =
            !tinge_config.collect_every_bytes && tinge_heap_looks_small(tinge_scheduler_last()),
    };
    return true;
}

tinge_keeper_state tinge_scheduler_muster(void)
{
    return tinge_config.background ? tinge_keeper_summon(&duties) : TINGE_KEEPER_ABSENT;
}

void tinge_scheduler_launch(bool here)
{
    if (!here && tinge_scheduler_muster() == TINGE_KEEPER_PRESENT)
        tinge_keeper_hand_over();
    else
        perform(tinge_runner_run_here);
}

void tinge_scheduler_mark_here(void)
{
    open_cycle();
    tinge_runner_mark_here(&cycles.current);
}

void tinge_scheduler_sweep_here(void)
{
    tinge_runner_sweep_here(&cycles.current);
    close_cycle();
}

static bool help_to_sweep(void)
{
    tinge_busy_begin();
    bool swept = tinge_sweep_step();
    tinge_busy_end();
    return swept;
}

/* What an inspection marked would stay on the thread's stack, and hide a later leak. */
static bool help_once(void)
{
    return (cycles.last_inspection != cycles.begun && tinge_jobs_help()) || help_to_sweep();
}

/* False if there was nothing to take. */
static bool help_until(uint64_t until_ns)
{
    bool has_helped = false;

    while (tinge_now_ns() < until_ns && help_once())
        has_helped = true;
    return has_helped;
}

static void help_or_sleep(uint32_t seen, uint64_t most_ns, wait_reason reason)
{
    TINGE_ASSERT(!tinge_suspend_self.busy,
                 "SUSPEND-UNLOCKED: nobody waits for a cycle in a busy region");

    uint64_t start_ns = tinge_now_ns();
    bool has_helped = help_until(start_ns + most_ns);

    if (!has_helped) {
        tinge_placement_vacate();
        tinge_jobs_hurry(1);
        tinge_event_wait(tinge_crew_news(), seen, most_ns);
        tinge_jobs_hurry(-1);
    }
    if (reason != BY_REQUEST)
        tinge_count_delay(reason == FOR_ROOM ? TINGE_DELAY_STALL
                          : has_helped       ? TINGE_DELAY_HELP
                                             : TINGE_DELAY_PACE,
                          start_ns, tinge_now_ns());
}

/* Sees the cycle of that number through, beginning it if need be. False if the time ran out, or
 * cycles are forbidden. A program may do that without a call, so no sleep is for ever. */
static bool see_through(uint64_t number, uint64_t most_ns, wait_reason reason)
{
    const tinge_scheduler_client *client = cycles.client;
    uint64_t patience_ns = reason == FOR_PACE ? START_PATIENCE_NS : LONGEST_START_NS;
    uint64_t start_ns = tinge_now_ns();

    for (;;) {
        uint32_t seen = tinge_event_read(tinge_crew_news());
        uint64_t waited_ns = tinge_now_ns() - start_ns;
        uint64_t finished = cycles.finished;

        if (finished >= number)
            return true;
        if (is_forbidden() || waited_ns >= most_ns || tinge_keeper_starting_ns() >= patience_ns)
            return false;
        if (cycles.begun == finished)
            client->begin(finished + 1);
        else if (!client->attend || !client->attend())
            help_or_sleep(seen, tinge_min(most_ns - waited_ns, TINGE_SECOND), reason);
    }
}

bool tinge_scheduler_await(uint64_t most_ns)
{
    return see_through(cycles.begun, most_ns, BY_REQUEST);
}

size_t tinge_scheduler_step_bytes(void)
{
    size_t every = tinge_config.collect_every_bytes;
    /* Many threads outrun even the longest wait, so they wait more often. */
    size_t bytes = cycles.overrun > cycles.finished ? TINGE_STEP_BYTES / 8 : TINGE_STEP_BYTES;

    return every ? tinge_min(every / 4, bytes) : bytes;
}

/* Waiting for the last cycle gives a short run one for each interval. A long run cannot afford
 * that, and gets them back to back. */
static void force_what_is_due(uint64_t allocated_bytes)
{
    uint64_t start_ns = tinge_now_ns();
    uint64_t first_ns = 0;

    if (allocated_bytes < cycles.forced_at_bytes + tinge_config.collect_every_bytes)
        return;
    if (atomic_compare_exchange_strong(&cycles.first_forced_ns, &first_ns, start_ns))
        first_ns = start_ns;

    uint64_t number = cycles.begun;
    uint64_t allowed_ns = FORCED_WAIT_ALLOWANCE_NS + (tinge_max(start_ns, first_ns) - first_ns) / 2;
    uint64_t spent_ns = tinge_min(cycles.forced_wait_ns, allowed_ns);
    uint64_t most_ns = number <= SURE_CYCLES ? TINGE_FOREVER : allowed_ns - spent_ns;
    if (see_through(number, most_ns, FOR_PACE)) {
        cycles.forced_at_bytes = allocated_bytes;
        cycles.client->begin(number + 1);
    }
    cycles.forced_wait_ns += tinge_now_ns() - start_ns;
}

/* REFUSED-FIRST. They may be slow to get a processor, or have been caught by a handler. One that
 * lets its head start pass may be suspended, and is not waited for again until another is refused.
 */
static void give_way_to_the_refused(void)
{
    if (!see_through(cycles.begun, TINGE_FOREVER, FOR_ROOM))
        return;

    uint64_t refusals = cycles.refusals;
    uint64_t start_ns = tinge_now_ns(), now_ns = start_ns;
    for (; now_ns - start_ns < HEAD_START_NS; now_ns = tinge_now_ns()) {
        uint32_t seen = tinge_event_read(tinge_crew_news());

        if (!cycles.refused_threads || tinge_scheduler_is_under_way())
            break;
        tinge_event_wait(tinge_crew_news(), seen, HEAD_START_NS - (now_ns - start_ns));
    }
    if (now_ns - start_ns >= HEAD_START_NS)
        cycles.refusals_passed_over = refusals;
    if (now_ns != start_ns)
        tinge_count_delay(TINGE_DELAY_STALL, start_ns, now_ns);
}

void tinge_scheduler_keep_up(uint64_t allocated_bytes, size_t taken_bytes, size_t upcoming_bytes)
{
    tinge_runner_note_allocation();
    tinge_keeper_note_allocation(allocated_bytes);
    if (cycles.lasting_error)
        return;
    if (tinge_config.collect_every_bytes)
        force_what_is_due(allocated_bytes);
    if (cycles.refused_threads && cycles.refusals != cycles.refusals_passed_over)
        give_way_to_the_refused();

    /* Read first, so that a cycle that ends meanwhile is not followed by another. */
    uint64_t number = cycles.finished + 1;
    tinge_heap_wish wish = present_wish();
    if (wish.growth_bytes == SIZE_MAX)
        return;

    size_t trigger_bytes = tinge_trigger_bytes(cycles.live_bytes, wish, cycles.soft_limit_bytes);
    size_t used_bytes = tinge_blocks_used_bytes() + upcoming_bytes;
    if (used_bytes < trigger_bytes)
        return;
    if (cycles.begun < number)
        cycles.client->begin(number);
    if (help_to_sweep())
        return;

    uint64_t wait_ns = tinge_pace_ns(used_bytes, trigger_bytes, wish.limit_bytes);
    if (cycles.client->is_frugal) {
        wait_ns =
            tinge_max(wait_ns, tinge_frugal_pace_ns(used_bytes, trigger_bytes, wish.growth_bytes));
        if (wait_ns >= TINGE_LONGEST_PACE_NS)
            cycles.overrun = number;
    }
    /* A large block stands for many steps' worth, but waits about as long as filling it takes. */
    size_t bytes = taken_bytes + upcoming_bytes;
    if (wait_ns != TINGE_FOREVER)
        wait_ns = tinge_max(
            wait_ns, tinge_min(wait_ns * (bytes / TINGE_STEP_BYTES), bytes * FILLING_NS_PER_BYTE));
    if (wait_ns)
        see_through(number, wait_ns, wait_ns == TINGE_FOREVER ? FOR_ROOM : FOR_PACE);
}

static int why_not(void)
{
    return cycles.lasting_error ? cycles.lasting_error : EDEADLK;
}

/* One that is under way has marked what has died since, so the next is waited for. */
int tinge_scheduler_collect(void)
{
    for (unsigned tries = 1;; tries++) {
        uint64_t number = cycles.begun + 1;

        if (!see_through(number, TINGE_FOREVER, BY_REQUEST))
            return why_not();

        int error = cycles.error;
        if ((error != ETIMEDOUT && cycles.last_inspection != number) || tries == MOST_TRIES_TO_STOP)
            return error;
    }
}

int tinge_scheduler_inspect(void)
{
    uint64_t number;

    do {
        number = cycles.begun + 1;
        if (is_forbidden() || !see_through(number - 1, TINGE_FOREVER, BY_REQUEST))
            return why_not();
    } while (!tinge_scheduler_claim(number));

    cycles.current.inspection = true;
    cycles.last_inspection = number;
    tinge_scheduler_launch(!tinge_keeper_exists());
    return see_through(number, TINGE_FOREVER, BY_REQUEST) ? cycles.inspection_error : why_not();
}

static void trim(void)
{
    tinge_busy_begin();
    tinge_blocks_trim();
    tinge_busy_end();
}

/* Only a cycle that began after the refusal, and ran its course, shows that there is no more. */
static bool shows_exhaustion(const tinge_room_search *search, uint64_t number, size_t freed_bytes)
{
    return number >= search->first_fresh_cycle && cycles.last_inspection != number &&
           cycles.error != ETIMEDOUT && freed_bytes < search->bytes;
}

bool tinge_scheduler_make_room(tinge_room_search *search)
{
    uint64_t before_bytes = cycles.all_reclaimed_bytes;
    uint64_t number = cycles.finished + 1;

    if (search->is_exhausted || search->rounds == MOST_ROUNDS_FOR_ROOM)
        return false;
    if (search->rounds++ == 0)
        search->first_fresh_cycle = cycles.begun + 1;

    cycles.refusals++;
    cycles.refused_threads++;
    search->is_exhausted =
        !see_through(number, TINGE_FOREVER, FOR_ROOM) ||
        shows_exhaustion(search, number, cycles.all_reclaimed_bytes - before_bytes);
    if (search->is_exhausted || search->rounds > 2)
        trim();
    if (--cycles.refused_threads == 0)
        tinge_event_signal(tinge_crew_news());
    return true;
}

bool tinge_scheduler_scrape_room(tinge_room_search *search)
{
    if (search->rounds)
        return false;
    *search = (tinge_room_search){ .bytes = search->bytes,
                                   .rounds = MOST_ROUNDS_FOR_ROOM,
                                   .is_exhausted = true };
    trim();
    return true;
}

void tinge_scheduler_after_fork(void)
{
    cycles.finished = cycles.begun;
    cycles.refused_threads = 0;
    cycles.first_forced_ns = cycles.forced_wait_ns = cycles.forced_at_bytes = 0;
    tinge_keeper_after_fork();
    tinge_runner_after_fork();
    tinge_collection_after_fork();
}
