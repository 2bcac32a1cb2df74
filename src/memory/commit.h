/* commit.h: asking the kernel for a granule's memory, and giving it back. The page allocator calls
 * these without its lock, on granules that it has set aside. */
#ifndef TINGE_MEMORY_COMMIT_H
#define TINGE_MEMORY_COMMIT_H

#include "memory/address.h"

/* Starts the heap on small pages, and finds out what uncommitting does here. */
void tinge_commit_init(void);

/* Tells the kernel again whether the heap may have huge pages, when its views are new. */
void tinge_commit_advise(void);

typedef enum tinge_commit_result {
    TINGE_COMMIT_REFUSED, /* perhaps after a part was supplied */
    TINGE_COMMIT_SMALL_PAGES,
    TINGE_COMMIT_HUGE_PAGE
} tinge_commit_result;

/* `start` is that of a granule, in the heap or in its twin (views.h). */
tinge_commit_result tinge_commit_populate_at(uintptr_t start, bool try_huge);

/* Turns a granule into a huge page, keeping its contents. Other threads may be using it. */
bool tinge_commit_collapse(size_t granule);

typedef enum tinge_discard_result {
    TINGE_DISCARD_REFUSED,
    TINGE_DISCARD_DATA_MAY_REMAIN,
    TINGE_DISCARD_ZEROED
} tinge_discard_result;

tinge_discard_result tinge_commit_discard(size_t first, size_t count);

#endif
