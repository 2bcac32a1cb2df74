/* mark_end.h: running a mark to its end while the program keeps adding to it.
 *
 * Workers drain the marker, but each mutator also holds entries of its own. Handshakes collect
 * those a bounded number of times; then a pause collects the rest and ends the mark if there are
 * none. Otherwise it goes back to marking concurrently.
 *
 * MARK-END-SHORT  A pause scans a bounded number of entries, each of a bounded size. It leaves a
 *                 large traced object to the workers. That costs one more round for each at most,
 *                 since objects made during the mark are not scanned. */
#ifndef TINGE_COLLECT_MARK_END_H
#define TINGE_COLLECT_MARK_END_H

#include "collect/marker.h"
#include "threads/mutator.h"

#include <tingegc/stats.h>

typedef struct tinge_marking {
    tinge_generation_id generation;
    tinge_marker *marker;
    /* Runs tinge_marker_work() as one of the pool's workers; its argument is the marking. */
    void (*work)(unsigned worker, void *marking);
    /* Publishes what a mutator holds, for whoever owns it at the moment (MUT-OWNED). */
    void (*flush)(tinge_mutator *mutator, void *marking);
    /* In the pause: scans about `budget` entries as worker 0, and publishes what is left. */
    void (*drain_some)(struct tinge_marking *marking, size_t budget);
    /* In the pause: nothing is left. */
    void (*end)(struct tinge_marking *marking);

    unsigned proactive_flushes; /* zero at first */
    unsigned failed_ends;
    bool ended;
} tinge_marking;

/* For the driver. If a worker interrupts the marker, a young cycle runs before marking goes on. */
void tinge_mark_to_end(tinge_marking *marking);

/* For worker 0, when it is out of entries: while others are still busy, it may as well collect the
 * mutators'. True if that gave it more to do. */
bool tinge_mark_flush_proactively(tinge_marking *marking);

#endif
