/* discover.h: what a generation's mark has set aside, for process.c to settle. */
#ifndef TINGE_LINKED_REFERENCES_DISCOVER_H
#define TINGE_LINKED_REFERENCES_DISCOVER_H

#include "linked/references/waiting.h"

/* One context's. Once the mark has ended, a step claims one in order to settle it. */
typedef struct tinge_findings {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_reference *lists[TINGE_REFERENCE_KINDS];
    tinge_reference_stats counts[TINGE_REFERENCE_KINDS];
    tinge_waiting_counts ephemerons;
    tinge_reference *dead_finals; /* whose referents have yet to be traced */
    tinge_ephemeron *withheld;    /* lasting ones, which have yet to wait for those referents */
    tinge_reference *pending;     /* to be enqueued */
    _Atomic bool is_claimed;      /* sequentially consistent */
} tinge_findings;

/* One for each of tinge_config.workers. They last until the generation's next mark begins. */
tinge_findings *tinge_findings_of(tinge_generation_id generation);

tinge_waiting_counts tinge_ephemeron_counts(tinge_generation_id generation);

/* For a running thread that has made an ephemeron, before its next safepoint. */
void tinge_ephemeron_made(const void *key);

#endif
