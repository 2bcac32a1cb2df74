/* marking.h: running a mark to its end while the program keeps adding to it.
 *
 * Steps drain the marker, but each mutator also holds entries of its own. Handshakes collect those
 * a bounded number of times; then a pause collects the rest and ends the mark if there are none.
 * Otherwise it goes back to marking concurrently.
 *
 * MARK-END-SHORT  A pause scans a bounded number of entries, each of a bounded size. It leaves a
 *                 large traced object to the steps. That costs one more round for each at most,
 *                 since objects made during the mark are not scanned. */
#ifndef TINGE_LINKED_CYCLE_MARKING_H
#define TINGE_LINKED_CYCLE_MARKING_H

#include "linked/cycle/cycle.h"
#include "work/marker.h"

/* What a space adds. */
typedef struct tinge_marking {
    tinge_marker *(*marker)(tinge_generation_id generation);

    /* Scans entries for a step, as MARK-DONE says, and adds to the cycle's `marked_bytes`. */
    tinge_stage_fn *drain;

    /* Publishes what a mutator holds, for whoever owns it at the moment (MUT-OWNED). Its argument
     * is the cycle. */
    tinge_handshake_fn *flush;

    /* In the pause that has ended the mark. May be NULL. */
    void (*ended)(void);
} tinge_marking;

/* From when the roots have been published until the generation's phase is "mark completed". */
extern const tinge_stage tinge_mark_stages[];

#endif
