/* reporter.h: handing the census to tinge-leak-report, which names the frames, applies the
 * suppressions and writes the report. It calls no malloc, and is safe in a signal handler. */
#ifndef TINGE_PRELOAD_LEAKS_REPORTER_H
#define TINGE_PRELOAD_LEAKS_REPORTER_H

#include <stdbool.h>

typedef enum tinge_leak_verdict {
    TINGE_LEAKS_UNKNOWN = -1,
    TINGE_LEAKS_NONE = 0, /* or all suppressed */
    TINGE_LEAKS_FOUND = 1
} tinge_leak_verdict;

/* Copies the settings that it needs, since a program may overwrite its environment. */
bool tinge_reporter_init(void);

/* Waits for the report. One thread at a time may call it. */
tinge_leak_verdict tinge_reporter_run(bool is_at_exit, bool even_if_empty);

#endif
