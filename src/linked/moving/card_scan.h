/* card_scan.h: finding a young mark's roots in the old generation. */
#ifndef TINGE_LINKED_MOVING_CARD_SCAN_H
#define TINGE_LINKED_MOVING_CARD_SCAN_H

#include "linked/cycle/cycle.h"

/* They trace every young-colored slot on a dirty card of the shadow table, and leave that table
 * clean. Every thread must have caught up with the mark start, which hands over its queue. */
extern const tinge_stage tinge_card_scan_stages[];

#endif
