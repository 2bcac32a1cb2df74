/* startup.h: setting up the collector inside a program that has not asked for it. Nothing here
 * calls malloc. */
#ifndef TINGE_UNAIDED_STARTUP_H
#define TINGE_UNAIDED_STARTUP_H

#include <stdbool.h>
#include <stddef.h>

/* The status with which a bad setting, or a heap that cannot be had, ends the process. */
#define TINGE_BAD_SETTING_STATUS 2

/* Fills in tinge_config. False, after a warning, for a bad setting. */
bool tinge_startup_configure(void);

/* Then sets up the block heap and its marker. False, after a warning, if it cannot. */
bool tinge_startup_heap(bool tagged);

/* Reads the cgroup's limits, which is put off until the collector starts its threads, as most
 * processes never do. Lowers the count of workers, of which none may exist yet, and returns the
 * soft limit on the heap. */
size_t tinge_startup_heed_cgroup(void);

/* In a forked child, whose statistics are of its own work in the heap that it inherits. */
void tinge_startup_restart_statistics(void);

#endif
