/* main.c: a runner makes one run of one plan on one runtime, and prints what it measured as JSON.
 * `tinge bench` starts it; starting it by hand suits a profiler or a debugger. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "bench/workloads/workloads.h"
#include "common/flags.h"

static workload_fn *const workloads[KIND_COUNT] = {
    [KIND_TREES] = run_trees,   [KIND_RING] = run_ring,
    [KIND_CACHE] = run_cache,   [KIND_FRAG] = run_frag,
    [KIND_CHURN] = run_churn,   [KIND_GCBENCH] = run_gcbench,
    [KIND_SPLAY] = run_splay,   [KIND_FLOOR] = run_floor,
    [KIND_PAUSES] = run_pauses, [KIND_MARK] = run_mark,
    [KIND_QUEUE] = run_queue,   [KIND_QUEUE_CLEARED] = run_queue_cleared,
#if RT_IS_TINGE
    [KIND_WEAK] = run_weak,     [KIND_EPHEMERONS] = run_ephemerons,
    [KIND_FIBERS] = run_fibers,
#elif RT_FREES
    [KIND_OWN] = run_own,         [KIND_ACROSS] = run_across,
    [KIND_RELAY] = run_relay,     [KIND_LARGE] = run_large,
    [KIND_LEAKING] = run_leaking,
#endif
};

void rt_out_of_memory(void)
{
    errx(EXIT_FAILURE, "out of memory");
}

int main(int argc, char **argv)
{
    static const char *const variants[] = { "default", "tuned", "one-generation", "unthreaded",
                                            NULL };
    plan p = { .threads = 1, .heap_factor = 2 };
    int kind = -1, variant = RT_DEFAULT;
    const flag flags[] = {
        { "--kind", "KIND", "the program to run", .choice = &kind, .choices = kind_names },
        { "--variant", "NAME", "of the runtime", .choice = &variant, .choices = variants },
        { "--size", "N", "of each thread's long-lived data", .count = &p.size, .least = 1 },
        { "--closed", "N", "requests made flat out", .count = &p.closed },
        { "--operations", "N", "steps in the recorded window", .count = &p.operations },
        { "--rate", "N", "paced requests a second", .count = &p.rate },
        { "--sleep", NULL, "sleep until a paced request is due", .on = &p.sleep },
        { "--collections", "N", "asked for in the window", .count = &p.collections },
        { "--seconds", "TIME", "the length of the window, if not 0", .seconds = &p.seconds },
        { "--threads", "N", "copies of the workload", .count = &p.threads, .least = 1 },
        { "--seed", "N", "added to the first random number", .count = &p.seed },
        { "--max-heap", "BYTES", "the heap's limit, if not 0", .count = &p.max_heap_bytes },
        { "--heap-factor", "X", "the limit over the live data", .number = &p.heap_factor },
        { "--no-limit", NULL, "leave the heap to the runtime's defaults", .on = &p.no_limit },
        { 0 },
    };
    const command_line line = {
        .command = argv[0],
        .synopsis = "--kind KIND --size N [OPTIONS]",
        .description = "One run for 'tinge bench', whose --dry-run prints these command lines.",
        .tables = { flags },
    };

    if (flags_parse(&line, argc, argv) > 0 || kind < 0 || p.size == 0)
        flags_fail(&line, "it needs --kind and --size, and takes no operand");
    p.kind = (workload_kind)kind;
    if (!workloads[kind])
        flags_fail(&line, "this runtime cannot run %s", kind_names[kind]);

    json_t *result = json_object();
    rt_start(&p, (rt_variant)variant);
    mutators_run(&p, workloads[kind], result);
    rt_report(&p, result);
    return document_print(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}
