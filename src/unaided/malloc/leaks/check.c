#include "unaided/malloc/leaks/check.h"

#include "base/output.h"
#include "unaided/farewell.h"
#include "unaided/malloc/cycles.h"
#include "unaided/origins/census.h"
#include "unaided/origins/verdicts.h"
#include "unaided/own_stack.h"
#include "unaided/suspend.h"

#include <errno.h>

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

static tinge_leak_verdict look_and_report(const check *asked)
{
    int error = take_census();

    if (!error)
        return tinge_census_report(asked->is_at_exit ? TINGE_AT_EXIT : TINGE_ON_REQUEST,
                                   asked->even_if_empty);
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
