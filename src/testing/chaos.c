#include "testing/chaos.h"

#include "base/clock.h"
#include "base/mix.h"

#include <stdatomic.h>

void tinge_chaos_delay(void)
{
    static _Atomic uint64_t points;

    /* Relaxed: it only draws the next number. */
    uint64_t point = atomic_fetch_add_explicit(&points, 1, memory_order_relaxed);
    uint64_t draw = tinge_mix(tinge_mix(tinge_config.chaos_seed) + point);

    /* Even the briefest delay is a sleep. A yield would hand a whole time slice to every busy
     * process on this processor, and leave a cycle a few percent of it. */
    if (draw % 4096 == 0)
        tinge_sleep_ns((draw >> 32) % (200 * TINGE_US));
    else if (draw % 1024 == 0)
        tinge_sleep_ns(TINGE_US);
}
