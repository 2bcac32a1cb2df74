#include "testing/chaos.h"

#include "base/clock.h"
#include "base/mix.h"

#include <sched.h>
#include <stdatomic.h>

void tinge_chaos_delay(void)
{
    static _Atomic uint64_t points;

    /* Relaxed: it only draws the next number. */
    uint64_t point = atomic_fetch_add_explicit(&points, 1, memory_order_relaxed);
    uint64_t draw = tinge_mix(tinge_mix(tinge_config.chaos_seed) + point);

    if (draw % 4096 == 0)
        tinge_sleep_ns((draw >> 32) % (200 * TINGE_US));
    else if (draw % 512 == 0)
        sched_yield();
}
