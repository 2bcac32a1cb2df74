/* clock.h: the kernel's time, in nanoseconds.
 *
 * It never comes from clock_gettime(). A preloaded library such as libfaketime may replace that
 * with one that allocates, and whose times the kernel would take for deadlines far away. */
#ifndef TINGE_BASE_CLOCK_H
#define TINGE_BASE_CLOCK_H

#include <stdint.h>

#define TINGE_US UINT64_C(1000)
#define TINGE_MS UINT64_C(1000000)
#define TINGE_SECOND UINT64_C(1000000000)

/* CLOCK_MONOTONIC. */
uint64_t tinge_now_ns(void);

/* The same as of the kernel's last tick, which costs next to nothing. */
uint64_t tinge_last_tick_ns(void);

/* The processor time that the calling thread has used; and all threads together. */
uint64_t tinge_thread_cpu_ns(void);
uint64_t tinge_process_cpu_ns(void);

/* Sleeps that long, signals or not. It is no cancellation point. */
void tinge_sleep_ns(uint64_t duration_ns);

#endif
