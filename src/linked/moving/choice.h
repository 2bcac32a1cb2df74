/* choice.h: which pages are worth evacuating. Pure arithmetic.
 *
 * Pages are surveyed in any order, which sorts them into grades by their garbage. Once the terms
 * are set, they are put up again from the first grade, which has the most garbage, to the last. */
#ifndef TINGE_LINKED_MOVING_CHOICE_H
#define TINGE_LINKED_MOVING_CHOICE_H

#include "linked/cycle/cycle.h"

#define TINGE_GARBAGE_GRADES 128

/* The part of a page that must be garbage for its evacuation to be worth the copying. */
#define TINGE_WORTHWHILE_GARBAGE 0.25

/* A page with something alive on it. */
typedef struct tinge_candidate {
    size_t bytes;
    size_t live_bytes;
    size_t table_bytes; /* that forwarding its objects would take */
    double garbage;     /* from 0 to 1 */
    bool can_move;
} tinge_candidate;

typedef struct tinge_circumstances {
    tinge_cycle_orders orders;
    tinge_cycle_advice advice;
    bool is_generational;
    size_t live_bytes; /* of the generation */
    size_t committed_bytes;
    size_t old_table_bytes;
    bool fills_old_holes; /* survivors should be copied there, rather than promoted in place */
    bool has_holes;       /* some page has, and they come back only as it is evacuated */
    bool moves_all;
} tinge_circumstances;

/* Zero is one that has surveyed nothing. */
typedef struct tinge_choice {
    size_t free_bytes[TINGE_GARBAGE_GRADES]; /* that evacuating each grade would gain */
    double least_garbage;
    size_t most_copied_bytes;
    size_t most_table_bytes; /* unless less than `enough_bytes` would be freed */
    size_t enough_bytes;
    size_t copied_bytes, table_bytes, freed_bytes; /* of the pages taken so far */
} tinge_choice;

/* Returns the page's grade. */
unsigned tinge_choice_survey(tinge_choice *choice, tinge_candidate page);
void tinge_choice_set_terms(tinge_choice *choice, const tinge_circumstances *now);
bool tinge_choice_takes(tinge_choice *choice, tinge_candidate page);

#endif
