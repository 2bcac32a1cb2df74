/* farewell.h: what a process says as it ends, by when it may have closed its stderr.
 *
 * If a summary or a leak report is wanted, a copy of that descriptor is kept under a high number.
 * Nothing here calls malloc. */
#ifndef TINGE_UNAIDED_FAREWELL_H
#define TINGE_UNAIDED_FAREWELL_H

#include <stdbool.h>

/* Call once, when the settings are known and before main. `reports` is for leak reports. */
void tinge_farewell_prepare(bool reports);

/* Gives up the copy, or a daemon would keep its starter's pipe open. */
void tinge_farewell_after_fork(void);

/* A descriptor for the file that stderr was at the start, or -1. */
int tinge_farewell_descriptor(void);

const char *tinge_farewell_program(void);

/* Writes a line there, after the program's name and the process's number. */
__attribute__((format(printf, 1, 2))) void tinge_farewell_say(const char *format, ...);

/* Writes the statistics file, the end of the trace and, once, the summary, where they are wanted. A
 * cycle may still be running, so the statistics and the summary are made from one snapshot. */
void tinge_farewell_account(void);

/* Whether any of those is wanted. */
bool tinge_farewell_has_account(void);

#endif
