/* phases_test.c: STEP-SHORT and STEP-WHOLE. Whatever a heap has much of is worked through in many
 * steps, between any two of which the program may change it. */
#include "fixture.h"

#define COUNT 20000

/* No step whose deadline has passed may get through more than a few hundred items. */
#define MANY (COUNT / 400)

TestSuite(phases, .timeout = 120);

static uint64_t seed = 1;

/* For each stage, the most steps in a row that it has taken. */
static struct stage_record {
    const tinge_stage *stage;
    const char *phase;
    size_t steps;
} records[128];

static void record_run(const tinge_stage *stage, const char *phase, size_t steps)
{
    struct stage_record *record = records;

    while (record->stage && (record->stage != stage || strcmp(record->phase, phase) != 0))
        record++;
    *record = (struct stage_record){ stage, phase, tinge_max(record->steps, steps) };
}

static size_t stages_that_took(size_t steps, const char *phase)
{
    size_t count = 0;

    for (const struct stage_record *record = records; record->stage; record++)
        count += record->steps >= steps && strcmp(record->phase, phase) == 0;
    return count;
}

static void step_through(tinge_thread *t, tinge_cycle_kind kind, void (*mutate)(tinge_thread *t))
{
    tinge_ticket ticket = tinge_driver_demand(kind, "test");
    const tinge_stage *last = NULL;
    const char *names[2] = { "", "" };
    size_t run = 0;

    memset(records, 0, sizeof records);
    while (!tinge_driver_has_finished(kind, ticket)) {
        tinge_generation_id id = tinge_cycles[TINGE_YOUNG].phase ? TINGE_YOUNG : TINGE_OLD;
        const tinge_cycle *cycle = &tinge_cycles[id];

        if (cycle->phase) {
            names[id] = cycle->phase->name ? cycle->phase->name : names[id];
            run = cycle->stage == last ? run + 1 : 1;
            last = cycle->stage;
            record_run(last, names[id], run);
        }
        if (!take_least_step(t))
            cr_assert_fail("there was no step to take before the cycle ended");
        mutate(t);
    }
}

/* Slots, either roots or an array's, with the values that their cells must have. */

static tinge_ref roots[COUNT], array;
static long values[COUNT];
static size_t stride; /* of the array's slots; 0 for the roots */

static tinge_ref *slot_at(tinge_thread *t, size_t index)
{
    return stride ? (tinge_ref *)tinge_load(t, &array) + index * stride : &roots[index];
}

static void renew(tinge_thread *t, size_t index)
{
    static long serial;

    values[index] = ++serial;
    tinge_store(t, slot_at(t, index), new_cell(t, serial));
}

static void fill_slots(tinge_thread *t)
{
    for (size_t i = 0; i < COUNT; i++) {
        new_cell(t, -1);
        renew(t, i);
    }
}

static void make_array(tinge_thread *t, size_t slots_apart)
{
    stride = slots_apart;
    tinge_root_add(t, &array);
    tinge_store(t, &array, tinge_alloc_refs(t, COUNT * stride));
}

/* A swap can move a cell from where the cycle has yet to look to where it has looked. */
static void shuffle(tinge_thread *t)
{
    size_t a = random_below(&seed, COUNT), b = random_below(&seed, COUNT);
    cell *from_a = cell_in(t, slot_at(t, a)), *from_b = cell_in(t, slot_at(t, b));

    if (from_a->value != values[a] || from_b->value != values[b])
        cr_assert_fail("slot %zu or %zu has lost its cell", a, b);
    tinge_store(t, slot_at(t, a), from_b);
    tinge_store(t, slot_at(t, b), from_a);
    values[a] = from_b->value;
    values[b] = from_a->value;
    renew(t, random_below(&seed, COUNT));
}

/* Cells are allocated first, since only those would take the place of lost ones in every mode. */
static void assert_slots_whole(tinge_thread *t)
{
    size_t wrong = 0;

    for (size_t i = 0; i < 8 * (size_t)COUNT; i++)
        new_cell(t, -1);
    for (size_t i = 0; i < COUNT; i++)
        wrong += cell_in(t, slot_at(t, i))->value != values[i];
    cr_assert_eq(wrong, 0);
    cr_assert_eq(survivors(t, &cell_type), COUNT);
}

Test(phases, roots)
{
    tinge_thread *t = start_by_hand();

    for (size_t i = 0; i < COUNT; i++)
        tinge_root_add(t, &roots[i]);
    fill_slots(t);
    step_through(t, TINGE_CYCLE_FULL, shuffle);
    cr_assert_eq(stages_that_took(MANY, "mark roots"), 1);
    assert_slots_whole(t);
}

static cell *pinned[COUNT];

static void pin_new_cell(tinge_thread *t, size_t index)
{
    pinned[index] = tinge_pin(t, new_cell(t, (long)index));
}

static void repin(tinge_thread *t)
{
    size_t index = random_below(&seed, COUNT);

    tinge_unpin(t, pinned[index]);
    pin_new_cell(t, index);
}

Test(phases, pins)
{
    tinge_thread *t = start_by_hand();
    size_t wrong = 0;

    for (size_t i = 0; i < COUNT; i++) {
        new_cell(t, -1);
        pin_new_cell(t, i);
    }
    step_through(t, TINGE_CYCLE_FULL, repin);
    cr_assert_eq(stages_that_took(MANY, "mark roots"), 1);
    if (OBJECTS_MOVE)
        cr_assert_geq(stages_that_took(MANY, "relocate"), 2, "settling, and stepping over them");

    for (size_t i = 0; i < 8 * (size_t)COUNT; i++)
        new_cell(t, -1);
    for (size_t i = 0; i < COUNT; i++)
        wrong += pinned[i]->value != (long)i;
    cr_assert_eq(wrong, 0);
    cr_assert_eq(survivors(t, &cell_type), COUNT);
}

Test(phases, marking_and_relocation)
{
    tinge_thread *t = start_by_hand();

    make_array(t, 1);
    fill_slots(t);
    step_through(t, TINGE_CYCLE_FULL, shuffle);
    cr_assert_eq(stages_that_took(MANY, "mark"), 1);
    cr_assert_eq(stages_that_took(MANY, "relocate") > 0, OBJECTS_MOVE);
    cr_assert_eq(stats_now().relocated_objects >= COUNT / 2, OBJECTS_MOVE);
    cr_assert_eq(stages_that_took(MANY, "mark roots") + stages_that_took(MANY, "references"), 0,
                 "steps are many where there is nothing to do");
    assert_slots_whole(t);
}

Test(phases, cards)
{
    tinge_thread *t = start_by_hand();

    make_array(t, 32);
    tinge_collect(t);
    fill_slots(t);

    uint64_t before = generation_now(TINGE_OLD).cards_scanned;
    step_through(t, TINGE_CYCLE_YOUNG, shuffle);
    cr_assert_geq(generation_now(TINGE_OLD).cards_scanned - before, COUNT / 4);
    cr_assert_eq(stages_that_took(MANY, "scan cards"), 1);
    step_through(t, TINGE_CYCLE_YOUNG, shuffle);
    assert_slots_whole(t);
}

static tinge_ref references;

/* The even ones are to the array's cells, and the odd ones to cells that nothing else holds. */
static bool reference_is_right(tinge_thread *t, size_t index)
{
    tinge_reference *reference = tinge_load(t, (tinge_ref *)tinge_load(t, &references) + index);

    if (index % 2)
        return tinge_reference_refers_to(t, reference, NULL);
    return tinge_reference_get(t, reference) == cell_in(t, slot_at(t, index));
}

/* A dead referent reads as dead from the end of the mark, though no step has come to it. */
static void read_references(tinge_thread *t)
{
    size_t index = random_below(&seed, COUNT);

    if ((index % 2 == 0 || tinge_cycles[NURSERY].bars_young) && !reference_is_right(t, index))
        cr_assert_fail("reference %zu is wrong", index);
}

Test(phases, references)
{
    tinge_thread *t = start_by_hand();
    tinge_queue *queue = tinge_queue_create(t);
    size_t wrong = 0, queued = 0;

    TINGE_FRAME(t, queue);
    make_array(t, 1);
    fill_slots(t);
    tinge_root_add(t, &references);
    tinge_store(t, &references, tinge_alloc_refs(t, COUNT));
    for (size_t i = 0; i < COUNT; i++) {
        cell *referent = i % 2 ? new_cell(t, -1) : cell_in(t, slot_at(t, i));

        tinge_store(t, (tinge_ref *)tinge_load(t, &references) + i,
                    tinge_reference_create(t, TINGE_WEAK, referent, queue, NULL));
    }
    step_through(t, TINGE_CYCLE_YOUNG, read_references);
    cr_assert_geq(stages_that_took(MANY, "references"), 2, "judging, and handing over");
    for (size_t i = 0; i < COUNT; i++)
        wrong += !reference_is_right(t, i);
    cr_assert_eq(wrong, 0);
    while (tinge_queue_poll(t, queue))
        queued++;
    cr_assert_eq(queued, COUNT / 2);
    assert_slots_whole(t);
}

Test(phases, selecting_or_sweeping_pages)
{
    enum { PAGES = 24 };
    tinge_thread *t = start_by_hand();

    make_array(t, 1);
    for (size_t i = 0; i < COUNT; i++) {
        renew(t, i);
        tinge_alloc_bytes(t, PAGES * TINGE_GRANULE_BYTES / COUNT);
    }
    step_through(t, TINGE_CYCLE_YOUNG, shuffle);
    if (OBJECTS_MOVE)
        cr_assert_eq(stages_that_took(PAGES, "select"), 2, "the survey, and making the tables");
    else
        cr_assert_eq(stages_that_took(PAGES, "sweep"), 1);
    cr_assert_gt(stats_now().reclaimed_bytes, PAGES * MIB);
    assert_slots_whole(t);
}
