/* report.h: one process's leaks, on their way from its findings to text or JSON. */
#ifndef TINGE_TOOLS_LEAKS_REPORT_H
#define TINGE_TOOLS_LEAKS_REPORT_H

#include <stdio.h>

#include "leaks/suppressions.h"

typedef struct leak_amount {
    uint64_t blocks, bytes;
} leak_amount;

typedef struct leak_report {
    tinge_findings header;
    suppressions known;
    tinge_found_leak *leaks;
    size_t count;
    leak_amount direct, indirect, suppressed;
} leak_report;

/* Takes out what is suppressed, leaves one leak for each stack and kind, the largest first, and
 * adds up the amounts. */
void report_group(leak_report *report);

void report_print_text(const leak_report *report, FILE *out);
void report_print_json(const leak_report *report, FILE *out);

/* The line that sums it up, without its end. */
void report_print_totals(const leak_report *report, FILE *out);
void report_print_frame(size_t number, const source_frame *frame, FILE *out);

#endif
