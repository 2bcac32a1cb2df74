/* run.c: the clock, the counters and the first fault of a run. */
#include "run.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

outcome *this_run;
static uint64_t deadline_ns;
static _Atomic uint64_t cycles_seen; /* relaxed: it guards nothing */

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void sleep_us(unsigned duration_us)
{
    struct timespec duration = { duration_us / 1000000, (long)(duration_us % 1000000) * 1000 };
    nanosleep(&duration, NULL);
}

void run_begin(outcome *shared)
{
    this_run = shared;
    deadline_ns = now_ns() + (uint64_t)(shared->plan.seconds * 1e9);
}

bool run_time_is_up(void)
{
    return now_ns() >= deadline_ns &&
           atomic_load_explicit(&cycles_seen, memory_order_relaxed) >= this_run->plan.least_cycles;
}

void run_note_cycles(uint64_t cycles)
{
    atomic_store_explicit(&cycles_seen, cycles, memory_order_relaxed);
}

void run_count_operations(uint64_t count)
{
    atomic_fetch_add_explicit(&this_run->operations, count, memory_order_relaxed);
}

void run_count_checked(uint64_t count)
{
    atomic_fetch_add_explicit(&this_run->checked_objects, count, memory_order_relaxed);
}

void run_count_event(void)
{
    atomic_fetch_add_explicit(&this_run->events, 1, memory_order_relaxed);
}

void fault(const char *format, ...)
{
    /* Relaxed: it only picks the one thread that writes the message and ends the process. */
    if (atomic_exchange_explicit(&this_run->failed, true, memory_order_relaxed)) {
        sleep(1);
        abort();
    }

    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(this_run->fault, sizeof this_run->fault, format, arguments);
    va_end(arguments);
    abort();
}

void *must_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    EXPECT(memory, "no memory for the model: %zu times %zu bytes", count, size);
    return memory;
}

pthread_t must_start_thread(void *(*main)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, main, argument);
    EXPECT(!error, "cannot start a thread: %s", strerror(error));
    return thread;
}
