/* pins.h: the objects that stay where they are while their page is evacuated: those that are
 * pinned or unmoving, and those that a conservative stack points to.
 *
 * PIN-STAYS  By the end of the relocate-start pause, each of them is forwarded to itself, so nobody
 *            copies it. After that pause the program can pin only what has found its new home.
 * PIN-AGE    The program goes on using such an object, so its page changes generation in that pause
 *            or not at all. */
#ifndef TINGE_LINKED_MOVING_PINS_H
#define TINGE_LINKED_MOVING_PINS_H

#include "linked/cycle/cycle.h"

/* Before the relocate-start pause, once the tables are made, and then in that pause. */
extern const tinge_stage tinge_pin_stages[];
void tinge_pins_end_settling(void);

/* The space's hooks (space.h, mutator.h). */
void tinge_moving_pin(tinge_context *context, tinge_addr object);
void tinge_moving_unpin(tinge_context *context, tinge_addr object);
void tinge_plain_parked(tinge_context *context);

#endif
