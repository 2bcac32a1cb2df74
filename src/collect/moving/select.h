/* select.h: deciding each marked page's fate: freed, evacuated, promoted in place or left alone. */
#ifndef TINGE_COLLECT_MOVING_SELECT_H
#define TINGE_COLLECT_MOVING_SELECT_H

#include "collect/director.h"
#include "heap/forward.h"

/* One cycle's pages. It holds until the next selection, of either generation. */
typedef struct tinge_selection {
    tinge_forwarding **evacuated; /* sparsest first, so that memory comes back soonest */
    size_t evacuated_count;
    tinge_page **promoted; /* in place */
    size_t promoted_count;
} tinge_selection;

bool tinge_select_init(void);

/* Frees the generation's empty pages, turns the marks of the others into their starts, and makes
 * the forwarding tables. With `promote_all`, no survivor stays young unless it is pinned (pins.h).
 */
tinge_selection tinge_select_pages(tinge_generation *generation, tinge_cycle_kind kind,
                                   bool promote_all, tinge_cycle_report *report);

/* Objects that `promote_all` was meant for found no room, and are still on a young page that is
 * pinned. The next young selection makes up for it, by promoting every page. */
void tinge_select_owe_promotion(void);

#endif
