/* command.c: the command line of `tinge report`, and the page around its sections. */
#include "report/command.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/array.h"
#include "common/flags.h"
#include "report/pages.h"

#define NS_A_SECOND 1e9

typedef struct page {
    FILE *out;
    input *inputs;
    size_t input_count;
    trial_list trials; /* of all the benchmarks */
} page;

static void gather_trials(page *p)
{
    size_t index;
    const json_t *result;

    for (const input *in = p->inputs; in < p->inputs + p->input_count; in++) {
        if (in->kind != INPUT_BENCH)
            continue;
        json_array_foreach(json_object_get(in->document, "results"), index, result)
            ARRAY_APPEND(p->trials.at, p->trials.count, (recorded_trial){ in, result });
    }
}

static bool have_same_workload(const recorded_trial *a, const recorded_trial *b)
{
    return json_equal(json_object_get(a->result, "workload"),
                      json_object_get(b->result, "workload"));
}

static void write_title(const page *p, bool as_link, size_t number, const char *title)
{
    fprintf(p->out, as_link ? "<a href=\"#s%zu\">" : "<h2 id=\"s%zu\">", number);
    html_text(p->out, title);
    fputs(as_link ? "</a>\n" : "</h2>\n", p->out);
}

/* A section for each workload, and then for each other file; or only links to them. */
static void write_sections(const page *p, bool as_links)
{
    size_t number = 0;

    for (size_t i = 0; i < p->trials.count; i++) {
        trial_list trials = trials_led_by(p->trials, i, have_same_workload);

        if (trials.count > 0)
            write_title(p, as_links, ++number, text_at(trials.at[0].result, "workload"));
        if (trials.count > 0 && !as_links)
            write_workload(p->out, trials);
        free(trials.at);
    }
    for (const input *in = p->inputs; in < p->inputs + p->input_count; in++) {
        if (in->kind == INPUT_BENCH)
            continue;
        write_title(p, as_links, ++number, input_name(in));
        if (!as_links)
            (in->kind == INPUT_TRACE ? write_trace : write_stats)(p->out, in);
    }
}

/* Says how to get the charts that these files cannot give. */
static void write_advice(const page *p)
{
    bool has_trace = false, has_sweep = false;

    for (size_t i = 0; i < p->input_count; i++)
        has_trace |= p->inputs[i].kind == INPUT_TRACE;
    for (size_t i = 0; i < p->trials.count; i++)
        has_sweep |= text_at(p->trials.at[i].result, "sweep") != NULL;

    if (!has_trace)
        fprintf(p->out,
                "<p>Heap use over time and mutator utilisation need a trace: add the files of "
                "<code>%s</code>.</p>\n",
                p->trials.count ? "tinge bench --trace DIRECTORY" : "TINGE_TRACE=FILE");
    if (p->trials.count && !has_sweep)
        fputs("<p>For time against heap size, add the output of <code>tinge bench --sweep "
              "heap-factor --json</code>.</p>\n",
              p->out);
}

/* The policy lets the page load nothing and run nothing, whatever it may hold. */
static void write_page(const page *p)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>Tinge report: ",
          p->out);
    html_text(p->out, input_name(&p->inputs[0]));
    fputs("</title>\n", p->out);
    style_write(p->out);
    fputs("</head><body>\n<h1>Tinge report</h1>\n<nav>", p->out);
    write_sections(p, true);
    fputs("</nav>\n", p->out);
    for (size_t i = 0; i < p->input_count; i++) {
        if (p->inputs[i].kind == INPUT_BENCH)
            write_conditions(p->out, &p->inputs[i]);
    }
    write_advice(p);
    write_sections(p, false);
    fputs("</body></html>\n", p->out);
}

static void check_output(const command_line *line, const char *output, char **paths)
{
    struct stat out, in;

    if (!output && isatty(STDOUT_FILENO))
        flags_fail(line, "the page is HTML: give --output FILE, or redirect it");
    for (; output && *paths; paths++) {
        if (stat(output, &out) == 0 && stat(*paths, &in) == 0 && out.st_dev == in.st_dev &&
            out.st_ino == in.st_ino)
            flags_fail(line, "--output cannot be '%s', which it is to read", output);
    }
}

/* The output is opened only once every input has been read, so a refusal leaves it alone. */
static void publish(page *p, const char *output, bool as_picture)
{
    trial_list charted = first_with_latency(p->trials);

    if (as_picture && charted.count == 0)
        errx(EXIT_FAILURE, "--svg needs a benchmark that measured latency, such as cache-hot");
    p->out = output ? fopen(output, "we") : stdout;
    if (!p->out)
        err(EXIT_FAILURE, "cannot write %s", output);
    if (as_picture)
        write_latency_picture(p->out, charted);
    else
        write_page(p);
    free(charted.at);
    if (output && (fflush(p->out) != 0 || ferror(p->out) || fclose(p->out) != 0))
        err(EXIT_FAILURE, "cannot write %s", output);
}

int report_main(int argc, char **argv)
{
    const char *output = NULL;
    bool as_picture = false;
    double from_seconds = 0, to_seconds = INFINITY;
    input_options options = { .partial = false };
    const flag flags[] = {
        { "--output", "FILE", "write the page there, not to the standard output", .text = &output },
        { "--from", "TIME", "show traces from this long after their start",
          .seconds = &from_seconds },
        { "--to", "TIME", "show traces up to this long after their start", .seconds = &to_seconds },
        { "--partial", NULL, "show a truncated trace as far as it goes", .on = &options.partial },
        { "--svg", NULL, "draw only the first chart of latency, as an SVG file",
          .on = &as_picture },
        { 0 },
    };
    const command_line line = {
        .command = "tinge report",
        .synopsis = "[OPTIONS] FILE...",
        .description =
            "Draws recorded runs as one HTML page that needs no network. A file is the output of\n"
            "'tinge bench --json', a trace (TINGE_TRACE) or statistics (TINGE_STATS); - is the\n"
            "standard input. The status is 1 if a file cannot be used.",
        .tables = { flags },
    };
    page p = { .input_count = (size_t)flags_parse(&line, argc, argv) };

    if (p.input_count == 0)
        flags_fail(&line, "it needs a file: a benchmark's JSON, a trace or statistics");
    if (to_seconds <= from_seconds)
        flags_fail(&line, "--to must be later than --from");
    check_output(&line, output, argv);
    options.wanted = (interval){ from_seconds * NS_A_SECOND, to_seconds * NS_A_SECOND };

    p.inputs = array_zeroed(p.input_count, sizeof(*p.inputs));
    for (size_t i = 0; i < p.input_count; i++)
        p.inputs[i] = input_read(argv[i], &options);
    gather_trials(&p);
    publish(&p, output, as_picture);

    for (size_t i = 0; i < p.input_count; i++)
        input_free(&p.inputs[i]);
    free(p.inputs);
    free(p.trials.at);
    return EXIT_SUCCESS;
}
