/* preloaded_test.c: leaky.c under the preloaded collector, on one processor. STEPS_PROGRAM and
 * STEPS_LIBRARY name the two. */
#include "../../unit/sandbox.h"

#include <sched.h>
#include <signal.h>

TestSuite(preloaded, .init = enter_scratch, .fini = leave_scratch, .timeout = 120);

static uint64_t number_in(const char *path, const char *key)
{
    const char *text = file_text(path);

    ASSERT_HAS(text, key);
    return strtoull(strchr(strstr(text, key), ':') + 1, NULL, 10);
}

static void run_leaky(const char *background)
{
    const char *program = getenv("STEPS_PROGRAM"), *library = getenv("STEPS_LIBRARY");

    if (!program || !library) {
        cr_assert_fail("STEPS_PROGRAM and STEPS_LIBRARY must be set");
        return;
    }

    pid_t child = fork();
    if (child == 0) {
        cpu_set_t one;

        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("LD_PRELOAD", library, true);
        setenv("TINGE_RECLAIM", "either", true);
        setenv("TINGE_STATS", "stats", true);
        setenv("TINGE_BACKGROUND", background, true);
        if (sched_setaffinity(0, sizeof one, &one) == 0 && freopen("output", "w", stdout))
            execl(program, program, (char *)NULL);
        _exit(127);
    }
    cr_assert_eq(wait_for(child), 0);
    cr_assert_eq(number_in("output", "\"whole\""), 1);
    cr_assert_gt(number_in("stats", "\"cycles\""), 1);
    cr_assert_gt(number_in("stats", "\"reclaimed_bytes\""),
                 number_in("stats", "\"allocated_bytes\"") / 4);
}

/* Whether there is work to take at the right moments is up to the scheduler, so it has a few runs.
 */
Test(preloaded, a_program_that_leaves_the_collector_no_time_helps_it)
{
    run_leaky("on");
    for (int runs = 1; runs < 12 && !number_in("stats", "\"helps\""); runs++)
        run_leaky("on");
    cr_assert_gt(number_in("output", "\"threads\""), 1);
    cr_assert_gt(number_in("stats", "\"helps\""), 0);
}

Test(preloaded, with_the_background_off_there_is_no_other_thread)
{
    run_leaky("off");
    cr_assert_eq(number_in("output", "\"threads\""), 1);
}
