/* waiting.h: the ephemerons that a mark has reached before their keys, found by the key's address.
 *
 * Each is entered once and taken out once, so any chain or web of them costs linear time. */
#ifndef TINGE_LINKED_REFERENCES_WAITING_H
#define TINGE_LINKED_REFERENCES_WAITING_H

#include "linked/references/reference.h"

/* One worker's part of a mark. */
typedef struct tinge_waiting_counts {
    uint64_t encountered;
    uint64_t entered;
    uint64_t woken;
    uint64_t probes; /* ephemerons passed over in the search for another key */
} tinge_waiting_counts;

/* Before the generation's mark, which may meet about `expected` ephemerons. The table never grows
 * during a mark, since that could fall in a pause. */
void tinge_waiting_reserve(tinge_generation_id generation, size_t expected);

/* Enters the ephemeron unless its key has been marked, and returns whether it did. */
bool tinge_waiting_enter(const tinge_weak_worker *worker, tinge_ephemeron *ephemeron,
                         tinge_waiting_counts *counts);

/* Traces some of those that wait for `key`, which has been marked. True if more are left. */
bool tinge_waiting_wake(const tinge_weak_worker *worker, tinge_addr key,
                        tinge_waiting_counts *counts);

/* Once marking is over: clears the ephemerons that still wait, which empties the table. It is
 * for a step that is alone. If there is a list `withheld`, the lasting ones join that instead. */
tinge_outcome tinge_waiting_clear(tinge_cycle *cycle, tinge_step *step, tinge_ephemeron **withheld);

/* Takes one from that list, to wait for what finalizers reach. False if it is empty. */
bool tinge_waiting_resume(const tinge_weak_worker *worker, tinge_ephemeron **withheld,
                          tinge_waiting_counts *counts);

#endif
