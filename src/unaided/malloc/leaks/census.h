/* census.h: the leaked blocks, told into direct and indirect, and counted by stack. */
#ifndef TINGE_UNAIDED_MALLOC_LEAKS_CENSUS_H
#define TINGE_UNAIDED_MALLOC_LEAKS_CENSUS_H

#include "unaided/malloc/origins/stacks.h"

typedef struct tinge_leak_amount {
    uint64_t blocks, bytes;
} tinge_leak_amount;

/* Call it before the rest. */
bool tinge_census_init(void);

/* Counts the leaks; only a watcher's `marked` may call it. Those that `will_be_reclaimed` are
 * remembered for every later inspection. False, with nothing counted, if memory is short. */
bool tinge_census_take(bool will_be_reclaimed);

/* These give what the last inspection found, and must not overlap another. The visit stops when it
 * is told false, and then returns that. */
tinge_leak_amount tinge_census_total(void);
bool tinge_census_each(bool (*visit)(const tinge_found_leak *leak));

void tinge_census_after_fork(void);

#endif
