/* weak.h: where a cycle of the moving heap meets references and ephemerons. */
#ifndef TINGE_COLLECT_MOVING_WEAK_H
#define TINGE_COLLECT_MOVING_WEAK_H

#include "collect/moving/trace.h"
#include "collect/references/process.h"

extern const tinge_weak_space tinge_moving_weak_space;

/* Before the mark-start pause. With `all_strong`, this mark discovers nothing. */
void tinge_weak_begin(tinge_generation *generation, tinge_cycle_kind kind, bool all_strong);

static inline tinge_weak_worker tinge_weak_worker_of(tinge_tracer *tracer)
{
    return (tinge_weak_worker){ tracer->generation->id, tracer->worker, tracer };
}

/* After the mark-end pause. When it returns, every slot of a live object is healed, and no thread
 * is still looking at a dead object's page or at the last cycle's forwarding tables. */
void tinge_weak_process(tinge_generation *generation);

#endif
