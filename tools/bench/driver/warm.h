/* warm.h: makes the memory that a run is about to use equally cheap for every peer.
 *
 * A virtual machine may give free pages back to its host, and the next touch of one then costs
 * some twenty times as much. Left alone, a run would be fast or slow by what ran before it. */
#ifndef TINGE_BENCH_WARM_H
#define TINGE_BENCH_WARM_H

#include <stddef.h>

/* Touches that much memory and frees it, so that the kernel hands it out next. It takes at most
 * half of what is free, and returns how much that was. */
size_t memory_warm(size_t bytes);

#endif
