/* census.h: the leaked blocks, told into direct and indirect, and counted by stack. */
#ifndef TINGE_UNAIDED_ORIGINS_CENSUS_H
#define TINGE_UNAIDED_ORIGINS_CENSUS_H

#include "blocks/block.h"
#include "unaided/origins/stacks.h"

typedef struct tinge_leak_amount {
    uint64_t blocks, bytes;
} tinge_leak_amount;

typedef enum tinge_leak_verdict {
    TINGE_LEAKS_UNKNOWN = -1,
    TINGE_LEAKS_NONE = 0, /* or all suppressed */
    TINGE_LEAKS_FOUND = 1
} tinge_leak_verdict;

/* Call it before the rest. `may_fault` says whether a block may have pages that cannot be read. */
bool tinge_census_init(bool (*may_fault)(tinge_block_id block));

/* Has `describe` called, during each census, for one block of each entry of the report. False if
 * memory is short. */
bool tinge_census_take_examples(tinge_leak_example (*describe)(tinge_block_id block));

/* Counts the leaks, between a marking and its sweep. Those that `will_be_reclaimed` are
 * remembered for every later inspection, which is a census without that. False, with nothing
 * counted, if memory is short. */
bool tinge_census_take(bool will_be_reclaimed);

/* These give what the last inspection found, and must not overlap another. The second waits for the
 * helper. */
tinge_leak_amount tinge_census_total(void);
tinge_leak_verdict tinge_census_report(tinge_occasion occasion, bool even_if_empty);

void tinge_census_after_fork(void);

#endif
