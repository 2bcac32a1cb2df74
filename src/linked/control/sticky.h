/* sticky.h: the director's part for a heap whose old cycle takes the young generation too.
 *
 * Each cycle of such a heap is a free choice between the two kinds. So the director is told to see
 * one generation while an old cycle runs, and for as long as young cycles cost more than they save.
 * Like the director, this is only arithmetic. */
#ifndef TINGE_LINKED_CONTROL_STICKY_H
#define TINGE_LINKED_CONTROL_STICKY_H

#include "linked/control/director.h"

typedef struct tinge_sticky {
    unsigned skips_left; /* old cycles that must end before the next young one is tried */
    unsigned patience;   /* how many more of those the next failure costs */
} tinge_sticky;

/* Each follows the director's call of that name, and sets its `generational`. */
void tinge_sticky_began(tinge_director *director, tinge_generation_id generation);
void tinge_sticky_ended(tinge_sticky *sticky, tinge_director *director,
                        tinge_generation_id generation, const tinge_cycle_report *report);

#endif
