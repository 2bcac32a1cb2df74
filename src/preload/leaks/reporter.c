/* reporter.c: the reporter is a grandchild. The child between sends no signal as it ends, and a
 * plain wait does not see it, so the program meets neither process and none of their descriptors.
 */
#include "preload/leaks/reporter.h"

#include "base/sys.h"
#include "os/memory.h"
#include "os/settings.h"
#include "preload/leaks/census.h"
#include "preload/leaks/sites.h"
#include "telemetry/output.h"
#include "unaided/farewell.h"
#include "unaided/suspend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COULD_NOT_RUN 127

static struct plan {
    tinge_findings header;
    char reporter_path[PATH_MAX];
} * plan;

static bool copy_path(char to[PATH_MAX], const char *path)
{
    tinge_text text = tinge_text_in(to, PATH_MAX);

    if (path && *path != '/' && TINGE_SYS(SYS_getcwd, to, PATH_MAX) > 0) {
        text.length = strlen(to);
        tinge_text_add(&text, "/");
    }
    tinge_text_add(&text, "%s", path ? path : "");
    return !text.cut;
}

bool tinge_reporter_init(void)
{
    const tinge_leak_settings *settings = &tinge_config.leaks;

    plan = tinge_meta_map(sizeof *plan);
    return plan && copy_path(plan->header.report_path, settings->report_path) &&
           copy_path(plan->header.suppressions_path, settings->suppressions_path) &&
           copy_path(plan->reporter_path,
                     settings->reporter_path ? settings->reporter_path : TINGE_LEAK_REPORTER_PATH);
}

static bool send_bytes(const void *bytes, size_t length)
{
    return tinge_write_all(STDIN_FILENO, bytes, length) == 0;
}

static bool send_leak(const tinge_found_leak *leak)
{
    return send_bytes(leak, sizeof *leak);
}

static bool send_findings(void)
{
    plan->header.module_count = tinge_module_count();
    return send_bytes(&plan->header, sizeof plan->header) &&
           send_bytes(tinge_module_path(1), (size_t)plan->header.module_count * PATH_MAX) &&
           tinge_census_each(send_leak);
}

static void move_descriptor(long from, long to)
{
    if (from != to)
        TINGE_SYS(SYS_dup3, from, to, 0);
}

/* The child's status, or COULD_NOT_RUN. */
static int await_child(long child)
{
    int status = 0;
    long result = child;

    while (child > 0 && (result = TINGE_SYS(SYS_wait4, child, &status, __WALL)) == -EINTR)
        continue;
    return result > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : COULD_NOT_RUN;
}

/* Its environment is empty, so it is not preloaded, and asks no server for debugging data. */
static int start_reporter(void)
{
    char *arguments[] = { plan->reporter_path, NULL };
    const uint64_t default_action[4] = { 0 };

    /* A program that ignores this signal would have the status thrown away. */
    TINGE_SYS(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));

    long child = TINGE_SYS(SYS_clone, SIGCHLD);
    if (child != 0)
        return await_child(child);
    TINGE_SYS(SYS_execve, arguments[0], arguments, arguments + 1);
    return COULD_NOT_RUN;
}

static int act_as_go_between(void)
{
    int errors = tinge_farewell_descriptor();

    move_descriptor(errors >= 0 ? errors : TINGE_SYS(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY),
                    STDERR_FILENO);
    /* This leaves room for the next, in a program that has run out of descriptors. */
    TINGE_SYS(SYS_close, STDIN_FILENO);
    for (int descriptor = STDERR_FILENO + 1; descriptor < 16; descriptor++)
        TINGE_SYS(SYS_close, descriptor);
    if (TINGE_SYS(SYS_memfd_create, "tinge-findings", 0) != STDIN_FILENO || !send_findings())
        return COULD_NOT_RUN;
    TINGE_SYS(SYS_lseek, STDIN_FILENO, 0, SEEK_SET);
    return start_reporter();
}

static int run_in_child(void)
{
    /* Signals stay blocked in the child, where none of the program's handlers may run. */
    uint64_t mask = tinge_signals_block();
    long child = TINGE_SYS(SYS_clone, 0);

    /* QEMU makes only children that signal their end. */
    if (child == -EINVAL)
        child = TINGE_SYS(SYS_clone, SIGCHLD);
    if (child == 0)
        TINGE_SYS(SYS_exit_group, act_as_go_between());
    tinge_signals_restore(mask);
    return await_child(child);
}

tinge_leak_verdict tinge_reporter_run(bool is_at_exit, bool even_if_empty)
{
    tinge_findings *header = &plan->header;
    tinge_leak_amount total = tinge_census_total();
    tinge_text program = tinge_text_in(header->program, sizeof header->program);

    if (!total.blocks && !even_if_empty)
        return TINGE_LEAKS_NONE;
    tinge_text_add(&program, "%s", tinge_farewell_program());
    header->version = TINGE_FINDINGS_VERSION;
    header->process = (uint32_t)tinge_process_id();
    header->is_at_exit = is_at_exit;
    header->wants_json = tinge_config.leaks.json;
    header->wants_empty_report = even_if_empty;

    int status = run_in_child();
    if (status == TINGE_REPORTER_CLEAN || status == TINGE_REPORTER_LEAKS)
        return status == TINGE_REPORTER_CLEAN ? TINGE_LEAKS_NONE : TINGE_LEAKS_FOUND;
    tinge_farewell_say("%" PRIu64 " bytes leaked in %" PRIu64 " blocks, but there is no report: "
                       "%s %s",
                       total.bytes, total.blocks, plan->reporter_path,
                       status == COULD_NOT_RUN ? "could not be run" : "failed");
    return TINGE_LEAKS_UNKNOWN;
}
