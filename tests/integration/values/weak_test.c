/* weak_test.c: weak slots in the program's own objects. */
#include "../steps/fixture.h"
#include "fixture.h"
#include "linked/cycle/space.h"
#include "linked/references/readers.h"

#define COUNT 3000U

TestSuite(weak, .timeout = 120);

typedef struct entry {
    tinge_ref key;
    long hash;
    tinge_weak_ref value;
} entry;

typedef struct table {
    tinge_weak_ref last;
    tinge_ref name;
    entry entries[];
} table;

static const tinge_type table_type =
    TINGE_FLEX_TYPE(entries, (table, last, name), (entry, key, value));

/* Even elements are also held strongly. */
static void fill(tinge_thread *t, tinge_weak_ref *weak, tinge_ref *strong)
{
    TINGE_FRAME(t, weak, strong);
    for (unsigned i = 0; i < COUNT; i++) {
        cell *made = new_cell(t, i);

        tinge_weak_store_value(t, &weak[i], tagged(made, i));
        tinge_store(t, &strong[i], i % 2 ? NULL : made);
        litter(t, 512);
    }
}

static void assert_odd_cleared(tinge_thread *t, const tinge_weak_ref *weak)
{
    for (unsigned i = 0; i < COUNT; i += 2) {
        ASSERT_CELL(tinge_weak_load_value(t, &weak[i]), i, i);
        cr_assert_eq(tinge_weak_load_value(t, &weak[i + 1]), tags_for(i + 1));
        cr_assert(!tinge_weak_load(t, &weak[i + 1]) && tinge_weak_holds(t, &weak[i + 1], NULL));
    }
}

Test(weak, a_slot_is_empty_by_the_end_of_the_cycle_that_finds_its_object_dead)
{
    tinge_thread *t = start();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 1);

    TINGE_FRAME(t, weak);
    cr_assert(tinge_weak_is_empty(weak));
    tinge_weak_store_value(t, weak, tagged(new_cell(t, 1), 1));
    cr_assert_not(tinge_weak_is_empty(weak));
    tinge_collect(t);
    cr_assert(tinge_weak_is_empty(weak));
}

#define WITH_ARRAYS(t)                                                                             \
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, COUNT);                                        \
    tinge_ref *strong = NULL;                                                                      \
    TINGE_FRAME(t, weak, strong);                                                                  \
    strong = tinge_alloc_refs(t, COUNT)

Test(weak, only_the_slots_of_dead_objects_are_cleared)
{
    tinge_thread *t = start();
    WITH_ARRAYS(t);

    fill(t, weak, strong);

    uintptr_t before = place_of(tinge_weak_load(t, &weak[2]));
    tinge_collect_young(t);
    ASSERT_MOVED(tinge_weak_load(t, &weak[2]), before);
    cr_assert_eq(allocated(t, &cell_type), COUNT / 2);
    litter(t, 4 * MIB);
    assert_odd_cleared(t, weak);
}

Test(weak, an_old_array_does_not_keep_what_dies_young)
{
    tinge_thread *t = start();
    WITH_ARRAYS(t);

    tinge_collect(t);
    fill(t, weak, strong);
    for (int i = 0; i < 6; i++) {
        tinge_collect_young(t);
        cr_assert_eq(allocated(t, &cell_type), COUNT / 2);
        litter(t, MIB);
    }
    assert_odd_cleared(t, weak);
    strong = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
    cr_assert_null(tinge_weak_load(t, &weak[0]));
}

Test(weak, a_young_array_of_old_objects_is_cleared_by_a_whole_collection)
{
    tinge_thread *t = start();
    tinge_weak_ref *weak = NULL;
    cell *old = new_cell(t, 1);

    TINGE_FRAME(t, weak, old);
    tinge_collect(t);
    weak = tinge_alloc_weak_refs(t, 1);
    tinge_weak_store(t, &weak[0], old);
    collect_and_reuse(t);
    cr_assert(tinge_weak_holds(t, &weak[0], old) && !tinge_weak_holds(t, &weak[0], weak));
    old = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
    cr_assert_null(tinge_weak_load(t, &weak[0]));
}

Test(weak, strong_and_weak_fields_mix)
{
    tinge_thread *t = start();
    table *mixed = tinge_alloc_array(t, &table_type, COUNT);

    TINGE_FRAME(t, mixed);
    cr_assert(table_type.weak_fields == 1 && table_type.weak_element_fields == 2);
    tinge_weak_store(t, &mixed->last, new_cell(t, -1));
    tinge_store(t, &mixed->name, new_cell(t, -2));
    for (unsigned i = 0; i < COUNT; i++) {
        tinge_store(t, &mixed->entries[i].key, new_cell(t, i));
        tinge_weak_store(t, &mixed->entries[i].value, new_cell(t, -3));
    }
    mixed = tinge_resize(t, mixed, COUNT + 1);
    cr_assert_not_null(tinge_weak_load(t, &mixed->entries[9].value));
    cr_assert_eq(survivors(t, &cell_type), COUNT + 1);
    cr_assert(!tinge_weak_load(t, &mixed->last) && cell_in(t, &mixed->name)->value == -2);
    for (unsigned i = 0; i < COUNT; i++)
        cr_assert(cell_in(t, &mixed->entries[i].key)->value == i &&
                  !tinge_weak_load(t, &mixed->entries[i].value));
}

Test(weak, a_read_during_the_mark_keeps_the_object_and_a_probe_does_not)
{
    tinge_thread *t = start();
    WITH_ARRAYS(t);

    fill(t, weak, strong);
    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_DRAINED);
    tinge_store(t, &strong[1], tinge_weak_load(t, &weak[1]));
    cr_assert(!tinge_weak_holds(t, &weak[3], NULL) && !tinge_weak_holds(t, &weak[3], strong));
    tinge_hold_finish(t, NURSERY);
    cr_assert_eq(allocated(t, &cell_type), COUNT / 2 + 1);
    litter(t, 4 * MIB);
    ASSERT_CELL(tinge_weak_load_value(t, &weak[1]), 1, 1);
    cr_assert_null(tinge_weak_load(t, &weak[3]));
}

Test(weak, after_the_mark_a_dead_object_cannot_be_read_and_a_new_value_stays)
{
    tinge_thread *t = start();
    WITH_ARRAYS(t);

    fill(t, weak, strong);
    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_ENDED);
    cr_assert_neq(cell_of(weak[1].ref_.bits_), NULL, "it has yet to be cleared");
    assert_odd_cleared(t, weak);

    tinge_weak_ref *copy = tinge_clone(t, weak);
    TINGE_FRAME(t, copy);
    tinge_weak_store_value(t, &weak[1], tagged(cell_in(t, &strong[4]), 1));
    tinge_weak_store_value(t, &weak[3], lookalike(strong));
    tinge_value other = lookalike(strong);
    tinge_hold_finish(t, NURSERY);
    collect_and_reuse(t);
    ASSERT_CELL(tinge_weak_load_value(t, &weak[1]), 4, 1);
    cr_assert_eq(tinge_weak_load_value(t, &weak[3]), other);
    assert_odd_cleared(t, copy);
}

static void look_at_slots(tinge_thread *t, void *object, void *found)
{
    const tinge_weak_ref *weak = tinge_load(t, &((cell *)object)->next);

    *(bool *)found = !tinge_weak_load(t, &weak[0]) && tinge_weak_load(t, &weak[1]);
}

Test(weak, slots_that_only_a_finalizer_can_reach_are_settled_too)
{
    tinge_thread *t = start_with((tinge_options){ .finalizer_thread = TINGE_OFF });
    tinge_weak_ref *outer = tinge_alloc_weak_refs(t, 1), *inner = NULL;
    cell *doomed = NULL;
    bool found = false;

    TINGE_FRAME(t, outer, inner, doomed);
    inner = tinge_alloc_weak_refs(t, 2);
    doomed = new_cell(t, 0);
    tinge_weak_store(t, &inner[0], lonely_cell(t, 1));
    tinge_weak_store(t, &inner[1], outer);
    tinge_store(t, &doomed->next, inner);
    tinge_weak_store(t, &outer[0], doomed);
    tinge_finalizer_add(t, doomed, look_at_slots, &found);
    inner = NULL, doomed = NULL;
    collect_and_reuse(t);
    cr_assert_null(tinge_weak_load(t, &outer[0]), "it is cleared before the finalizer runs");
    cr_assert_eq(tinge_finalizers_run(t, 0), 1);
    cr_assert(found);
}

Test(weak, a_two_word_value_is_cleared_to_the_tag_zero)
{
    static const tinge_type values_type = TINGE_ARRAY_TYPE(tinge_tagged_weak_ref, slot);
    tinge_thread *t = start();
    tinge_tagged_weak_ref *values = tinge_alloc_array(t, &values_type, 2);

    TINGE_FRAME(t, values);
    tinge_weak_store_tagged(t, &values[0], tinge_tag_object(5, new_cell(t, 1)));
    tinge_weak_store_tagged(t, &values[1], tinge_tag_bits(3, 42));
    cr_assert_eq(tinge_tagged_tag(tinge_weak_load_tagged(t, &values[0])), 5);
    tinge_collect(t);
    cr_assert_eq(tinge_tagged_tag(tinge_weak_load_tagged(t, &values[0])), 0);
    cr_assert(tinge_tagged_has_bits(tinge_weak_load_tagged(t, &values[1]), 3));
}

Test(weak, a_number_made_only_of_the_bits_that_tags_use_is_not_an_empty_slot)
{
    tinge_thread *t = start();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 1);
    tinge_value number = TINGE_PREFIX_ ? UINT64_C(0x3ff0000000000000) /* 1.0 */ : 2;

    tinge_weak_store_value(t, &weak[0], number);
    cr_assert_not(tinge_weak_holds(t, &weak[0], NULL));
    cr_assert_eq((uintptr_t)tinge_weak_load(t, &weak[0]), number);
}

Test(weak, a_large_table_earns_the_heap_little_more_room_than_it_takes)
{
    cr_assert_eq(tinge_init(&(tinge_options){ .generational = TINGE_OFF }), 0);

    tinge_thread *t = tinge_attach();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 32 * MIB / sizeof *weak);

    TINGE_FRAME(t, weak);
    litter(t, 96 * MIB);
    cr_assert_leq(stats_now().peak_committed_bytes, (16 + 36 + 2) * MIB);
}

static const tinge_weak_space *real_weak_space;
static tinge_weak_ref *raced_slot;

/* As if another thread stored just after the cycle had found the slot's object dead. */
static tinge_addr unmarked_then_overwritten(tinge_generation_id generation, const tinge_ref *slot)
{
    tinge_addr found = real_weak_space->unmarked(generation, slot);

    __atomic_store_n(&raced_slot->ref_.bits_, 41, __ATOMIC_RELAXED);
    return found;
}

Test(weak, clearing_never_undoes_a_store)
{
    static tinge_weak_space racing_weak_space;
    static tinge_space racing_space;
    tinge_thread *t = start_with((tinge_options){ .background = TINGE_OFF });
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 1);

    TINGE_FRAME(t, weak);
    tinge_weak_store(t, &weak[0], new_cell(t, 1));
    tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    while (tinge_generations[NURSERY].phase != TINGE_PHASE_MARK)
        take_least_step(t);
    while (tinge_generations[NURSERY].phase == TINGE_PHASE_MARK)
        take_least_step(t);
    raced_slot = (tinge_weak_ref *)~place_of(weak);
    racing_space = *tinge_active_space;
    racing_weak_space = *(real_weak_space = racing_space.weak);
    racing_weak_space.unmarked = unmarked_then_overwritten;
    racing_space.weak = &racing_weak_space;
    tinge_active_space = &racing_space;
    while (!tinge_readers_are_settled(NURSERY))
        take_least_step(t);
    cr_assert_eq(tinge_weak_load_value(t, &weak[0]), 41);
}

Test(weak, no_path_leads_through_one)
{
    tinge_thread *t = start();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 1);

    TINGE_FRAME(t, weak);
    tinge_weak_store(t, &weak[0], new_cell(t, 1));

    tinge_path *path = tinge_path_to(t, tinge_weak_load(t, &weak[0]));
    cr_assert_eq(path->step_count, 0);
    tinge_path_free(path);
}
