#include "base/check.h"
#include "base/log.h"
#include "sandbox.h"
#include "telemetry/counters.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

TestSuite(log, .init = capture_stderr);

Test(log, is_silent_until_enabled)
{
    tinge_log("unseen");
    tinge_log_enable(true);
    tinge_log("cycle %d", 7);
    tinge_warn("mind %s", "this");

    cr_assert_eq(strncmp(captured(), "tinge: [", 8), 0);
    ASSERT_HAS(captured(), "] cycle 7\ntinge: mind this\n");
    cr_assert_eq(occurrences(captured(), "\n"), 2);
}

Test(log, cuts_a_long_line_and_still_ends_it)
{
    char text[5000] = { 0 };

    memset(text, 'x', sizeof text - 1);
    tinge_warn("%s", text);
    ASSERT_HAS(captured(), "xxx...\n");
    cr_assert_eq(strlen(captured()), 1024);
}

Test(log, leaves_alone_a_file_that_took_the_descriptor)
{
    tinge_log_bind_stderr();
    tinge_log_enable(true);
    tinge_warn("first");
    ASSERT_HAS(captured(), "first");

    capture_stderr();
    tinge_log("second");
    tinge_warn("third");
    cr_assert_str_empty(captured());
}

static _Atomic unsigned warnings_tried;
static _Atomic bool enough_warnings;

static void *keep_warning(void *unused)
{
    for (; !enough_warnings; warnings_tried++)
        tinge_warn("late");
    return unused;
}

static void give_stderr_for_a_while(int descriptor)
{
    cr_assert_eq(dup2(descriptor, STDERR_FILENO), STDERR_FILENO);
    for (unsigned before = warnings_tried; warnings_tried < before + 2;)
        usleep(50);
}

Test(log, leaves_alone_a_file_that_takes_the_descriptor_during_a_line)
{
    int first = dup(STDERR_FILENO), own = memfd_create("own", 0);
    pthread_t warner;

    tinge_log_bind_stderr();
    cr_assert_eq(pthread_create(&warner, NULL, keep_warning, NULL), 0);
    for (int i = 0; i < 200; i++) {
        give_stderr_for_a_while(first);
        give_stderr_for_a_while(own);
    }
    enough_warnings = true;
    pthread_join(warner, NULL);

    cr_assert_gt(lseek(first, 0, SEEK_END), 0);
    cr_assert_eq(lseek(own, 0, SEEK_END), 0, "a line went into the program's file");
}

static size_t open_descriptors(void)
{
    size_t count = 0;

    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

Test(log, leaves_no_descriptor_open_and_needs_none_to_spare)
{
    tinge_log_bind_stderr();
    size_t open_before = open_descriptors();
    tinge_log_enable(true);
    tinge_log("first");
    cr_assert_eq(open_descriptors(), open_before);

    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, usual.rlim_max }), 0);
    tinge_log("second");
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    ASSERT_HAS(captured(), "first");
    ASSERT_HAS(captured(), "second");
}

Test(log, starts_and_writes_without_dropping_a_record_lock_on_stderr)
{
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

    cr_assert_eq(fcntl(STDERR_FILENO, F_SETLK, &lock), 0);
    tinge_log_bind_stderr();
    tinge_log_enable(true);
    tinge_warn("and writes");

    /* Unlike F_GETLK, this sees the process's own record locks. */
    cr_assert_eq(fcntl(STDERR_FILENO, F_OFD_GETLK, &lock), 0);
    cr_assert_eq(lock.l_type, F_WRLCK, "the lock is gone");
}

Test(log, survives_a_broken_pipe_and_keeps_errno)
{
    int ends[2];
    sigset_t signals;

    cr_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    cr_assert_neq(signal(SIGPIPE, SIG_DFL), SIG_ERR);
    errno = EDOM;
    tinge_warn("nobody reads this");
    int error = errno;

    cr_assert_eq(error, EDOM);
    sigprocmask(SIG_BLOCK, NULL, &signals);
    cr_assert_not(sigismember(&signals, SIGPIPE));
}

Test(log, failed_check_aborts_with_its_reason)
{
    pid_t child = fork();

    set_limit(RLIMIT_CORE, 0);
    TINGE_CHECK(child != 0, "slot %d is bad", 3);
    cr_assert_eq(wait_for(child), -SIGABRT);
    cr_assert_str_eq(captured(), "tinge: fatal: slot 3 is bad\n");
}

static uint64_t heard[3];

static void hear(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    heard[0] = kind;
    heard[1] = start_ns;
    heard[2] = duration_ns;
}

Test(counters, delays_are_summed_by_kind_and_reported)
{
    tinge_counters copy;

    tinge_counters_listen(hear);
    tinge_count_delay(TINGE_DELAY_PAUSE, 100, 400);
    tinge_count_delay(TINGE_DELAY_PAUSE, 500, 600);
    tinge_count_delay(TINGE_DELAY_HEAL, 0, 1);
    tinge_count_delay(TINGE_DELAY_PACE, 0, 2);
    tinge_count_delay(TINGE_DELAY_STALL, 10, 13);
    tinge_counters_listen(NULL);
    tinge_count_delay(TINGE_DELAY_COMMIT, 0, 4);
    tinge_counters_snapshot(&copy);

    const tinge_stats *total = &copy.total;
    cr_assert(total->pauses == 2 && total->pause_total_ns == 400 && total->pause_max_ns == 300);
    cr_assert(total->heal_max_ns == 1 && total->pace_max_ns == 2 && total->stall_max_ns == 3 &&
              total->commit_wait_max_ns == 4);
    cr_assert(heard[0] == TINGE_DELAY_STALL && heard[1] == 10 && heard[2] == 3);
}

static void stats_setup(void)
{
    capture_stderr();
    enter_scratch();
}

static void stats_teardown(void)
{
    tinge_stats_file_arrange(NULL, NULL);
    leave_scratch();
}

TestSuite(stats_file, .init = stats_setup, .fini = stats_teardown);

Test(stats_file, holds_totals_generations_and_references)
{
    tinge_counts.total.cycles = 12;
    tinge_counts.total.pause_max_ns = 41001;
    tinge_counts.generations[TINGE_OLD].cycles = 5;
    tinge_counts.references[TINGE_PHANTOM].encountered = 9;
    tinge_stats_file_arrange("stats.json", "plain");
    tinge_stats_file_write();

    const char *json = file_text("stats.json");
    ASSERT_HAS(json, "{\n  \"version\": 1,\n  \"way_in\": \"plain\",\n  \"cycles\": 12,\n");
    ASSERT_HAS(json, "\n  \"pause_max_us\": 42,\n");
    ASSERT_HAS(json, "\"old\": {\n      \"cycles\": 5,");
    ASSERT_HAS(json, "\"phantom\": {\n      \"encountered\": 9,");
    cr_assert_eq(occurrences(json, "{"), occurrences(json, "}"));
    cr_assert_eq(occurrences(json, ":") - occurrences(json, "{"), occurrences(json, ","));
    cr_assert_null(strstr(json, "_ns"));
}

Test(stats_file, fits_the_largest_counts_and_replaces_a_longer_file)
{
    tinge_stats_file_arrange("stats.json", "colored");
    memset(&tinge_counts, 0xff, sizeof tinge_counts);
    tinge_stats_file_write();
    ASSERT_HAS(file_text("stats.json"), "\"enqueued\": 18446744073709551615\n    }\n  }\n}\n");

    memset(&tinge_counts, 0, sizeof tinge_counts);
    tinge_stats_file_write();
    cr_assert_null(strstr(file_text("stats.json"), "1844"));
}

Test(stats_file, child_writes_its_own_in_the_first_directory)
{
    char name[64];

    cr_assert(mkdir("%p", 0700) == 0 && chdir("%p") == 0);
    tinge_stats_file_arrange("100%%-%p.json", "malloc");
    pid_t child = fork();
    if (!child) {
        int status = chdir("/");

        tinge_stats_file_write();
        _exit(status);
    }

    cr_assert_eq(wait_for(child), 0);
    (void)snprintf(name, sizeof name, "100%%-%d.json", (int)child);
    ASSERT_HAS(file_text(name), "\"way_in\": \"malloc\"");
}

Test(stats_file, unwritable_path_is_named)
{
    tinge_stats_file_arrange("missing/stats.json", "fixed");
    tinge_stats_file_write();
    ASSERT_HAS(captured(), "/missing/stats.json: No such file or directory");
}

Test(stats_file, file_size_limit_is_an_error_and_no_signal)
{
    tinge_stats_file_arrange("stats.json", "fixed");
    set_limit(RLIMIT_FSIZE, 200);
    tinge_stats_file_write();
    ASSERT_HAS(captured(), "stats.json: File too large");
}

Test(stats_file, follows_what_is_already_on_stderr)
{
    tinge_warn("earlier");
    tinge_stats_file_arrange("/dev/stderr", "fixed");
    tinge_stats_file_write();
    ASSERT_HAS(captured(), "tinge: earlier\n{\n");
}

Test(stats_file, is_written_despite_a_lock_that_never_lifts)
{
    cr_assert_eq(flock(open("stats.json", O_CREAT | O_RDWR, 0600), LOCK_EX), 0);
    tinge_stats_file_arrange("stats.json", "fixed");
    tinge_stats_file_write();
    ASSERT_HAS(file_text("stats.json"), "\"version\"");
}

Test(snapshot, the_peak_is_never_below_what_is_being_committed)
{
    tinge_counters now;

    tinge_count_set(&tinge_counts.total.peak_committed_bytes, 2);
    tinge_count_set(&tinge_counts.total.committed_bytes, 4);
    tinge_counters_snapshot(&now);
    cr_assert_eq(now.total.peak_committed_bytes, 4);
}
