/* leak_watch.h: what the allocator offers a leak reporter.
 *
 * With a watcher, every allocation leaves the fast path, is zeroed, so that no stale pointer hides
 * a leak, and has a tag (tinge_block_tag()). Without one, none of this costs anything. The
 * library's own variables are roots like any others; memory from tinge_meta_map() is not. */
#ifndef TINGE_PRELOAD_LEAK_WATCH_H
#define TINGE_PRELOAD_LEAK_WATCH_H

#include "heap/fixed_space.h"

typedef struct tinge_leak_watcher {
    /* Told of each block as it is allocated, or resized where it lies, on the thread that did so.
     * What it allocates itself is reported to it too. */
    void (*allocated)(tinge_fixed_block block, size_t requested_bytes);

    /* Told that a marking is complete, before anything is swept: in every cycle that would reclaim
     * blocks that were never freed, and in every inspection. Until it returns, the space is held,
     * and tinge_leak_each() gives the leaks, whose contents it may read. The program is running
     * again.
     *
     * It may be on a thread that has none of the program's descriptors, so it should only take
     * notes. Returning false keeps the leaks from being reclaimed by this cycle. */
    bool (*marked)(bool inspection);

    /* Called once as the process ends, by exit or _exit, with the status that it would have.
     * Returns the status that it is to have. */
    int (*exiting)(int status);
} tinge_leak_watcher;

/* The reporter defines this. It is called once, before the first allocation, so it must not
 * allocate, and returns NULL if reports are off. */
__attribute__((weak, visibility("hidden"))) const tinge_leak_watcher *
tinge_leak_watcher_choose(void);

/* Marks the whole heap, whatever the policy, and calls `marked`. Freed blocks keep nothing alive in
 * it, and nothing is reclaimed. It starts no thread. Returns 0 or an error number. */
int tinge_leak_inspect(void);

/* Whether a block is allocated, never freed and unreachable. Only for `marked`, as is the next. */
static inline bool tinge_leak_is(tinge_fixed_block block)
{
    tinge_block_state state = tinge_block_read(block);
    return state.use == TINGE_BLOCK_ALLOCATED && state.mark != tinge_fixed.fresh.mark;
}

/* Visits each such block, in address order. */
void tinge_leak_each(tinge_block_fn *visit, void *context);

#endif
