#include "unaided/malloc/leaks/check.h"

#include "base/output.h"
#include "unaided/farewell.h"
#include "unaided/malloc/cycles.h"
#include "unaided/malloc/leaks/census.h"
#include "unaided/malloc/origins/helper.h"
#include "unaided/malloc/origins/verdicts.h"
#include "unaided/own_stack.h"
#include "unaided/suspend.h"

#include <inttypes.h>

/* Held from an inspection to the end of its report. It guards the rest of this group. */
static tinge_lock check_lock;
static bool census_is_complete;
static bool had_last_check;
static tinge_leak_verdict last_verdict;

/* Whether the thread is checking or forking. */
static TINGE_THREAD_LOCAL volatile bool is_occupied;

typedef struct check {
    bool is_at_exit, even_if_empty;
    tinge_leak_verdict verdict;
} check;

bool tinge_leaks_can_check_here(void)
{
    return !tinge_suspend_self.busy && !is_occupied && !tinge_cycles_are_calling();
}

bool tinge_leaks_note_marking(bool inspection)
{
    bool is_complete = tinge_census_take(!inspection);

    if (inspection)
        census_is_complete = is_complete;
    return is_complete;
}

static int inspect(void)
{
    int error = tinge_cycles_inspect();

    return error || census_is_complete ? error : ENOMEM;
}

/* The census has to know which leaks are suppressed. Finding out is slow, and most runs have none.
 */
static int take_census(void)
{
    int error = inspect();

    if (!error && tinge_census_total().blocks && tinge_verdicts_update(TINGE_RULES_SUPPRESSIONS))
        error = inspect();
    return error;
}

static bool send_leak(const tinge_found_leak *leak)
{
    return tinge_helper_send(leak, sizeof *leak);
}

static bool send_leaks(void *unused)
{
    (void)unused;
    return tinge_census_each(send_leak);
}

static tinge_leak_verdict report(const check *asked)
{
    tinge_leak_amount total = tinge_census_total();

    if (!total.blocks && !asked->even_if_empty)
        return TINGE_LEAKS_NONE;

    int status = tinge_helper_run(&(tinge_helper_job){ .task = TINGE_TASK_REPORT,
                                                       .rules = TINGE_RULES_SUPPRESSIONS,
                                                       .is_at_exit = asked->is_at_exit,
                                                       .wants_empty_report = asked->even_if_empty,
                                                       .send_items = send_leaks });
    if (status == TINGE_REPORTER_CLEAN || status == TINGE_REPORTER_LEAKS)
        return status == TINGE_REPORTER_CLEAN ? TINGE_LEAKS_NONE : TINGE_LEAKS_FOUND;
    tinge_farewell_say("%" PRIu64 " bytes leaked in %" PRIu64 " blocks, but there is no report: "
                       "%s %s",
                       total.bytes, total.blocks, tinge_helper_path(),
                       status == TINGE_HELPER_COULD_NOT_RUN ? "could not be run" : "failed");
    return TINGE_LEAKS_UNKNOWN;
}

static tinge_leak_verdict look_and_report(const check *asked)
{
    int error = take_census();

    if (!error)
        return report(asked);
    tinge_farewell_say("cannot look for leaks: %s", tinge_error_text(error));
    return TINGE_LEAKS_UNKNOWN;
}

static void run_check(void *context)
{
    check *asked = context;

    tinge_lock_acquire(&check_lock);
    asked->verdict = asked->is_at_exit && had_last_check ? last_verdict : look_and_report(asked);
    if (asked->is_at_exit) {
        had_last_check = true;
        last_verdict = asked->verdict;
    }
    tinge_lock_release(&check_lock);
}

static tinge_leak_verdict check_from_here(check asked)
{
    int saved_errno = errno;

    is_occupied = true;
    tinge_own_stack_scrub();
    tinge_on_spare_stack(run_check, &asked);
    is_occupied = false;
    errno = saved_errno;
    return asked.verdict;
}

tinge_leak_verdict tinge_leaks_check(bool even_if_empty)
{
    return check_from_here((check){ .even_if_empty = even_if_empty });
}

tinge_leak_verdict tinge_leaks_check_last(bool even_if_empty)
{
    return check_from_here((check){ .is_at_exit = true, .even_if_empty = even_if_empty });
}

/* The heap is locked from after this until before the next. */
void tinge_leaks_before_fork(void)
{
    is_occupied = true;
}

void tinge_leaks_after_fork(bool in_child)
{
    if (in_child) {
        check_lock = (tinge_lock){ 0 };
        had_last_check = false;
        tinge_stacks_after_fork();
        tinge_census_after_fork();
    }
    is_occupied = false;
}
