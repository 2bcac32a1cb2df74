#include "linked/moving/tenure.h"

#include <criterion/criterion.h>

#define AGES (TINGE_OLDEST_YOUNG_AGE + 1)
#define EDEN_BYTES (64 * TINGE_MIB)

/* A young generation in which `survival[age]` of what has that age lives through a cycle. */
typedef struct nursery {
    tinge_tenure tenure;
    size_t bytes[AGES];
    size_t promoted_bytes, copied_bytes;
    size_t heap_bytes;
    bool holds;
} nursery;

static unsigned run_cycles(nursery *young, const double survival[AGES], int cycles)
{
    unsigned threshold = 0;

    young->promoted_bytes = young->copied_bytes = 0;
    while (cycles--) {
        tinge_census census;

        young->bytes[0] = EDEN_BYTES;
        for (unsigned age = 0; age < AGES; age++) {
            census.examined_bytes[age] = young->bytes[age];
            census.live_bytes[age] = (size_t)((double)young->bytes[age] * survival[age]);
            young->bytes[age] = 0;
        }
        threshold =
            tinge_tenure_threshold(&young->tenure, &census, young->heap_bytes, young->holds);
        cr_assert_leq(threshold, TINGE_OLDEST_YOUNG_AGE);
        for (unsigned age = 0; age < AGES; age++) {
            young->copied_bytes += census.live_bytes[age];
            if (age >= threshold)
                young->promoted_bytes += census.live_bytes[age];
            else if (age + 1 < AGES)
                young->bytes[age + 1] = census.live_bytes[age];
        }
    }
    return threshold;
}

static const double dying[AGES] = { 0.05, 0.2, 0.1, 0.1 };
static const double lasting[AGES] = { 0.05, 1, 1, 1 };

Test(tenure, survivors_that_go_on_dying_are_kept_young)
{
    nursery young = { .heap_bytes = TINGE_GIB };

    run_cycles(&young, dying, 100);
    cr_assert_lt(young.promoted_bytes, 100 * EDEN_BYTES / 20 / 10);
}

Test(tenure, survivors_that_last_are_not_copied_again_and_again)
{
    nursery young = { .heap_bytes = TINGE_GIB };

    run_cycles(&young, lasting, 100);
    cr_assert_lt(young.copied_bytes, young.promoted_bytes / 2 * 3);
}

Test(tenure, the_threshold_follows_a_change_of_behaviour)
{
    nursery young = { .heap_bytes = TINGE_GIB };

    run_cycles(&young, lasting, 50);
    run_cycles(&young, dying, 100);
    run_cycles(&young, dying, 20);
    cr_assert_lt(young.promoted_bytes, 20 * EDEN_BYTES / 20 / 10);
}

Test(tenure, when_nearly_everything_survives_it_is_promoted_at_once)
{
    nursery young = { .heap_bytes = TINGE_GIB };

    cr_assert_eq(run_cycles(&young, (const double[AGES]){ 0.95, 0.1, 0.1, 0.1 }, 1), 0);
}

Test(tenure, a_small_heap_has_fewer_ages)
{
    nursery tiny = { .heap_bytes = 8 * TINGE_MIB }, small = { .heap_bytes = 16 * TINGE_MIB };

    cr_assert_eq(run_cycles(&tiny, dying, 40), 0);
    cr_assert_eq(run_cycles(&small, dying, 40), 1);
}

Test(tenure, a_hold_keeps_young_what_would_be_promoted_at_once)
{
    nursery young = { .heap_bytes = 16 * TINGE_MIB, .holds = true };

    run_cycles(&young, (const double[AGES]){ 1, 1, 1, 1 }, TINGE_OLDEST_YOUNG_AGE);
    cr_assert_eq(young.promoted_bytes, 0);
}
