/* promotion.h: what to do while young cycles free nothing. Pure arithmetic, as the director is.
 *
 * Either the survivors really live that long, or a dead old object keeps them. In the first case
 * objects are best born old, which spares each a young mark and a promotion. In the second, a dead
 * old cell of a queue keeps the young ones after it alive. They are promoted, and the last is the
 * next dead old cell. An old cycle that promotes nothing ends that. Only an old mark can tell the
 * two apart. */
#ifndef TINGE_LINKED_CONTROL_PROMOTION_H
#define TINGE_LINKED_CONTROL_PROMOTION_H

#include "linked/cycle/report.h"

#include <stdbool.h>

typedef enum tinge_birth {
    TINGE_BORN_YOUNG,
    /* Old, but for the first page after each young mark start, which shows if that still pays. */
    TINGE_BORN_SAMPLED,
    /* With no sample: old cycles come often enough to tell. */
    TINGE_BORN_OLD
} tinge_birth;

typedef struct tinge_promotion {
    bool may_be_born_old;
    bool has_many_finals; /* which only young cycles can find dead soon enough */
    tinge_birth birth;
    double share; /* bytes that reach the old generation, per byte allocated */

    bool keeps_young; /* survivors stay young until the running old cycle ends, to break a chain */
    bool is_judging_keep;
    unsigned keeps_skipped, keeps_to_skip;
    bool suspects_chain;
    bool old_was_fleeting; /* much of what the last old cycle examined was dead */
} tinge_promotion;

#define TINGE_FIRST_PROMOTION ((tinge_promotion){ .share = 1 })

static inline bool tinge_promotion_is_futile(const tinge_promotion *promotion)
{
    return promotion->share > 0.75;
}

/* Whether the next young cycle to end may well have objects born old. */
static inline bool tinge_promotion_awaits_verdict(const tinge_promotion *promotion)
{
    return promotion->may_be_born_old && !promotion->has_many_finals &&
           promotion->birth == TINGE_BORN_YOUNG && !promotion->suspects_chain &&
           tinge_promotion_is_futile(promotion);
}

/* `has_room` if the program could do without a young cycle for as long as this one takes. */
void tinge_promotion_old_began(tinge_promotion *self, bool has_room);

/* `eden_bytes` were allocated between this young cycle's start and the one before. */
void tinge_promotion_young_ended(tinge_promotion *self, const tinge_cycle_report *report,
                                 uint64_t eden_bytes);

/* `most_young_bytes` is the largest young generation that there is room for. */
void tinge_promotion_old_ended(tinge_promotion *self, const tinge_cycle_report *report,
                               size_t most_young_bytes);

#endif
