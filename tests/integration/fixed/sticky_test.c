/* sticky_test.c: when young cycles are left out, on made-up histories. */
#include "fixture.h"

#include "linked/control/sticky.h"

#define LIVE_BYTES (100 * TINGE_MIB)
#define EDEN_BYTES (50 * TINGE_MIB)

static tinge_director director;
static tinge_sticky sticky;

static void run(tinge_generation_id generation, size_t live_bytes, size_t examined_bytes)
{
    tinge_heap_view heap = { .used_bytes = LIVE_BYTES };
    tinge_cycle_report report = { .live_bytes = live_bytes,
                                  .examined_bytes = examined_bytes,
                                  .promoted_bytes = generation == TINGE_YOUNG ? live_bytes : 0 };

    tinge_director_began(&director, generation, &heap);
    tinge_sticky_began(&director, generation);
    cr_assert_eq(director.generational, generation == TINGE_YOUNG);
    tinge_director_ended(&director, generation, &heap, &report);
    tinge_sticky_ended(&sticky, &director, generation, &report);
}

static void start(void)
{
    tinge_director_init(&director, (tinge_limits){ 2 * LIVE_BYTES, 2 * LIVE_BYTES, 0 }, 1, true, 0);
    director.old_takes_young = true;
    run(TINGE_OLD, LIVE_BYTES, LIVE_BYTES);
}

TestSuite(sticky, .init = start);

/* The old cycles that follow a young one before the next is tried. */
static unsigned skips_after(size_t survivor_bytes, size_t old_examined_bytes)
{
    unsigned skips = 0;

    run(TINGE_YOUNG, survivor_bytes, EDEN_BYTES);
    for (; !director.generational; skips++)
        run(TINGE_OLD, LIVE_BYTES, old_examined_bytes);
    return skips;
}

Test(sticky, futile_young_cycles_are_tried_ever_more_seldom_until_one_pays)
{
    for (unsigned round = 0; round < 10; round++)
        cr_assert_eq(skips_after(EDEN_BYTES, 2 * LIVE_BYTES), tinge_min(1U << round, 128));
    for (unsigned round = 0; round < 8; round++)
        cr_assert_eq(skips_after(EDEN_BYTES / 3, 2 * LIVE_BYTES), 0);
    cr_assert_eq(skips_after(EDEN_BYTES, 2 * LIVE_BYTES), 1);
}

Test(sticky, survivors_that_stay_alive_do_not_lengthen_the_wait)
{
    for (unsigned round = 0; round < 4; round++)
        cr_assert_eq(skips_after(EDEN_BYTES, LIVE_BYTES), 1);
}
