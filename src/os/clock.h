/* clock.h: time, in nanoseconds. */
#ifndef TINGE_OS_CLOCK_H
#define TINGE_OS_CLOCK_H

#include <stdint.h>

#define TINGE_US UINT64_C(1000)
#define TINGE_MS UINT64_C(1000000)
#define TINGE_SECOND UINT64_C(1000000000)

/* CLOCK_MONOTONIC. */
uint64_t tinge_now_ns(void);

/* The processor time that the calling thread has used. */
uint64_t tinge_thread_cpu_ns(void);

/* Sleeps that long, signals or not. Like every call in os/, it is no cancellation point. */
void tinge_sleep_ns(uint64_t duration_ns);

#endif
