/* gaps.h: the last resort of allocation, when pinned objects hold every page.
 *
 * A pin, or a word on a conservative stack, keeps a whole page from being evacuated, however little
 * of it is alive. Rather than fail in a heap that is mostly empty, small objects are then put one
 * by one between the survivors of such old pages. That is slow, and ends once pages are free again.
 */
#ifndef TINGE_COLLECT_MOVING_GAPS_H
#define TINGE_COLLECT_MOVING_GAPS_H

#include "heap/page.h"
#include "threads/mutator.h"

bool tinge_gaps_init(void);

/* For the old generation's selection: which sparse pages stay because they are pinned. */
void tinge_gaps_clear(void);
void tinge_gaps_add(tinge_page *page);

/* Whether the last allocation that needed a page had to use a gap, and no page has come free. */
bool tinge_gaps_in_use(void);

/* A zeroed small object in a gap, or 0. A safepoint. */
tinge_addr tinge_gaps_allocate(tinge_context *context, tinge_shape shape);

#endif
