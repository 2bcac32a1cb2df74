/* table.h: a benchmark report as text. */
#ifndef TINGE_BENCH_TABLE_H
#define TINGE_BENCH_TABLE_H

#include "common/json.h"

/* `report` is what --json would print. */
void table_print(const json_t *report);

#endif
