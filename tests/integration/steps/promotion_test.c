/* promotion_test.c: where objects are born, on made-up cycles. */
#include "linked/control/promotion.h"
#include "os/memory.h"

#include <criterion/criterion.h>

#define EDEN_BYTES (64 * TINGE_MIB)

static tinge_promotion promotion = { .may_be_born_old = true, .share = 1 };

static void young_cycle(size_t examined_bytes, double survival)
{
    size_t bytes = (size_t)((double)examined_bytes * survival);

    tinge_promotion_young_ended(&promotion,
                                &(tinge_cycle_report){ .examined_bytes = examined_bytes,
                                                       .live_bytes = bytes,
                                                       .promoted_bytes = bytes },
                                EDEN_BYTES);
}

/* Half of the old generation is dead. Returns whether the cycle kept survivors young. */
static bool old_cycle(double survival_of_those_born_old)
{
    tinge_promotion_old_began(&promotion, false);

    bool kept = promotion.keeps_young;
    tinge_promotion_old_ended(
        &promotion,
        &(tinge_cycle_report){ .examined_bytes = 4 * EDEN_BYTES,
                               .live_bytes = 2 * EDEN_BYTES,
                               .born_old_bytes = EDEN_BYTES,
                               .born_old_live_bytes =
                                   (size_t)((double)EDEN_BYTES * survival_of_those_born_old) },
        EDEN_BYTES);
    return kept;
}

Test(promotion, a_sample_that_dies_ends_being_born_old)
{
    young_cycle(EDEN_BYTES, 1);
    cr_assert_eq(promotion.birth, TINGE_BORN_SAMPLED);
    young_cycle(2 * TINGE_MIB, 0.9);
    young_cycle(0, 0);
    cr_assert_eq(promotion.birth, TINGE_BORN_SAMPLED);
    young_cycle(2 * TINGE_MIB, 0.1);
    cr_assert_eq(promotion.birth, TINGE_BORN_YOUNG);
    cr_assert_not(tinge_promotion_is_futile(&promotion));
}

Test(promotion, old_cycles_that_find_the_newest_alive_need_no_sample_and_keep_nothing_young)
{
    young_cycle(EDEN_BYTES, 1);
    for (int i = 0; i < 3; i++) {
        cr_assert_not(old_cycle(0.9));
        cr_assert_eq(promotion.birth, TINGE_BORN_OLD);
    }
}

Test(promotion, survivors_that_an_old_cycle_finds_dead_are_taken_for_a_chain)
{
    young_cycle(EDEN_BYTES, 1);
    old_cycle(0.01);
    young_cycle(EDEN_BYTES, 1);
    cr_assert_eq(promotion.birth, TINGE_BORN_YOUNG);
    cr_assert(old_cycle(0));

    /* It was none after all. */
    young_cycle(EDEN_BYTES, 1);
    cr_assert_eq(promotion.birth, TINGE_BORN_SAMPLED);
}
