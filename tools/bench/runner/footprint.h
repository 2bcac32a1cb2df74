/* footprint.h: how much memory the process is holding. */
#ifndef TINGE_BENCH_FOOTPRINT_H
#define TINGE_BENCH_FOOTPRINT_H

#include <stdint.h>

/* The proportional set size, with a shared heap counted once and in full. 0 if the kernel does not
 * say. */
uint64_t footprint_bytes(void);

#endif
