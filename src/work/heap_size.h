/* heap_size.h: how far a heap may grow between cycles. */
#ifndef TINGE_WORK_HEAP_SIZE_H
#define TINGE_WORK_HEAP_SIZE_H

#include "os/memory.h"

/* The size at which the next whole cycle is due, before any limit. `collector_share` is the
 * fraction of recent time that such cycles took. A cycle costs about as much as the live data, so
 * doubling keeps the cost per allocated byte constant; past a tenth of the time, memory buys speed,
 * up to four times the live data. */
static inline size_t tinge_heap_target_bytes(size_t live_bytes, double collector_share)
{
    double factor = 1 + 10 * collector_share;

    factor = factor < 2 ? 2 : factor > 4 ? 4 : factor;
    return tinge_max((size_t)((double)live_bytes * factor), live_bytes + 16 * TINGE_MIB);
}

#endif
