/* delays.h: the delays that the runtime reports, over the whole run and in the recorded window.
 * Any thread may record one. */
#ifndef TINGE_BENCH_DELAYS_H
#define TINGE_BENCH_DELAYS_H

#include "common/json.h"

/* From DELAY_PACE on, they are waits for memory. */
typedef enum delay_kind {
    DELAY_PAUSE,
    DELAY_HEAL,
    DELAY_HELP,
    DELAY_PACE,
    DELAY_STALL,
    DELAY_COMMIT,
    DELAY_KIND_COUNT
} delay_kind;

/* The runtime reports the first `kinds` kinds. The others are left out of the result, not given as
 * zero, since nobody measured them. */
void delays_expect(unsigned kinds);

void delays_record(delay_kind kind, uint64_t start_ns, uint64_t duration_ns);

/* A delay that overlaps the window counts in it whole. */
void delays_open_window(void);
void delays_close_window(void);

void delays_report(json_t *run, json_t *window);

#endif
