/* main.c: runs one job, checks its output, and prints what it measured as JSON.
 *
 * A job is a shell script that puts $RUN before each command that is to be measured. That starts
 * this program again, which runs the command behind the peer's prefix and logs what it cost. The
 * scripts split $RUN at blanks, so it names this program and its files through /proc. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/flags.h"
#include "common/json.h"
#include "common/text.h"
#include "common/units.h"

#define MEASURE "--measure"
#define PREFIX_VARIABLE "BENCH_PREFIX"
#define SHOWN_ERROR_BYTES 4000

typedef struct cost {
    uint64_t wall_ns, cpu_ns, peak_rss_bytes;
} cost;

static uint64_t ns_of(struct timeval span)
{
    return (uint64_t)span.tv_sec * TINGE_SECOND + (uint64_t)span.tv_usec * 1000;
}

/* Returns its status, as a shell gives it. A descriptor that is negative is left as it is. */
static int execute(char *const *words, int output, int errors, cost *spent)
{
    uint64_t start_ns = tinge_now_ns();
    pid_t child = fork();
    struct rusage usage;
    int status;

    if (child == 0) {
        if (output < 0 || (dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0))
            execvp(words[0], words);
        err(127, "cannot run %s", words[0]);
    }
    if (child < 0 || wait4(child, &status, 0, &usage) != child)
        err(EXIT_FAILURE, "cannot run %s", words[0]);
    *spent = (cost){ tinge_now_ns() - start_ns, ns_of(usage.ru_utime) + ns_of(usage.ru_stime),
                     (uint64_t)usage.ru_maxrss * 1024 };
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int measure(const char *log_path, char **command, size_t count)
{
    json_t *prefix = json_loads(getenv(PREFIX_VARIABLE), 0, NULL);
    size_t before = json_array_size(prefix);
    char **words = calloc(before + count + 1, sizeof(*words));
    int log = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    cost spent;

    if (!prefix || !words || log < 0)
        errx(EXIT_FAILURE, MEASURE " works only inside a job");
    for (size_t i = 0; i < before; i++)
        words[i] = (char *)json_string_value(json_array_get(prefix, i));
    memcpy(words + before, command, count * sizeof(*words));

    int status = execute(words, -1, -1, &spent);
    if (write(log, &spent, sizeof(spent)) != sizeof(spent))
        err(EXIT_FAILURE, "cannot log what %s cost", command[0]);
    free(words);
    json_decref(prefix);
    return status;
}

static FILE *scratch_file(void)
{
    FILE *file = tmpfile();

    if (!file || fcntl(fileno(file), F_SETFD, FD_CLOEXEC) != 0)
        err(EXIT_FAILURE, "cannot make a temporary file");
    return file;
}

static short_text path_of(FILE *file)
{
    return short_printf("/proc/%d/fd/%d", getpid(), fileno(file));
}

/* Closes the file. The caller frees the result. */
static char *text_in(FILE *file)
{
    char *text = NULL;
    size_t capacity = 0;

    rewind(file);
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = text_printf("%s", "");
    }
    fclose(file);
    return text;
}

static void set_environment(char **prefix, uint64_t size, FILE *log, FILE *figures)
{
    json_t *words = json_array();

    for (; *prefix; prefix++)
        json_array_append_new(words, json_string_nocheck(*prefix));

    char *text = json_dumps(words, 0);
    char *run = text_printf("/proc/%d/exe " MEASURE " %s", getpid(), path_of(log).text);
    if (!text)
        errx(EXIT_FAILURE, "a word of the prefix is not UTF-8");
    setenv(PREFIX_VARIABLE, text, 1);
    setenv("RUN", run, 1);
    setenv("SIZE", short_printf("%ju", (uintmax_t)size).text, 1);
    setenv("FIGURES", path_of(figures).text, 1);
    free(run);
    free(text);
    json_decref(words);
}

/* The loader only warns of a library that it cannot preload, and the job then runs without it. */
static void run_checked(const char *script, const char *expected_path)
{
    FILE *output = scratch_file(), *errors = scratch_file(), *expected = fopen(expected_path, "re");
    cost whole;

    if (!expected)
        err(EXIT_FAILURE, "cannot read %s", expected_path);

    char *const words[] = { (char *)"/bin/sh", (char *)script, NULL };
    int status = execute(words, fileno(output), fileno(errors), &whole);
    char *wanted = text_in(expected), *got = text_in(output), *said = text_in(errors);
    const char *fault = status                                ? "failed"
                        : strstr(said, "cannot be preloaded") ? "ran without its library"
                        : strcmp(got, wanted) != 0            ? "gave the wrong output"
                                                              : NULL;
    if (fault)
        errx(EXIT_FAILURE, "%s %s, with status %d\n%.*s", script, fault, status, SHOWN_ERROR_BYTES,
             said);
    free(wanted);
    free(got);
    free(said);
}

/* Times are the sum over the commands, and memory is the peak of the largest. */
static void report_costs(json_t *result, FILE *log)
{
    json_t *run = put_object(result, "run");
    cost total = { 0 };

    for (cost each; fread(&each, sizeof(each), 1, log) == 1;) {
        total.wall_ns += each.wall_ns;
        total.cpu_ns += each.cpu_ns;
        if (each.peak_rss_bytes > total.peak_rss_bytes)
            total.peak_rss_bytes = each.peak_rss_bytes;
    }
    if (!total.wall_ns)
        errx(EXIT_FAILURE, "the job ran nothing behind $RUN");
    put_count(run, "wall_ns", total.wall_ns);
    put_count(run, "cpu_ns", total.cpu_ns);
    put_count(result, "peak_rss_bytes", total.peak_rss_bytes);
}

int main(int argc, char **argv)
{
    const char *script = NULL, *expected = NULL;
    uint64_t size = 0;
    const flag flags[] = {
        { "--script", "FILE", "the job", .text = &script },
        { "--expected", "FILE", "what it must print", .text = &expected },
        { "--size", "N", "given to the job as SIZE", .count = &size },
        { 0 },
    };
    const command_line line = {
        .command = argv[0],
        .synopsis = "--script FILE --expected FILE [--size N] [-- PREFIX...]",
        .description = "One job for 'tinge bench', whose --dry-run prints these command lines.",
        .tables = { flags },
    };

    if (argc > 3 && strcmp(argv[1], MEASURE) == 0)
        return measure(argv[2], argv + 3, (size_t)argc - 3);
    flags_parse(&line, argc, argv);
    if (!script || !expected)
        flags_fail(&line, "it needs --script and --expected");

    /* A job that touched the terminal could be stopped. */
    if (!freopen("/dev/null", "r", stdin))
        err(EXIT_FAILURE, "cannot open /dev/null");

    FILE *log = scratch_file(), *figures = scratch_file();
    set_environment(argv, size, log, figures);
    run_checked(script, expected);

    json_t *own_figures = json_loadf(figures, 0, NULL);
    json_t *result = own_figures ? own_figures : json_object();
    report_costs(result, log);
    return document_print(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}
