/* report.h: results as a table or as JSON, and the commands that replay them. */
#ifndef TINGE_STRESS_REPORT_H
#define TINGE_STRESS_REPORT_H

#include "supervise.h"

/* The table, on stdout. */
void report_heading(const plan *wanted);
void report_row(const result *end);
void report_total(const result *ends, size_t count);

/* What went wrong and how to replay it, on stderr. */
void report_failure(const result *end);

/* Returns false if it could not be written. */
bool report_json(const plan *wanted, const result *ends, size_t count);

#endif
