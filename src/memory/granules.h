/* granules.h: handing out runs of granules, for every kind of page.
 *
 * A granule is used, cached (committed but free) or uncommitted. Cached neighbours merge, and a run
 * is split as needed. The memory of used and cached granules never exceeds the heap's limit.
 *
 * Any thread may call these. None waits for a cycle, calls malloc or changes errno, and taking or
 * giving a cached granule never waits for another thread's system call. A take that needs a granule
 * which another thread is committing or uncommitting does wait for that thread. */
#ifndef TINGE_MEMORY_GRANULES_H
#define TINGE_MEMORY_GRANULES_H

#include "memory/views.h"

/* Under the eager policy, a heap that has never committed more than this stays on small pages. */
#define TINGE_SMALL_HEAP_BYTES (4 * TINGE_GRANULE_BYTES)

typedef struct tinge_extent {
    tinge_addr start;
    size_t bytes;  /* whole granules */
    unsigned node; /* where its memory lies */
    bool zeroed;   /* known to read as zero */
} tinge_extent;

typedef enum tinge_commit_policy {
    /* Committing only accounts for a granule; the kernel supplies pages as they are touched. */
    TINGE_COMMIT_LAZY,
    /* Once the heap has outgrown a few granules, committing populates one, as a huge page where the
     * kernel allows. */
    TINGE_COMMIT_EAGER
} tinge_commit_policy;

/* Call once, after tinge_reserve_heap(). False if its tables cannot be mapped. */
bool tinge_granules_init(tinge_commit_policy policy);

/* Maps a zeroed table with one byte for each 2^shift bytes of the reservation, or returns NULL. A
 * granule's part of it can be used once the granule has been taken (tables.h), and is given back,
 * and so zeroed, whenever the granule is uncommitted. */
void *tinge_granules_side_table(unsigned shift);

typedef struct tinge_granule_request {
    size_t bytes;
    size_t leave_bytes; /* fail unless this much of the limit would still be free */
    unsigned node;      /* preferred */
    bool for_mutator;   /* report time spent committing as a commit wait */
    bool borrows;       /* may pass the limit by the memory of holes (granule_holes.h) */
} tinge_granule_request;

/* Takes granules, cached ones first. False if the limit, the reservation or the kernel refuses. */
bool tinge_granules_take(tinge_granule_request request, tinge_extent *extent);

/* Extends a used run in place by `more_bytes`, if the granules after it are free. `*added` is the
 * new part. */
bool tinge_granules_extend(tinge_addr end, size_t more_bytes, tinge_extent *added);

/* Takes the granule at `start`, if it is free. */
bool tinge_granules_take_at(tinge_addr start, unsigned node, tinge_extent *extent);

/* Copies which granules a node has cached, a bit for each, from granule 64 * `first_word` on. */
void tinge_granules_read_cached(unsigned node, size_t first_word, size_t count, uint64_t *words);

/* Returns used granules to the cache. They may be any part of what was taken. */
void tinge_granules_give(tinge_addr start, size_t bytes);

/* Under TINGE_TORTURE, in place of that: the granules fault in `views` until they are taken again,
 * which is after thousands of others have been. */
void tinge_granules_retire(tinge_addr start, size_t bytes, tinge_view_set views);

/* Raises the limit on granules until `bytes` more fit, for a client whose granules have holes. From
 * then on it is the client that keeps the memory within the heap's limit. False if the limit is not
 * what is in the way. */
bool tinge_granules_stretch(size_t bytes);

/* Past this size, a take gives back cached granules for those that it commits. 0 is no goal. */
void tinge_granules_set_goal(size_t bytes);

/* How much more can be in use within that goal: SIZE_MAX if there is none. */
size_t tinge_granules_goal_room_bytes(void);

/* Changes the limit, to no more than the reservation. False, with no change, if more is in use. One
 * thread at a time may call it. */
bool tinge_granules_set_limit(size_t bytes);

size_t tinge_granules_used_bytes(void);
size_t tinge_granules_committed_bytes(void);

/* No granule at or above this offset has ever been used. */
tinge_offset tinge_granules_high_water(void);

/* Whether most committed granules are huge pages, which makes a view cheap to drop and refault. */
bool tinge_granules_are_huge(void);

/* Commits one granule into the cache if less than `target_bytes` is committed. False when there is
 * nothing more to do. */
bool tinge_granules_commit_ahead(size_t target_bytes);

/* Whether committing up to `target_bytes` would spare a later take any work. */
bool tinge_granules_want_commit(size_t target_bytes);

/* Whether the heap has outgrown its first granules, and some of those are still on small pages. */
bool tinge_granules_want_collapse(void);

/* Whether so few are, and the heap grows so slowly, that the program should not wait for that. */
bool tinge_granules_grow_gently(void);

/* Makes one of those a huge page, if the kernel will. False when none is left to try. */
bool tinge_granules_collapse_one(void);

/* Uncommits cached granules that have been free for `idle_ns`, while more than `keep_bytes` is
 * committed. Returns the bytes given back. */
size_t tinge_granules_uncommit(size_t keep_bytes, uint64_t idle_ns);

/* For fork: between the two, no granule is changing state. The first copies the used granules of a
 * heap with views, so nothing may be writing to them. The second is false in a child that has no
 * heap, because the kernel refused memory for that. */
void tinge_granules_before_fork(void);
bool tinge_granules_after_fork(bool in_child);

#endif
