/* run.h: one run of one workload: what it was asked to do, its threads, and what came of it.
 *
 * A run has a process to itself. Its outcome lies in memory shared with the supervisor, which
 * therefore has the figures even after a crash. Nothing here knows the collector. */
#ifndef TINGE_STRESS_RUN_H
#define TINGE_STRESS_RUN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The status of a run, or of the command, that could not start. */
#define EXIT_NOT_RUN 2

typedef struct plan {
    uint64_t seed;
    double seconds;
    uint64_t least_cycles;
    unsigned threads;
    unsigned cpus; /* 0 is all that are allowed */
    size_t live_bytes;
    size_t max_heap_bytes;
    bool no_limit; /* the run fills in that size, with the collector's default */
    bool conservative;
    bool chaos;
    bool helpers;
} plan;

typedef struct figures {
    uint64_t cycles, young_cycles, old_cycles;
    uint64_t moved_objects, moved_bytes, promoted_bytes, reclaimed_bytes;
    uint64_t in_place_pages, helps, stalls;
    uint64_t peak_committed_bytes;
} figures;

/* The counters are relaxed: they order nothing, and the rest is read once the process has ended. */
typedef struct outcome {
    plan plan;
    figures figures;
    _Atomic uint64_t operations;
    _Atomic uint64_t checked_objects; /* by audits; operations check what they touch as well */
    _Atomic uint64_t events;          /* of the kind that the workload names */
    _Atomic uint64_t offers;          /* of time, made while the collector had work */
    _Atomic uint64_t cycle_requests;
    _Atomic uint64_t traced_parts;       /* calls of a trace_range that began inside an object */
    _Atomic uint64_t stack_migrations;   /* openings by another thread than the last */
    _Atomic uint64_t other_heaps_cycles; /* the figures are those of the default heap */
    atomic_bool failed;
    char fault[400];
} outcome;

/* Set once, before the run starts a thread. */
extern outcome *this_run;

void run_begin(outcome *shared);

/* True once the plan's seconds have passed and run_note_cycles() has seen its cycles. */
bool run_time_is_up(void);
void run_note_cycles(uint64_t cycles);

/* Counting operations or objects also tells the supervisor that the run has not hung. */
void run_count_operations(uint64_t count);
void run_count_checked(uint64_t count);
void run_count_event(void);

/* Records a difference from the model and aborts, so that a debugger stops at it. */
_Noreturn void fault(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (__builtin_expect(!(condition), 0))                                                     \
            fault(__VA_ARGS__);                                                                    \
    } while (0)

/* These end the run if the system refuses. */
void *must_calloc(size_t count, size_t size);
pthread_t must_start_thread(void *(*main)(void *), void *argument);

uint64_t now_ns(void);
void sleep_us(unsigned duration_us);

#endif
