/* choice_test.c: which of some made-up pages are evacuated. */
#include "linked/moving/choice.h"

#include <criterion/criterion.h>

#define PAGE_BYTES (2 * TINGE_MIB)

static tinge_choice choice;

static tinge_candidate page_with(double garbage, size_t table_bytes)
{
    return (tinge_candidate){ PAGE_BYTES, (size_t)((1 - garbage) * (double)PAGE_BYTES), table_bytes,
                              garbage, true };
}

/* In a heap with room to spare. */
static tinge_circumstances during(tinge_cycle_kind kind)
{
    return (tinge_circumstances){
        .orders = { .generation = kind == TINGE_CYCLE_YOUNG ? TINGE_YOUNG : TINGE_OLD,
                    .kind = kind },
        .advice = { .heap_bytes = 4 * TINGE_GIB, .compacts_all = kind >= TINGE_CYCLE_FULL },
        .is_generational = true,
        .live_bytes = TINGE_GIB,
        .committed_bytes = 2 * TINGE_GIB,
    };
}

/* How many are taken of `count` pages that are all alike. */
static size_t taken(tinge_circumstances now, tinge_candidate page, size_t count)
{
    size_t took = 0;

    choice = (tinge_choice){ 0 };
    for (size_t i = 0; i < count; i++)
        tinge_choice_survey(&choice, page);
    tinge_choice_set_terms(&choice, &now);
    for (size_t i = 0; i < count; i++)
        took += tinge_choice_takes(&choice, page);
    return took;
}

static bool takes(tinge_circumstances now, double garbage)
{
    return taken(now, page_with(garbage, 0), 2000) != 0;
}

Test(choice, grades_run_from_the_most_garbage_to_the_least)
{
    unsigned last = tinge_choice_survey(&choice, page_with(1, 0));

    cr_assert_eq(last, 0);
    for (int percent = 99; percent >= 0; percent--) {
        unsigned grade = tinge_choice_survey(&choice, page_with(percent / 100.0, 0));

        cr_assert(grade > last && grade < TINGE_GARBAGE_GRADES, "at %d%%", percent);
        last = grade;
    }
}

Test(choice, an_ordinary_cycle_leaves_dense_pages)
{
    for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind <= TINGE_CYCLE_OLD; kind++) {
        cr_assert(takes(during(kind), TINGE_WORTHWHILE_GARBAGE + 0.01));
        cr_assert_not(takes(during(kind), TINGE_WORTHWHILE_GARBAGE - 0.01));
    }
}

Test(choice, an_ordinary_old_cycle_moves_nothing_for_little_gain)
{
    tinge_circumstances now = during(TINGE_CYCLE_OLD);
    tinge_candidate sparse = page_with(0.9, 0);

    cr_assert_eq(taken(now, sparse, 10), 0);
    cr_assert_eq(taken(now, sparse, 200), 200);
    cr_assert_eq(taken(during(TINGE_CYCLE_FULL), sparse, 10), 10);
    now.has_holes = true;
    cr_assert_eq(taken(now, sparse, 10), 10);
    now.has_holes = false;
    now.advice.heap_bytes = now.live_bytes + 8 * PAGE_BYTES;
    cr_assert_eq(taken(now, sparse, 10), 10);
}

Test(choice, denser_pages_are_taken_as_the_need_grows)
{
    tinge_circumstances tight = during(TINGE_CYCLE_OLD);

    tight.live_bytes = tight.advice.heap_bytes / 10 * 8;
    cr_assert(takes(tight, 0.15) && !takes(tight, 0.05));
    tight.live_bytes = 2 * tight.advice.heap_bytes;
    cr_assert(takes(tight, 0.05) && !takes(tight, 0.015));
    cr_assert(takes(during(TINGE_CYCLE_FULL), 0.05) && !takes(during(TINGE_CYCLE_FULL), 0.015));
    cr_assert(takes(during(TINGE_CYCLE_LAST_RESORT), 0.015));
    cr_assert_not(takes(during(TINGE_CYCLE_LAST_RESORT), 0));
}

Test(choice, full_young_pages_are_taken_to_fill_old_holes)
{
    tinge_circumstances now = during(TINGE_CYCLE_YOUNG);

    now.fills_old_holes = true;
    cr_assert(takes(now, 0));
}

Test(choice, a_page_that_cannot_move_is_never_taken_or_counted_on)
{
    tinge_circumstances now = during(TINGE_CYCLE_OLD);
    tinge_candidate large = page_with(0.9, 0);

    now.moves_all = true;
    cr_assert(takes(now, 0));
    large.can_move = false;
    cr_assert_eq(taken(now, large, 10), 0);
    cr_assert_eq(choice.enough_bytes, 0);
}

Test(choice, copying_has_a_budget_only_where_young_cycles_wait_for_it)
{
    tinge_circumstances now = during(TINGE_CYCLE_OLD);
    tinge_candidate half = page_with(0.5, 100);
    size_t count = taken(now, half, 1000);

    cr_assert(count > 50 && count < 500);
    cr_assert_eq(choice.copied_bytes, count * half.live_bytes);
    cr_assert_eq(choice.table_bytes, count * half.table_bytes);
    cr_assert_eq(taken(during(TINGE_CYCLE_FULL), half, 1000), 1000);
    now.is_generational = false;
    cr_assert_eq(taken(now, half, 1000), 1000);
}

Test(choice, old_tables_pass_their_budget_only_to_free_half_of_the_garbage)
{
    tinge_circumstances now = during(TINGE_CYCLE_OLD);

    cr_assert_eq(taken(now, page_with(0.75, 4 * TINGE_MIB), 200), 100);
    cr_assert_gt(choice.table_bytes, choice.most_table_bytes);

    size_t table_bytes = choice.most_table_bytes / 128;
    cr_assert_eq(taken(now, page_with(0.75, table_bytes), 200), 128);
}

Test(choice, young_tables_get_what_old_ones_leave_unless_all_must_be_promoted)
{
    tinge_circumstances now = during(TINGE_CYCLE_YOUNG);
    tinge_candidate page = page_with(0.75, TINGE_MIB / 4);

    cr_assert_eq(taken(now, page, 40), 40);
    now.old_table_bytes = now.committed_bytes;

    size_t count = taken(now, page, 40);
    cr_assert(count >= 20 && count < 40);
    now.orders.promotes_all = true;
    cr_assert_eq(taken(now, page, 40), 40);
}
