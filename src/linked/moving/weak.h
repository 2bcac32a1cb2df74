/* weak.h: where a cycle of the moving heap meets references and ephemerons. */
#ifndef TINGE_LINKED_MOVING_WEAK_H
#define TINGE_LINKED_MOVING_WEAK_H

#include "linked/moving/tracer.h"
#include "linked/references/process.h"

extern const tinge_weak_space tinge_moving_weak_space;

static inline tinge_weak_worker tinge_weak_worker_of(tinge_tracer *tracer)
{
    return (tinge_weak_worker){ tracer->generation->id, tracer->worker, tracer };
}

#endif
