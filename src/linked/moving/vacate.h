/* vacate.h: under TINGE_TORTURE, the gaps between the objects that stay on an evacuated page.
 *
 * They are guarded, but for one that serves as the page's only hole. That moves on through the page
 * as it is used, so a place is used again only after all the others have been. */
#ifndef TINGE_LINKED_MOVING_VACATE_H
#define TINGE_LINKED_MOVING_VACATE_H

#include "linked/moving/page.h"

/* For the page's claimant, before it forgets the holes. Objects `slide` if there was no room. */
void tinge_vacate_begin(tinge_page *page, bool slides);

/* Then for each gap, in order. Returns where its hole begins, which is `end` if it has none. */
tinge_addr tinge_vacate_gap(tinge_page *page, tinge_addr start, tinge_addr end);

/* Whether nothing has been put on the page since, so that evacuating it will copy little. */
bool tinge_vacate_is_idle(const tinge_page *page);

/* Every such page costs every cycle. So past a few, new objects and copies go in their holes. */
void tinge_vacate_count_pages(size_t with_holes);
bool tinge_vacate_is_crowded(void);

#endif
