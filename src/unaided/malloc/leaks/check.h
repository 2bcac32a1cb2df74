/* check.h: one look for leaks, and its report. It calls no malloc, and is safe in a signal handler
 * and on a small stack. */
#ifndef TINGE_UNAIDED_MALLOC_LEAKS_CHECK_H
#define TINGE_UNAIDED_MALLOC_LEAKS_CHECK_H

#include "unaided/origins/census.h"

/* False in a signal handler that has interrupted the holder of a lock that a check needs. */
bool tinge_leaks_can_check_here(void);

/* Waits for the report. It keeps errno. */
tinge_leak_verdict tinge_leaks_check(bool even_if_empty);

/* The check at exit. It is made once, and later callers wait for it and get its verdict. */
tinge_leak_verdict tinge_leaks_check_last(bool even_if_empty);

/* The watcher's `marked`. */
bool tinge_leaks_note_marking(bool inspection);

void tinge_leaks_before_fork(void);
void tinge_leaks_after_fork(bool in_child);

#endif
