/* harness.h: blocks that show whether the preloaded allocator kept or reclaimed them. */
#ifndef TINGE_TESTS_PRELOAD_HARNESS_H
#define TINGE_TESTS_PRELOAD_HARNESS_H

#include "../cases/cases.h"

#define PATIENCE_SECONDS 90

/* Unless a case says otherwise, the policy is `either` and a cycle is forced after each MiB. */
#define UNFORCED "TINGE_COLLECT_EVERY=off"
#define NO_SETTINGS "TINGE_RECLAIM= TINGE_COLLECT_EVERY= TINGE_WRITE_TRACKING="

/* An address in a form that no collector can recognise. */
typedef struct hidden {
    uintptr_t scrambled;
    uint64_t serial; /* of a probe, to tell it from a later one in its place */
} hidden;

static inline hidden hide(const void *pointer)
{
    return (hidden){ ~(uintptr_t)pointer, 0 };
}

static inline void *reveal(hidden address)
{
    return (void *)~address.scrambled;
}

/* A block with known contents. */
#define PROBE_BYTES ((size_t)2304)
hidden probe_create(void);

/* Stores the only pointer to a new probe, plus `offset`. */
hidden probe_create_at(void *volatile *slot, uintptr_t offset);

/* Whether a probe is allocated and intact. */
bool probe_is_alive(hidden probe);

/* Zeroes the dead part of the stack, and the registers that a call may leave pointers in. */
void scrub(void);

/* Allocates and frees about that much. */
void churn(size_t bytes);

/* Returns once whole cycles have run, as shown by unreferenced probes having been reclaimed. */
void run_cycles(void);

/* The same, until this probe is no longer allocated. */
void await_reclaimed(hidden probe);

/* Runs cycles, and checks that the probes outlive them. */
void check_all_live(const hidden *probes, size_t count);

/* The same, until most of them are gone: a stale word may keep any one. */
void await_most_reclaimed(const hidden *probes, size_t count);

/* A thread that runs cycles one after another. Stopping it checks that some ran. */
void background_cycles_start(void);
void background_cycles_stop(void);

/* Returns once that thread has seen more cycles finish. */
void background_cycles_await(void);

/* The library that is built from plugin.c. */
void *load_plugin(int flags);

pthread_t start_thread(void *(*run)(void *), void *argument);

#endif
