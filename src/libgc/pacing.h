/* pacing.h: when the next cycle is due, and how hard to slow a program that outruns one. */
#ifndef TINGE_LIBGC_PACING_H
#define TINGE_LIBGC_PACING_H

#include <stddef.h>
#include <stdint.h>

/* The used bytes at which a cycle is due, under the program's present settings. `soft_limit_bytes`
 * is 0 if there is none. */
size_t tinge_gc_trigger_bytes(size_t live_bytes, size_t root_bytes, size_t soft_limit_bytes);

/* How long a thread should wait, after a step of allocation, for the cycle that was due at
 * `trigger_bytes`. UINT64_MAX is until it ends. */
uint64_t tinge_gc_pace_ns(size_t used_bytes, size_t trigger_bytes);

#endif
