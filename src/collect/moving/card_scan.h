/* card_scan.h: finding a young mark's roots in the old generation. */
#ifndef TINGE_COLLECT_MOVING_CARD_SCAN_H
#define TINGE_COLLECT_MOVING_CARD_SCAN_H

#include <stdbool.h>

/* Traces every young-colored slot on a dirty card of the shadow table, and leaves that table clean.
 * Every thread must have caught up with the mark start, which hands over its queue. */
void tinge_scan_cards(unsigned workers, bool begins_old_mark);

#endif
