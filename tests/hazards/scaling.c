/* scaling.c: how a whole cycle, its pauses and the collector's tables grow with the live data.
 *
 *     scaling colored|plain|fixed MEGABYTES
 *
 * It is a measurement, not a test. The data is a binary tree of 32-byte nodes. The tables are
 * measured on a compact heap, and then while twigs are replaced at random, which leaves garbage on
 * every page and so calls for the most forwarding. */
#include "base/clock.h"
#include "base/mix.h"
#include "os/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tingegc.h>

#define CYCLES 5
#define NODE_BYTES 32
#define TWIG_NODES 128
#define CHURN_SAMPLES 200

typedef struct node {
    tinge_ref left, right;
    size_t size;
} node;

static const tinge_type node_type = TINGE_TYPE(node, left, right);

/* Relaxed would do: pauses come one at a time. */
static _Atomic uint64_t longest_pause_ns;

static void note_pause(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    (void)start_ns;
    if (kind == TINGE_DELAY_PAUSE && duration_ns > longest_pause_ns)
        longest_pause_ns = duration_ns;
}

static node *build(tinge_thread *t, size_t size)
{
    node *top = size ? tinge_alloc_slow(t, &node_type, 0) : NULL;
    TINGE_FRAME(t, top);

    if (top) {
        node *child = build(t, size / 2);
        tinge_store_call(t, &top->left, child);
        child = build(t, size - 1 - size / 2);
        tinge_store_call(t, &top->right, child);
    }
    return top;
}

static size_t resident_table_bytes(void)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    size_t bytes = 0;

    for (uintptr_t at = 0, end; at != UINTPTR_MAX; at = end) {
        if (!tinge_meta_find(at, &end))
            continue;

        size_t pages = (end - at) / page_bytes;
        unsigned char *resident = calloc(pages, 1);
        /* A cycle may have unmapped it meanwhile. */
        if (!resident || (mincore((void *)at, end - at, resident) != 0 && errno != ENOMEM))
            abort();
        for (size_t i = 0; i < pages; i++)
            bytes += (resident[i] & 1) * page_bytes;
        free(resident);
    }
    return bytes;
}

static double table_percent(void)
{
    tinge_stats stats;

    tinge_stats_get(&stats, sizeof stats);
    return 100 * (double)resident_table_bytes() / (double)stats.committed_bytes;
}

static void replace_twig(tinge_thread *t, node *parent, size_t size, uint64_t path)
{
    TINGE_FRAME(t, parent);

    for (;; path >>= 1) {
        size = path & 1 ? size / 2 : size - 1 - size / 2;
        if (size <= TWIG_NODES)
            break;
        parent = tinge_load_call(t, path & 1 ? &parent->left : &parent->right);
    }

    node *twig = build(t, size);
    tinge_store_call(t, path & 1 ? &parent->left : &parent->right, twig);
}

/* Replaces the tree about twice over, and returns the most that the tables took. */
static double churn(tinge_thread *t, node *tree, size_t size)
{
    TINGE_FRAME(t, tree);
    size_t twigs = 3 * size / TWIG_NODES;
    double most = 0;

    for (size_t i = 0; i < twigs; i++) {
        replace_twig(t, tree, size, tinge_mix(i));
        if (i % (twigs / CHURN_SAMPLES + 1) == 0) {
            double percent = table_percent();
            most = percent > most ? percent : most;
        }
    }
    return most;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, CYCLES, sizeof *values, ascending);
    return values[CYCLES / 2];
}

int main(int argc, char **argv)
{
    tinge_options options = TINGE_OPTIONS_INIT;
    size_t live_bytes = argc == 3 ? strtoul(argv[2], NULL, 10) * TINGE_MIB : 0;

    if (!live_bytes) {
        (void)fputs("usage: scaling colored|plain|fixed MEGABYTES\n", stderr);
        return 2;
    }
    options.mode = *argv[1] == 'c' ? TINGE_COLORED : *argv[1] == 'p' ? TINGE_PLAIN : TINGE_FIXED;
    options.max_heap_bytes = 2 * live_bytes;
    if (tinge_init(&options) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    node *tree = build(t, live_bytes / NODE_BYTES);
    TINGE_FRAME(t, tree);
    double cycle_ms[CYCLES], pause_us[CYCLES], compact_percent[CYCLES];

    tinge_collect(t);
    tinge_on_delay(note_pause);
    for (size_t i = 0; i < CYCLES; i++) {
        uint64_t start_ns = tinge_now_ns();

        longest_pause_ns = 0;
        tinge_collect(t);
        cycle_ms[i] = (double)(tinge_now_ns() - start_ns) / 1e6;
        pause_us[i] = (double)longest_pause_ns / 1e3;
        compact_percent[i] = table_percent();
    }
    printf("cycle %.0f ms, longest pause %.1f us, tables %.1f%% of the committed heap, and at most "
           "%.1f%% in churn\n",
           median(cycle_ms), median(pause_us), median(compact_percent),
           churn(t, tree, live_bytes / NODE_BYTES));
    return 0;
}
