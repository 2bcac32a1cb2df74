/* model.h: what each workload's checksum must be, worked out without building its objects. */
#ifndef TINGE_BENCH_MODEL_H
#define TINGE_BENCH_MODEL_H

#include "bench/plan.h"

/* The checksum of a thread that made `operations` steps in its window. */
uint64_t model_checksum(const plan *p, uint64_t thread, uint64_t operations);

#endif
