#include "granules.h"
#include "linked/objects/generation.h"

static void start(bool generational)
{
    choose_limit(16 * GRANULE);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, generational));
    tinge_generations_init();
}

/* A mask's bits for one generation, as the digits remapped, marked1, marked0. */
static unsigned digits(uintptr_t mask, const tinge_generation *generation)
{
    const uintptr_t *bits = tinge_layout.color_bits[generation->id];

    return 100U * !!(mask & bits[TINGE_REMAPPED]) + 10U * !!(mask & bits[TINGE_MARKED1]) +
           !!(mask & bits[TINGE_MARKED0]);
}

static void assert_masks(const tinge_generation *generation, tinge_color good)
{
    static const unsigned table[TINGE_COLORS][4] = {
        [TINGE_MARKED0] = { 1, 110, 101, 10 },
        [TINGE_MARKED1] = { 10, 101, 110, 1 },
        [TINGE_REMAPPED] = { 100, 11, 100, 11 },
    };

    cr_assert_eq(generation->good, tinge_layout.color_bits[generation->id][good]);
    cr_assert_eq(digits(tinge_mask.good, generation), table[good][0]);
    cr_assert_eq(digits(tinge_mask.bad, generation), table[good][1]);
    cr_assert_eq(digits(tinge_mask.weak_good, generation), table[good][2]);
    cr_assert_eq(digits(tinge_mask.weak_bad, generation), table[good][3]);
    cr_assert(tinge_mask.bad & tinge_layout.finalizable, "the finalizable bit is never good");
    cr_assert_not(tinge_mask.bad & (tinge_layout.base | tinge_layout.offset_mask));
}

static void end_mark_and_relocate(tinge_generation *generation)
{
    generation->phase = TINGE_PHASE_MARK_COMPLETED;
    tinge_generation_begin_relocating(generation, true);
}

Test(colors, one_generation_alternates_its_marks_with_remapped_between)
{
    start(false);
    cr_assert(!tinge_is_generational() && tinge_nursery() == tinge_old);
    for (uint32_t cycle = 0; cycle < 4; cycle++) {
        uint32_t sequence = tinge_old->sequence;

        assert_masks(tinge_old, TINGE_REMAPPED);
        tinge_generation_flip_to_mark(tinge_old);
        assert_masks(tinge_old, cycle % 2 ? TINGE_MARKED1 : TINGE_MARKED0);
        cr_assert_eq(tinge_old->phase, TINGE_PHASE_MARK);
        end_mark_and_relocate(tinge_old);
        cr_assert_eq(tinge_old->sequence, sequence + 1);
    }
}

Test(colors, a_flip_of_one_generation_leaves_the_other_alone)
{
    start(true);
    cr_assert(tinge_nursery() == tinge_young && !(tinge_young->colors & tinge_old->colors));
    tinge_generation_flip_to_mark(tinge_old);
    assert_masks(tinge_young, TINGE_REMAPPED);
    for (int cycle = 0; cycle < 3; cycle++) {
        tinge_generation_flip_to_mark(tinge_young);
        assert_masks(tinge_young, cycle % 2 ? TINGE_MARKED1 : TINGE_MARKED0);
        assert_masks(tinge_old, TINGE_MARKED0);
        end_mark_and_relocate(tinge_young);
        assert_masks(tinge_young, TINGE_REMAPPED);
        assert_masks(tinge_old, TINGE_MARKED0);
    }
}

Test(colors, a_color_names_its_generation_and_strips_off)
{
    start(true);
    tinge_addr addr = tinge_offset_to_addr((tinge_offset){ 4096 });

    for (int id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        for (int color = 0; color < TINGE_COLORS; color++) {
            tinge_colored ref = tinge_addr_color(addr, tinge_layout.color_bits[id][color] |
                                                           tinge_layout.finalizable);

            cr_assert_eq(tinge_generation_of_color(ref), &tinge_generations[id]);
            cr_assert_eq(tinge_colored_strip(ref).at, addr.at);
        }
    }
}
