/* watcher.h: what a program can ask of the watcher. */
#ifndef TINGE_UNAIDED_MALLOC_LEAKS_WATCHER_H
#define TINGE_UNAIDED_MALLOC_LEAKS_WATCHER_H

#include "unaided/malloc/leaks/check.h"

/* A check now. TINGE_LEAKS_UNKNOWN if this process is not checked, or it cannot be made here. */
tinge_leak_verdict tinge_leaks_check_now(bool even_if_empty);

/* Makes the check that the exit would, which then makes none. Returns the status to end with at
 * once, or 0. */
int tinge_leaks_check_early(void);

#endif
