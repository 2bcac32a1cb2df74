/* main.c: tinge-leak-report. A preloaded process starts it, with its findings on standard input. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/output.h"
#include "common/array.h"
#include "common/text.h"
#include "leaks/report.h"
#include "leaks/stack.h"

static _Noreturn void refuse_input(void)
{
    errx(EXIT_FAILURE, "its input must come from libtingegc-malloc.so of the same release; see "
                       "'tinge run --leaks'");
}

static void read_header(tinge_findings *header)
{
    if (isatty(STDIN_FILENO) || fread(header, sizeof *header, 1, stdin) != 1 ||
        header->version != TINGE_FINDINGS_VERSION)
        refuse_input();
    header->program[NAME_MAX] = '\0';
    header->report_path[PATH_MAX - 1] = header->rules_path[PATH_MAX - 1] = '\0';
}

static bool read_rules(leak_report *report)
{
    const tinge_findings *header = &report->header;
    char *own = array_resize(NULL, (size_t)header->own_rules_bytes + 1, 1);

    if (fread(own, 1, header->own_rules_bytes, stdin) != header->own_rules_bytes)
        refuse_input();
    own[header->own_rules_bytes] = '\0';

    bool is_good =
        (!*header->rules_path || suppressions_read(header->rules_path, &report->known)) &&
        suppressions_add(own, "__lsan_default_suppressions()", &report->known);
    free(own);
    return is_good;
}

/* A library that was loaded twice gets one number, so that its stacks can be merged. */
static uint64_t *module_numbers;
static size_t module_count;

static void read_modules(const tinge_findings *header)
{
    char path[PATH_MAX + 1] = "";

    ARRAY_APPEND(module_numbers, module_count, 0);
    while (module_count <= header->module_count) {
        if (fread(path, PATH_MAX, 1, stdin) != 1)
            refuse_input();
        ARRAY_APPEND(module_numbers, module_count, symbols_add_module(path));
    }
}

static void renumber(tinge_found_frame *frames, size_t count)
{
    if (count > TINGE_LEAK_FRAMES)
        refuse_input();
    for (tinge_found_frame *each = frames; each < frames + count; each++)
        if (each->module != TINGE_ALLOCATOR_MODULE)
            each->module = each->module < module_count ? module_numbers[each->module] : 0;
}

static void read_leaks(leak_report *report)
{
    tinge_found_leak leak;

    while (fread(&leak, sizeof leak, 1, stdin) == 1) {
        renumber(leak.stack.frames, leak.stack.count);
        renumber(leak.owner.frames, leak.owner.count);
        leak.example.text[sizeof leak.example.text - 1] = '\0';
        ARRAY_APPEND(report->leaks, report->count, leak);
    }
}

static int match_frames(const suppressions *rules)
{
    uint8_t *answers = NULL;
    size_t count = 0;
    tinge_found_frame frame;

    while (fread(&frame, sizeof frame, 1, stdin) == 1) {
        renumber(&frame, 1);
        ARRAY_APPEND(answers, count,
                     suppressions_match(rules, symbols_describe_frame(frame)) != NULL);
    }
    if (pwrite(STDIN_FILENO, answers, count, 0) != (ssize_t)count)
        err(EXIT_FAILURE, "cannot give its answers");
    free(answers);
    return TINGE_REPORTER_CLEAN;
}

static char *expand_path(const tinge_findings *header)
{
    char *path = NULL;

    for (const char *at = header->report_path; *at; at++) {
        bool is_escape = at[0] == '%' && (at[1] == 'p' || at[1] == '%');

        at += is_escape;
        if (is_escape && *at == 'p')
            text_append(&path, "%" PRIu32, header->process);
        else
            text_append(&path, "%c", *at);
    }
    return path;
}

/* Processes that share a file take turns. Returns 0 or an error number. */
static int append_to_file(const char *path, const char *text, size_t length)
{
    if (strcmp(path, "/dev/stdout") == 0)
        return tinge_write_all(STDOUT_FILENO, text, length);

    /* O_NONBLOCK, so that a named pipe with no reader does not hang the program's exit. */
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (file < 0)
        return errno;
    fcntl(file, F_SETFL, O_APPEND);
    flock(file, LOCK_EX);

    int error = tinge_write_all(file, text, length);
    return close(file) != 0 && !error ? errno : error;
}

/* A report that its file will not take goes to stderr, rather than being lost. */
static void deliver(const leak_report *report, const char *text, size_t length)
{
    char *path = expand_path(&report->header);
    bool has_file = path && strcmp(path, "/dev/stderr") != 0;
    int error = has_file ? append_to_file(path, text, length) : 0;

    if (error)
        warnx("cannot write the report to %s: %s", path, strerror(error));
    if (error || !has_file) {
        tinge_write_all(STDERR_FILENO, text, length);
    } else if (report->count) {
        report_print_totals(report, stderr);
        fprintf(stderr, "; see %s\n", path);
    }
    free(path);
}

static void write_report(const leak_report *report)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        err(EXIT_FAILURE, "cannot compose the report");
    (report->header.wants_json ? report_print_json : report_print_text)(report, out);
    if (fclose(out) != 0)
        err(EXIT_FAILURE, "cannot compose the report");
    deliver(report, text, length);
    free(text);
}

/* It starts with every signal blocked. The rest stay so: they are meant for the program. */
static void accept_signals(void)
{
    sigset_t stoppers;

    sigemptyset(&stoppers);
    sigaddset(&stoppers, SIGINT);
    sigaddset(&stoppers, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &stoppers, NULL);
}

int main(int argc, char **argv)
{
    static leak_report report;

    accept_signals();
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc > 1 && strcmp(argv[1], "--stack") == 0) {
        stack_print(argv + 2);
        return EXIT_SUCCESS;
    }
    read_header(&report.header);
    if (!read_rules(&report))
        return TINGE_REPORTER_BAD_RULES;
    read_modules(&report.header);
    if (report.header.task == TINGE_TASK_MATCH)
        return match_frames(&report.known);
    read_leaks(&report);
    report_group(&report);
    if (report.count || report.header.wants_empty_report)
        write_report(&report);
    return report.count ? TINGE_REPORTER_LEAKS : TINGE_REPORTER_CLEAN;
}
