/* helper.c: the helper is a grandchild. The child between sends no signal as it ends, and a plain
 * wait does not see it, so the program meets neither process and none of their descriptors. Both
 * borrow the program's memory, which a fork would have to copy. */
#include "unaided/origins/helper.h"

#include "base/output.h"
#include "os/memory.h"
#include "os/signals.h"
#include "settings/settings.h"
#include "unaided/farewell.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (64 * TINGE_KIB)

static struct paths {
    char helper[PATH_MAX], report[PATH_MAX], rules[TINGE_RULE_SETS][PATH_MAX];
} * paths;

static const char *own_suppressions = "";
static const char *error_path;

/* Shared memory, so that the answers come back from an emulator's fork too. */
typedef struct errand {
    _Alignas(16) char stacks[2][STACK_BYTES];
    const tinge_helper_job *job;
    tinge_findings header;
    uint8_t answers[];
} errand;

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

bool tinge_helper_init(void)
{
    const tinge_leak_settings *leaks = &tinge_config.leaks;

    paths = tinge_meta_map(sizeof *paths);
    return paths && copy_path(paths->report, leaks->report_path) &&
           copy_path(paths->rules[TINGE_RULES_SUPPRESSIONS], leaks->suppressions_path) &&
           copy_path(paths->rules[TINGE_RULES_COLLECT_ONLY], tinge_config.collect_only_path) &&
           copy_path(paths->helper,
                     leaks->reporter_path ? leaks->reporter_path : TINGE_LEAK_REPORTER_PATH);
}

const char *tinge_helper_path(void)
{
    return paths->helper;
}

const char *tinge_helper_rules_path(tinge_rule_set rules)
{
    return paths->rules[rules];
}

void tinge_helper_set_own_suppressions(const char *text)
{
    own_suppressions = text ? text : "";
}

void tinge_helper_set_error_file(const char *path)
{
    error_path = path;
}

static const char *own_rules(tinge_rule_set rules)
{
    return rules == TINGE_RULES_SUPPRESSIONS ? own_suppressions : "";
}

bool tinge_helper_has_rules(tinge_rule_set rules)
{
    return paths && (*paths->rules[rules] || *own_rules(rules));
}

bool tinge_helper_send(const void *bytes, size_t length)
{
    return tinge_write_all(STDIN_FILENO, bytes, length) == 0;
}

static bool send_findings(const errand *run)
{
    return tinge_helper_send(&run->header, sizeof run->header) &&
           tinge_helper_send(own_rules(run->job->rules), run->header.own_rules_bytes) &&
           tinge_helper_send(tinge_module_path(1), (size_t)run->header.module_count * PATH_MAX) &&
           run->job->send_items(run->job->context);
}

static int await_child(long child)
{
    int status = 0;
    long result = child;

    while (child > 0 && (result = TINGE_SYS(SYS_wait4, child, &status, __WALL)) == -EINTR)
        continue;
    return result > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : TINGE_HELPER_COULD_NOT_RUN;
}

/* Its environment is empty, so it is not preloaded, and asks no server for debugging data. */
static int become_helper(void *unused)
{
    char *arguments[] = { paths->helper, NULL };

    (void)unused;
    TINGE_SYS(SYS_execve, arguments[0], arguments, arguments + 1);
    return TINGE_HELPER_COULD_NOT_RUN;
}

/* A cycle's report follows a redirected stderr, as all of libgc's messages do. */
static long find_errors(tinge_occasion occasion)
{
    if (error_path)
        return TINGE_SYS(SYS_openat, AT_FDCWD, error_path, O_WRONLY | O_APPEND | O_NOCTTY);
    return occasion == TINGE_IN_A_CYCLE ? STDERR_FILENO : tinge_farewell_descriptor();
}

/* Closing a few leaves room for the input in a program that has run out. A report may go to any of
 * the rest. Otherwise none may stay, or one that the program closed meanwhile would stay open. */
static void arrange_descriptors(const tinge_helper_job *job)
{
    long errors = find_errors(job->occasion);

    if (errors < 0)
        errors = TINGE_SYS(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    if (errors != STDERR_FILENO)
        TINGE_SYS(SYS_dup3, errors, STDERR_FILENO, 0);
    TINGE_SYS(SYS_close, STDIN_FILENO);
    for (int descriptor = STDERR_FILENO + 1; descriptor < 16; descriptor++)
        TINGE_SYS(SYS_close, descriptor);
    if (job->task == TINGE_TASK_MATCH)
        TINGE_SYS(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
}

static int act_as_go_between(void *untyped)
{
    errand *run = untyped;
    size_t answer_count = run->job->answer_count;

    arrange_descriptors(run->job);
    if (TINGE_SYS(SYS_memfd_create, "tinge-findings", 0) != STDIN_FILENO || !send_findings(run))
        return TINGE_HELPER_COULD_NOT_RUN;
    TINGE_SYS(SYS_lseek, STDIN_FILENO, 0, SEEK_SET);

    /* A program that ignores this signal would have the status thrown away. */
    tinge_signal_act(SIGCHLD, &(tinge_kernel_action){ 0 }, NULL);

    int status = await_child(
        clone(become_helper, run->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
    if (TINGE_SYS(SYS_pread64, STDIN_FILENO, run->answers, answer_count, 0) != (long)answer_count)
        return TINGE_HELPER_COULD_NOT_RUN;
    return status;
}

static int run_in_child(errand *run)
{
    /* Signals stay blocked in the child, where none of the program's handlers may run. */
    uint64_t mask = tinge_signals_block();
    int child = clone(act_as_go_between, run->stacks[0] + STACK_BYTES, CLONE_VM, run);

    /* QEMU makes only threads and forks. */
    if (child < 0 && errno == EINVAL)
        child = clone(act_as_go_between, run->stacks[0] + STACK_BYTES, SIGCHLD, run);
    tinge_signals_restore(mask);
    return await_child(child);
}

static void fill_header(tinge_findings *header, const tinge_helper_job *job)
{
    header->version = TINGE_FINDINGS_VERSION;
    header->task = job->task;
    header->process = (uint32_t)tinge_process_id();
    header->module_count = tinge_module_count();
    header->own_rules_bytes = (uint32_t)strlen(own_rules(job->rules));
    header->occasion = (uint8_t)job->occasion;
    header->wants_json = tinge_config.leaks.json;
    header->wants_empty_report = job->wants_empty_report;
    memcpy(header->program, tinge_farewell_program(), sizeof header->program);
    memcpy(header->report_path, paths->report, PATH_MAX);
    memcpy(header->rules_path, paths->rules[job->rules], PATH_MAX);
}

int tinge_helper_run(const tinge_helper_job *job)
{
    size_t bytes = sizeof(errand) + job->answer_count;
    long mapped = tinge_sys_map(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    errand *run = (errand *)mapped;
    int saved_errno = errno;

    if (mapped < 0)
        return TINGE_HELPER_COULD_NOT_RUN;
    run->job = job;
    fill_header(&run->header, job);

    int status = run_in_child(run);
    if (job->answer_count)
        memcpy(job->answers, run->answers, job->answer_count);
    tinge_sys_unmap((uintptr_t)mapped, bytes);
    errno = saved_errno;
    return status;
}
