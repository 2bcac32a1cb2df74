/* select.h: carrying out each marked page's fate: freed, evacuated, promoted in place or left
 * alone. */
#ifndef TINGE_LINKED_MOVING_SELECT_H
#define TINGE_LINKED_MOVING_SELECT_H

#include "base/owner.h"
#include "linked/cycle/cycle.h"
#include "linked/moving/forward.h"

/* One cycle's pages. It holds until the next selection, of either generation (CYC-APART). */
typedef struct tinge_selection {
    tinge_forwarding **evacuated; /* sparsest first, so that memory comes back soonest */
    size_t evacuated_count;
    tinge_addr *promoted; /* the granules of the pages that are promoted in place */
    size_t promoted_count;
} tinge_selection;

extern tinge_selection tinge_selected_;
#define tinge_selected TINGE_IN_HEAP(tinge_selected_)

bool tinge_select_init(void);

/* They free the generation's empty pages, turn the marks of the others into their starts, and make
 * the forwarding tables. */
extern const tinge_stage tinge_select_stages[];

/* Objects that were all to be promoted found no room, and are still on a young page that is pinned.
 * The next young selection makes up for it, by promoting every page. */
void tinge_select_owe_promotion(void);

#endif
