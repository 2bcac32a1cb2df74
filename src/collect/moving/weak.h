/* weak.h: where a cycle of the moving heap meets references and ephemerons. */
#ifndef TINGE_COLLECT_MOVING_WEAK_H
#define TINGE_COLLECT_MOVING_WEAK_H

#include "collect/director.h"
#include "collect/moving/trace.h"

/* Before the mark-start pause. With `all_strong`, this mark discovers nothing. */
static inline void tinge_weak_begin(tinge_generation *generation, tinge_cycle_kind kind,
                                    bool all_strong)
{
    (void)generation, (void)kind, (void)all_strong;
}

/* A reference has just been marked. True if its weak slots are not to be traced now. */
static inline bool tinge_weak_discover(tinge_tracer *tracer, tinge_addr reference)
{
    (void)tracer, (void)reference;
    return false;
}

/* An object with TINGE_HEADER_EPHEMERON_KEY has just been marked. */
static inline void tinge_weak_key_marked(tinge_tracer *tracer, tinge_addr key)
{
    (void)tracer, (void)key;
}

/* After the mark-end pause. When it returns, every slot of a live object is healed, and no thread
 * is still looking at a dead object's page or at the last cycle's forwarding tables. */
static inline void tinge_weak_process(tinge_generation *generation)
{
    (void)generation;
}

#endif
