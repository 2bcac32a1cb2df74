/* command.c: turns the command line of `tinge bench` into a session, and prints its report. */
#include "bench/driver/command.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/driver/session.h"
#include "bench/driver/table.h"
#include "common/text.h"
#include "common/units.h"
#include "os/machine.h"
#include "settings/settings.h"

#define MAX_PEERS 32

typedef struct peer_list {
    peer *at[MAX_PEERS];
    size_t count;
} peer_list;

typedef struct request {
    command_line line;
    plan_options options;
    bool compare, dry_run;
    uint64_t runs;
    double most_seconds;
    const char *peer_names, *sweep, *trace_directory;
    peer_list peers;
} request;

static void print_choices(FILE *out)
{
    fputs("\nWorkloads, each after its family, which names all its members (as do standard and "
          "all):\n",
          out);
    for (const workload *w = catalog; w->name; w++)
        fprintf(out, "  %-14s%-15s%s\n", w->family, w->name, w->summary);
    fputs("\nPeers:\n", out);
    for (const peer *p = peers; p->name; p++)
        fprintf(out, "  %-19s%s\n", p->name, p->summary);
}

static _Noreturn void refuse_peer(const request *r, const char *name)
{
    char *names = NULL;

    for (const peer *p = peers; p->name; p++)
        text_append(&names, " %s", p->name);
    flags_fail(&r->line, "--peers cannot include '%s'; it accepts%s", name, names);
}

static void add_peer(request *r, peer *p)
{
    for (size_t i = 0; i < r->peers.count; i++) {
        if (r->peers.at[i] == p)
            return;
    }
    if (!peer_is_installed(p))
        errx(EXIT_FAILURE, "the peer %s is missing: %s", p->name, p->advice);
    r->peers.at[r->peers.count++] = p;
}

static void add_listed_peers(request *r)
{
    char *list = text_printf("%s", r->peer_names), *rest = list;

    for (char *name; (name = strsep(&rest, ","));) {
        peer *p = peer_find(name + strspn(name, " "));

        if (!p)
            refuse_peer(r, name);
        add_peer(r, p);
    }
    free(list);
}

static void choose_peers(request *r, session *s)
{
    const workload_options *common = &r->options.common;

    if (common->mode_given || !r->peer_names)
        add_peer(r, &peers[common->mode]);
    if (r->peer_names) {
        add_listed_peers(r);
        return;
    }
    for (peer *p = peers; r->compare && p->name; p++) {
        if (!p->compared || (common->mode_given && peer_is_tinge(p)))
            continue;
        if (peer_is_installed(p))
            add_peer(r, p);
        else
            session_note_missing(s, p);
    }
}

static peer_list usual_peers_of(session *s, const workload *w)
{
    char *list = text_printf("%s", w->usual_peers), *rest = list;
    peer_list usual = { .count = 0 };

    for (char *name; (name = strsep(&rest, ","));) {
        peer *p = peer_find(name);

        if (peer_is_installed(p))
            usual.at[usual.count++] = p;
        else
            session_note_missing(s, p);
    }
    free(list);
    return usual;
}

static void check_fits(const request *r, const workload *w, const plan *p)
{
    double live_bytes = plan_peak_live_bytes(p, tinge_object_bytes);
    double memory_bytes = (double)tinge_machine_read("").memory_bytes;

    if (live_bytes > memory_bytes)
        flags_fail(&r->line, "%s would keep %s alive, and this machine has %s; see --live, --split",
                   w->name, format_bytes(live_bytes).text, format_bytes(memory_bytes).text);
    if (p->max_heap_bytes && live_bytes > (double)p->max_heap_bytes)
        flags_fail(&r->line, "--max-heap cannot be %s: %s keeps %s alive; see --live",
                   format_bytes((double)p->max_heap_bytes).text, w->name,
                   format_bytes(live_bytes).text);
}

static void add_trials(const request *r, session *s, const workload *w, const char *sweep)
{
    plan p = workload_plan(w, &r->options);

    workload_check_cpus(&r->line, &r->options.common);
    check_fits(r, w, &p);

    peer_list chosen = w->usual_peers && !r->peer_names && !r->options.common.mode_given
                           ? usual_peers_of(s, w)
                           : r->peers;
    for (size_t i = 0; i < chosen.count; i++) {
        if (peer_can_run(chosen.at[i], p.kind))
            session_add(s, (trial){ .workload = w,
                                    .peer = chosen.at[i],
                                    .plan = p,
                                    .most_seconds = r->most_seconds,
                                    .sweep = sweep ? text_printf("%s", sweep) : NULL });
    }
}

/* The sweep as "flag=a,b,c". */
static const char *full_sweep(const request *r)
{
    static const char *const usual[] = {
        "heap-factor=1.25,1.5,2,4", "threads=1,2,8,64", "live=100M,500M,2G",
        "no-limit=off,on",          "cpus=1,2",         "sleep=off,on"
    };
    size_t length = strcspn(r->sweep, "=");

    for (size_t i = 0; i < sizeof(usual) / sizeof(usual[0]); i++) {
        if (strncmp(r->sweep, usual[i], length) == 0 && usual[i][length] == '=')
            return r->sweep[length] ? r->sweep : usual[i];
    }
    flags_fail(&r->line,
               "--sweep cannot be '%s'; it accepts heap-factor, threads, cpus, live, "
               "no-limit or sleep, alone or with values, as in threads=1,2,8",
               r->sweep);
}

/* Each value is parsed as the flag itself would be. */
static void add_swept_trials(request *r, session *s, const workload *w)
{
    char *sweep = text_printf("%s", full_sweep(r)), *rest = sweep;
    const char *name = strsep(&rest, "=");

    for (const char *value; (value = strsep(&rest, ","));) {
        char *setting = text_printf("--%s=%s", name, value);
        char *words[] = { NULL, setting, NULL };

        flags_parse(&r->line, 2, words);
        add_trials(r, s, w, setting + 2);
        free(setting);
    }
    free(sweep);
}

static bool is_wanted(const workload *w, char **names)
{
    if (!*names)
        return w == catalog;
    while (*names && !workload_is_named(w, *names))
        names++;
    return *names != NULL;
}

static void check_name(const request *r, const char *name)
{
    char *names = NULL;

    for (const workload *w = catalog; w->name; w++) {
        if (workload_is_named(w, name))
            return;
    }
    for (const workload *w = catalog; w->name; w++)
        text_append(&names, "%s ", w->name);
    flags_fail(&r->line, "there is no workload '%s'; there are %sstandard all", name, names);
}

static void plan_session(request *r, session *s, char **names)
{
    /* Read first, since a sweep changes them: it may turn the limit off for some rows alone. */
    bool asked_for_no_limit = r->options.common.no_limit;
    plan_options idle = PLAN_OPTIONS_INIT;

    idle.common.cpus = r->options.common.cpus;
    idle.sleep = r->options.sleep;
    workload_check_cpus(&r->line, &idle.common);

    for (char **name = names; *name; name++)
        check_name(r, *name);
    choose_peers(r, s);

    for (const workload *w = catalog; w->name; w++) {
        size_t before = s->count;

        if (!is_wanted(w, names))
            continue;
        if (!workload_is_installed(w)) {
            warnx("%s is left out, since it needs %s", w->name, w->program);
            continue;
        }
        if (r->sweep)
            add_swept_trials(r, s, w);
        else
            add_trials(r, s, w, NULL);
        if (s->count == before)
            warnx("none of these peers can run %s", w->name);
    }
    if (r->options.common.max_heap_bytes && r->options.heap_factor_given)
        flags_fail(&r->line, "--max-heap and --heap-factor both set the heap's limit; give one");
    if (asked_for_no_limit && (r->options.common.max_heap_bytes || r->options.heap_factor_given))
        flags_fail(&r->line,
                   "--no-limit cannot go with --max-heap or --heap-factor, which set one");

    if (r->compare && peer_is_installed(peer_find("glibc"))) {
        s->noise = (trial){ .workload = workload_find("floor"), .peer = peer_find("glibc") };
        s->noise.plan = workload_plan(s->noise.workload, &idle);
    }
}

static void make_trace_directory(const request *r)
{
    char *inside = text_printf("%s/.", r->trace_directory);

    if ((mkdir(r->trace_directory, 0777) != 0 && errno != EEXIST) || access(inside, W_OK) != 0)
        flags_fail(&r->line,
                   "--trace cannot be '%s' (%s); it accepts a directory that can be written",
                   r->trace_directory, strerror(errno));
    free(inside);
}

static bool print_commands(const session *s)
{
    for (size_t i = 0; i < s->count; i++) {
        const trial *t = &s->trials[i];
        child_command command = peer_command(t->peer, t->workload, &t->plan);

        child_command_print(&command);
        child_command_free(&command);
    }
    return true;
}

static bool run_and_report(session *s, bool as_json)
{
    bool passed = session_run(s);
    json_t *report = session_report(s);

    if (as_json)
        return document_print(report) && passed;
    table_print(report);
    json_decref(report);
    return passed;
}

int bench_main(int argc, char **argv)
{
    request r = { .options = PLAN_OPTIONS_INIT, .runs = 1 };
    workload_flags shared = workload_flags_for(&r.options.common);
    const flag own[] = {
        { "--compare", NULL, "run every peer that is installed, side by side", .on = &r.compare },
        { "--peers", "A,B", "run these peers, side by side", .text = &r.peer_names },
        { "--runs", "N", "interleave N runs of each, and report medians", .count = &r.runs,
          .least = 1, .most = 1000 },
        { "--heap-factor", "X", "limit the heap to X times the peak live data (2)",
          .number = &r.options.heap_factor, .least = 1, .most = 1000,
          .given = &r.options.heap_factor_given },
        { "--live", "SIZE", "resize the workload to keep about this much alive",
          .bytes = &r.options.live_bytes, .least = 1024, .most = TINGE_MAX_HEAP_BYTES },
        { "--split", NULL, "share one workload between the threads, not a copy each",
          .on = &r.options.split },
        { "--sleep", NULL, "sleep until a paced request is due, instead of spinning",
          .on = &r.options.sleep },
        { "--sweep", "FLAG[=A,B]", "vary heap-factor, threads, cpus, live, no-limit or sleep",
          .text = &r.sweep },
        { "--trace", "DIRECTORY", "trace one more run on each of Tinge's peers, for 'tinge report'",
          .text = &r.trace_directory },
        { "--timeout", "TIME", "fail a trial whose run takes longer, and go on",
          .seconds = &r.most_seconds, .least = 0.001 },
        { "--dry-run", NULL, "print the command of each run, for a profiler", .on = &r.dry_run },
        { 0 },
    };

    r.line = (command_line){
        .command = "tinge bench",
        .synopsis = "[OPTIONS] [WORKLOAD...]",
        .description = "Runs benchmarks, each run in a process of its own, and checks their "
                       "checksums.\nThe status is 1 if any run fails.",
        .tables = { own, shared.table },
        .print_more_help = print_choices,
    };

    json_t *arguments = json_array();
    for (int i = 1; i < argc; i++)
        json_array_append_new(arguments, json_string(argv[i]));
    flags_parse(&r.line, argc, argv);

    session s = { .runs = r.runs, .arguments = arguments, .trace_directory = r.trace_directory };
    plan_session(&r, &s, argv);
    if (r.trace_directory && !r.dry_run)
        make_trace_directory(&r);
    bool passed =
        s.count > 0 && (r.dry_run ? print_commands(&s) : run_and_report(&s, r.options.common.json));
    session_free(&s);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
