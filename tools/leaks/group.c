/* group.c: suppressing, merging and ordering leaks. */
#include <stdlib.h>
#include <string.h>

#include "leaks/report.h"

static void add(leak_amount *amount, const tinge_found_leak *leak)
{
    amount->blocks += leak->blocks;
    amount->bytes += leak->bytes;
}

static suppression *find_rule(const suppressions *known, const tinge_found_stack *stack)
{
    if (!known->count)
        return NULL;

    source_stack sources = symbols_describe(stack);
    suppression *rule = suppressions_match(known, &sources);
    free(sources.frames);
    return rule;
}

/* What hangs from a suppressed leak is suppressed with it. */
static void suppress(leak_report *report)
{
    size_t kept = 0;

    for (size_t i = 0; i < report->count; i++) {
        const tinge_found_leak *leak = &report->leaks[i];
        suppression *rule = find_rule(&report->known, &leak->stack);

        if (!rule && leak->is_indirect)
            rule = find_rule(&report->known, &leak->owner);
        if (rule) {
            rule->blocks += leak->blocks;
            rule->bytes += leak->bytes;
            add(&report->suppressed, leak);
        } else {
            add(leak->is_indirect ? &report->indirect : &report->direct, leak);
            report->leaks[kept++] = *leak;
        }
    }
    report->count = kept;
}

static int compare_origins(const void *first, const void *second)
{
    const tinge_found_leak *a = first, *b = second;

    if (a->is_indirect != b->is_indirect)
        return a->is_indirect ? 1 : -1;
    return memcmp(&a->stack, &b->stack, sizeof a->stack);
}

static int compare_sizes(const void *first, const void *second)
{
    const tinge_found_leak *a = first, *b = second;

    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    return compare_origins(a, b);
}

static void merge_neighbours(leak_report *report)
{
    tinge_found_leak *last = report->leaks;

    for (size_t i = 1; i < report->count; i++) {
        const tinge_found_leak *next = &report->leaks[i];

        if (compare_origins(last, next) == 0) {
            last->blocks += next->blocks;
            last->bytes += next->bytes;
        } else {
            *++last = *next;
        }
    }
    report->count = (size_t)(last - report->leaks) + 1;
}

void report_group(leak_report *report)
{
    suppress(report);
    if (!report->count)
        return;
    qsort(report->leaks, report->count, sizeof *report->leaks, compare_origins);
    merge_neighbours(report);
    qsort(report->leaks, report->count, sizeof *report->leaks, compare_sizes);
}
