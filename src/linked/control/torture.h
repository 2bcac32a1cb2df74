/* torture.h: TINGE_TORTURE, which runs a cycle of every generation at every Nth safepoint.
 *
 * Latches stay triggered, so that each poll and allocation takes its slow path. No other cycle
 * begins unasked and the collector has no thread, so what one thread sees depends on no clock.
 * The spaces see to it that all objects move, and that where they were is not used again soon. */
#ifndef TINGE_LINKED_CONTROL_TORTURE_H
#define TINGE_LINKED_CONTROL_TORTURE_H

#include "linked/threads/mutator.h"
#include "settings/settings.h"

/* For any heap, once its space has started and before its driver does. */
void tinge_torture_start(void);

void tinge_torture_count(tinge_mutator *mutator);

/* For a running mutator, at each safepoint that the program can see. */
static inline void tinge_torture_safepoint(tinge_mutator *mutator)
{
    if (TINGE_UNLIKELY(tinge_config.torture))
        tinge_torture_count(mutator);
}

#endif
