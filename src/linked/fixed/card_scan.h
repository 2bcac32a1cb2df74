/* card_scan.h: a young mark's roots in the old generation. */
#ifndef TINGE_LINKED_FIXED_CARD_SCAN_H
#define TINGE_LINKED_FIXED_CARD_SCAN_H

#include "linked/cycle/cycle.h"

/* After the other roots, and before anything is marked. */
extern const tinge_stage tinge_fixed_card_stages[];

#endif
