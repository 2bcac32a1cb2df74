/* weak.h: where a cycle of the moving heap meets references and ephemerons. */
#ifndef TINGE_COLLECT_MOVING_WEAK_H
#define TINGE_COLLECT_MOVING_WEAK_H

#include "collect/moving/trace.h"
#include "collect/references/process.h"

extern const tinge_weak_space tinge_moving_weak_space;

/* Before the mark-start pause. With `all_strong`, this mark discovers nothing. */
void tinge_weak_begin(tinge_generation *generation, tinge_cycle_kind kind, bool all_strong);

/* A reference has just been marked. True if its weak slots are not to be traced now. */
bool tinge_weak_discover(tinge_tracer *tracer, tinge_addr reference);

/* An object with TINGE_HEADER_EPHEMERON_KEY has just been marked. */
void tinge_weak_key_marked(tinge_tracer *tracer, tinge_addr key);

/* After the mark-end pause. When it returns, every slot of a live object is healed, and no thread
 * is still looking at a dead object's page or at the last cycle's forwarding tables. */
void tinge_weak_process(tinge_generation *generation);

#endif
