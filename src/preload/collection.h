/* collection.h: one cycle over an unmodified program, from condemning blocks to sweeping them. */
#ifndef TINGE_PRELOAD_COLLECTION_H
#define TINGE_PRELOAD_COLLECTION_H

#include "collect/sweep.h"

#include <stdint.h>

/* What a front end adds to a cycle. Each is called on the thread that runs it, which may have
 * descriptors of its own, while the program is running. */
typedef struct tinge_collection_hooks {
    /* Sets tinge_kind_rules. */
    void (*prepare)(bool inspection);
    /* Marking is complete and the space is still held. Returns the uses to sweep. With
     * `has_io_ring`, the kernel may hold pointers that marking could not see. */
    unsigned (*marked)(bool inspection, bool has_io_ring);
} tinge_collection_hooks;

typedef struct tinge_collection {
    const tinge_collection_hooks *hooks;
    bool inspection;      /* only for the hooks */
    bool own_descriptors; /* without them, files are open only in the pause, which does it all */
    bool looks_small;     /* marking may well be over sooner than watching could begin */
    unsigned workers;
    uintptr_t own_frame; /* as for tinge_suspend_all() */

    int error;          /* why marking was given up, or 0 */
    int tracking_error; /* why it could not be concurrent, or 0 */
    size_t root_bytes;  /* in the program's own mappings */
    unsigned pauses;
    uint64_t duration_ns, longest_pause_ns;
    size_t used_bytes; /* once the blocks had been condemned */
    tinge_sweep_totals swept;
} tinge_collection;

/* Fills in the second group of members. One thread at a time may call it. */
void tinge_collection_run(tinge_collection *cycle);

/* A count that is odd while the program's mappings are being watched, which can split them. */
unsigned tinge_collection_watch_epoch(void);

/* In a forked child: abandons the cycle that was under way, if one was. */
void tinge_collection_after_fork(void);

#endif
