/* flip.h: the two pauses that change colors. Each begins an epoch, and takes no longer for a
 * larger heap.
 *
 * FLIP-IDLE  A relocation that moves and promotes nothing leaves the marking color good. Every
 *            pointer that the mark healed then stays so, and no view is dropped. */
#ifndef TINGE_LINKED_MOVING_FLIP_H
#define TINGE_LINKED_MOVING_FLIP_H

#include "base/owner.h"
#include "linked/cycle/cycle.h"

/* What the latest epoch began (GEN-PAUSE). */
typedef struct tinge_flip_state {
    unsigned marking;             /* generations, as bits: 1 << id */
    tinge_generation *relocating; /* or NULL */
    uintptr_t gone_bad;           /* colors */
} tinge_flip_state;

extern tinge_flip_state tinge_flip_;
#define tinge_flip TINGE_IN_HEAP(tinge_flip_)

/* The colors that the cycle's next flip makes bad. */
uintptr_t tinge_flip_outgoing(const tinge_cycle *cycle);

void tinge_flip_to_marking(tinge_cycle *cycle);
void tinge_flip_to_relocating(tinge_cycle *cycle);

/* Ends an epoch, once every context has caught up with it. */
void tinge_flip_settled(tinge_cycle *cycle);

#endif
