/* leak_watch.h: what the allocator tells a leak reporter.
 *
 * With a watcher, every allocation leaves the fast path, is zeroed, so that no stale pointer hides
 * a leak, and is labelled (origins/labels.h). Without one, none of this costs anything. The
 * library's own variables are roots like any others; memory from tinge_meta_map() is not. */
#ifndef TINGE_UNAIDED_MALLOC_LEAK_WATCH_H
#define TINGE_UNAIDED_MALLOC_LEAK_WATCH_H

#include "blocks/blocks.h"

typedef struct tinge_leak_watcher {
    /* Told after each allocation, on the thread that made it. */
    void (*allocated)(void);

    /* Told that a marking is complete, before anything is swept: in every cycle that would reclaim
     * blocks that were never freed, and in every inspection. Until it returns, the space is frozen,
     * and it may read the blocks that are allocated and unmarked. The program is running again.
     *
     * It may be on a thread that has none of the program's descriptors, so it should only take
     * notes. Returning false keeps the leaks from being reclaimed by this cycle. */
    bool (*marked)(bool inspection);

    /* Called as the process ends, by each thread that calls exit or _exit, with the status that it
     * would have. Returns the status that it is to have. */
    int (*exiting)(int status);
} tinge_leak_watcher;

/* The reporter defines this. It is called once, before the first allocation, so it must not
 * allocate, and returns NULL if reports are off. */
const tinge_leak_watcher *tinge_leak_watcher_choose(void);

#endif
