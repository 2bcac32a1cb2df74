/* collection.h: one cycle over an unmodified program, from condemning blocks to sweeping them. */
#ifndef TINGE_UNAIDED_COLLECTION_H
#define TINGE_UNAIDED_COLLECTION_H

#include "blocks/sweep.h"

#include <stdint.h>

typedef struct tinge_collection tinge_collection;

typedef enum tinge_root_pass {
    TINGE_ROOTS_STACKS,        /* stopped: only the live parts of known stacks */
    TINGE_ROOTS_FIRST,         /* running: all but those stacks, and begin to watch for writes */
    TINGE_ROOTS_WRITTEN,       /* running: what was written since the last pass */
    TINGE_ROOTS_LAST,          /* stopped: all that earlier passes have not seen as it is now */
    TINGE_ROOTS_ALL_IN_ONE_GO, /* stopped: everything */
} tinge_root_pass;

typedef struct tinge_root_totals {
    size_t bytes;
    bool missed_pages; /* in a pause, a protected page could not be read */
} tinge_root_totals;

typedef struct tinge_pause_request {
    tinge_collection *cycle;
    void (*work)(struct tinge_pause_request *pause);
    uint64_t start_ns; /* when the program was first held up */
} tinge_pause_request;

/* How a front end stops its program, and finds the roots. */
typedef struct tinge_program_access {
    /* Fills in `start_ns`, calls `work` with the program stopped, and counts the delay. Returns 0,
     * or an error number if it could not be stopped. */
    int (*pause)(tinge_pause_request *pause);
    /* Looks afresh at what memory the program has. Returns 0 or an error number. May be NULL. */
    int (*survey)(void);
    /* In a pause: notes where the stacks are. False if there is no memory to. May be NULL. */
    bool (*note_stacks)(void);
    tinge_root_totals (*scan)(tinge_root_pass pass);
    /* In a pause in which all that the program can reach has been marked: marks what only the
     * kernel holds, and leaves it for a drain. May be NULL. */
    void (*ask_kernel)(void);
    /* Called before all watching for writes ends at once. May be NULL. */
    void (*unwatch)(void);
} tinge_program_access;

/* What a front end adds to a cycle. Each is called on the thread that runs it, which may have
 * descriptors of its own. The program is running unless it says otherwise. */
typedef struct tinge_collection_hooks {
    const tinge_program_access *program;
    /* Sets tinge_kind_rules. */
    void (*prepare)(bool inspection);
    /* In the pause in which all that is reachable has been marked. It may mark more. May be NULL.
     */
    void (*closed)(void);
    /* Marking is complete and the space is still frozen. Returns the uses to sweep. */
    unsigned (*marked)(bool inspection);
    /* Just before those are swept, with the space still frozen. May be NULL. */
    void (*sweeping)(void);
    bool allows_plain_marks; /* see conservative.h */
} tinge_collection_hooks;

struct tinge_collection {
    const tinge_collection_hooks *hooks;
    bool inspection;      /* only for the hooks */
    bool own_descriptors; /* without them, files are open only in the pause, which does it all */
    bool looks_small;     /* marking may well be over sooner than watching could begin */
    bool has_workers;     /* it runs on a thread of the collector's, which others can join */
    uintptr_t own_frame;  /* as for tinge_suspend_all() */

    int error;          /* why marking was given up, or 0 */
    int tracking_error; /* why it could not be concurrent, or 0 */
    size_t root_bytes;  /* in the program's own mappings */
    unsigned pauses;
    unsigned uses_to_sweep;
    uint64_t start_ns, duration_ns, longest_pause_ns;
    size_t used_bytes; /* once the blocks had been condemned */
    tinge_sweep_totals swept;
};

/* The two halves of a cycle, between which the space stays frozen. They fill in the second group of
 * members. One thread at a time may call them. */
void tinge_collection_mark(tinge_collection *cycle);
void tinge_collection_sweep(tinge_collection *cycle);

/* A count that is odd while the program's mappings are being watched, which can split them. */
unsigned tinge_collection_watch_epoch(void);

/* Waits until the watch that is on, if one is, has ended. */
void tinge_collection_await_unwatched(void);

/* Says that the program watches a part of the heap itself. Later cycles mark in the pause. */
void tinge_collection_never_watch(void);

/* In a forked child: abandons the cycle that was under way, if one was. */
void tinge_collection_after_fork(void);

#endif
