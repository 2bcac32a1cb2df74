#include "tinge/leak_flags.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/locate.h"
#include "common/units.h"
#include "leaks/suppressions.h"
#include "tinge/output_path.h"
#include "tinge/preload.h"

static const char *const format_names[] = { "text", "json", NULL };

static struct {
    bool on, on_given;
    bool children, children_given;
    bool has_details;
    int format;
    uint64_t status;
    bool status_given;
    const char *report_path, *suppressions_path, *signal;
} options = { .format = -1 };

const flag leak_flags[] = {
    { "--leaks", NULL, "report leaks at exit, and fail if there are any", .on = &options.on,
      .given = &options.on_given },
    { "--leak-format", "FORMAT", "text (default) or json", .choice = &options.format,
      .choices = format_names, .given = &options.has_details },
    { "--leak-report", "FILE", "write reports there, not to stderr; %p is the process id",
      .text = &options.report_path, .given = &options.has_details },
    { "--leak-suppressions", "FILE", "leave out the leaks that it lists",
      .text = &options.suppressions_path, .given = &options.has_details },
    { "--leak-status", "N", "the status that leaks give: 23 by default; 0 never fails",
      .count = &options.status, .most = 255, .given = &options.status_given },
    { "--leak-signal", "SIGNAL", "also report whenever this signal comes, such as USR2",
      .text = &options.signal, .given = &options.has_details },
    { "--leak-children", NULL, "check the processes that it starts too (default), or =off",
      .on = &options.children, .given = &options.children_given },
    { 0 },
};

void leak_flags_export(const command_line *line)
{
    int number;

    if (options.on_given || options.has_details || options.status_given || options.children_given)
        set_variable("TINGE_LEAKS", options.on || !options.on_given ? "1" : "0");
    if (options.format >= 0)
        set_variable("TINGE_LEAK_FORMAT", format_names[options.format]);
    set_output_path(line, "--leak-report", "TINGE_LEAK_REPORT", options.report_path);
    if (options.suppressions_path)
        set_variable("TINGE_LEAK_SUPPRESSIONS", options.suppressions_path);
    if (options.status_given)
        set_variable("TINGE_LEAK_STATUS", short_printf("%u", (unsigned)options.status).text);
    if (options.signal && !tinge_parse_signal(options.signal, &number))
        flags_fail(line, "--leak-signal cannot be '%s'; it accepts " TINGE_ACCEPTED_SIGNAL,
                   options.signal);
    if (options.signal)
        set_variable("TINGE_LEAK_SIGNAL", options.signal);
    if (options.children_given)
        set_variable("TINGE_LEAK_CHILDREN", options.children ? "1" : "0");
}

/* A mistake in it would otherwise show only once something leaks. */
void rules_prepare(const char *variable, const char *path)
{
    suppressions list;

    if (!suppressions_read(path, &list))
        exit(EXIT_USAGE);
    suppressions_free(&list);

    char *absolute = realpath(path, NULL);
    if (absolute)
        set_variable(variable, absolute);
    free(absolute);
}

void reporter_prepare(void)
{
    char *reporter =
        locate_or_exit(FILE_HELPER, "tools/leaks", "tinge-leak-report", EXIT_CANNOT_PRELOAD);

    set_variable("TINGE_LEAK_REPORTER", reporter);
    free(reporter);
}

void reporter_offer(void)
{
    char *reporter = locate(FILE_HELPER, "tools/leaks", "tinge-leak-report");

    if (reporter)
        set_variable("TINGE_LEAK_REPORTER", reporter);
    free(reporter);
}

void leak_reports_prepare(const tinge_leak_settings *settings)
{
    const char *report_path = options.report_path;

    if (settings->suppressions_path)
        rules_prepare("TINGE_LEAK_SUPPRESSIONS", settings->suppressions_path);
    /* Reports are appended. A file that is not there, or a device, needs no emptying. */
    if (report_path && strncmp(report_path, "/dev/std", strlen("/dev/std")) != 0)
        (void)!truncate(report_path, 0);
    set_variable("TINGE_LEAK_PID", short_printf("%d", (int)getpid()).text);
}
