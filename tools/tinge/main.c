/* main.c: the `tinge` command, which hands over to a subcommand. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "common/flags.h"
#include "common/text.h"
#include "tinge/commands.h"

typedef struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} subcommand;

static const subcommand subcommands[] = {
    { "run", run_main, "run a program with Tinge as its malloc" },
    { "bench", bench_main, "measure pauses, latency, throughput and footprint" },
    { "report", report_main, "draw a benchmark's or a program's recorded run as a web page" },
    { "stress", stress_main, "check the collector against a model, under random load" },
    { "doctor", doctor_main, "say what this kernel offers, and what each absence costs" },
    { 0 },
};

static void print_subcommands(FILE *out)
{
    fputs("\nCommands:\n", out);
    for (const subcommand *s = subcommands; s->name; s++)
        fprintf(out, "  %-10s%s\n", s->name, s->summary);
    fputs("\n'tinge COMMAND --help' describes each, and 'man tinge' all of them.\n", out);
}

static const subcommand *find_subcommand(const command_line *line, const char *name)
{
    char *names = NULL;

    for (const subcommand *s = subcommands; name && s->name; s++) {
        if (strcmp(name, s->name) == 0)
            return s;
    }
    for (const subcommand *s = subcommands; s->name; s++)
        text_append(&names, " %s", s->name);
    if (!name)
        flags_fail(line, "it needs a command, one of%s", names);
    flags_fail(line, "there is no command '%s'; there are%s", name, names);
}

/* `tinge help [COMMAND]` is `tinge [COMMAND] --help`. */
static void rewrite_help(int argc, char **argv)
{
    static char help[] = "--help";

    if (argc < 2 || strcmp(argv[1], "help") != 0)
        return;
    argv[1] = argc > 2 ? argv[2] : help;
    if (argc > 2)
        argv[2] = help;
}

int main(int argc, char **argv)
{
    bool version = false;
    const flag flags[] = {
        { "--version", NULL, "show the version", .on = &version },
        { 0 },
    };
    const command_line line = {
        .command = "tinge",
        .synopsis = "COMMAND [OPTIONS]",
        .description = "Tools for Tinge, a concurrent, compacting garbage collector for C.",
        .tables = { flags },
        .print_more_help = print_subcommands,
        .operand_ends_flags = true,
    };
    int status = EXIT_SUCCESS;

    rewrite_help(argc, argv);
    argc = flags_parse(&line, argc, argv);
    if (version)
        puts("tinge " TINGE_PROJECT_VERSION);
    else
        status = find_subcommand(&line, argv[0])->main(argc, argv);

    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)))
        err(EXIT_FAILURE, "cannot write the output");
    return status;
}
