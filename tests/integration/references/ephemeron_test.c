/* ephemeron_test.c: values that live by their keys, and what long chains of them cost. */
#include "fixture.h"
#include "linked/references/discover.h"

#define CHAIN_LENGTH 100000

TestSuite(ephemeron, .init = start_heap, .timeout = 300);
TestSuite(ephemeron_scale, .init = start_heap_unverified, .timeout = 300);

Test(ephemeron, a_value_lives_as_long_as_its_key_and_cannot_keep_it)
{
    set(TARGET, new_cell(1));
    set(KEPT, new_cell(2));
    tinge_store(me, &((cell *)get(KEPT))->next, get(TARGET));
    set(HOLDER, tinge_ephemeron_create(me, get(TARGET), get(KEPT)));
    set(SECOND, tinge_reference_create(me, TINGE_WEAK, get(KEPT), NULL, NULL));
    set(KEPT, NULL);
    tinge_collect(me);
    cr_assert_eq(((cell *)tinge_ephemeron_value(me, get(HOLDER)))->value, 2);
    cr_assert(tinge_reference_refers_to(me, get(SECOND), tinge_ephemeron_value(me, get(HOLDER))));

    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_null(tinge_ephemeron_key(me, get(HOLDER)));
    cr_assert_null(tinge_ephemeron_value(me, get(HOLDER)));
    cr_assert_null(tinge_reference_get(me, get(SECOND)));
    cr_assert_not(tinge_ephemeron_set_value(me, get(HOLDER), get(QUEUE)));
    cr_assert_null(tinge_ephemeron_value(me, get(HOLDER)));
}

Test(ephemeron, a_dead_one_does_not_keep_its_value)
{
    set(TARGET, new_cell(1));
    set(SECOND, new_reference(TINGE_WEAK));
    tinge_ephemeron_create(me, get(QUEUE), get(TARGET));
    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_null(tinge_reference_get(me, get(SECOND)));
}

Test(ephemeron, a_null_or_immediate_key_never_dies)
{
    void *keys[] = { NULL, IMMEDIATE(-1) };

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        set(HOLDER, tinge_ephemeron_create(me, keys[i], IMMEDIATE(5)));
        cr_assert_eq(tinge_ephemeron_value(me, get(HOLDER)), IMMEDIATE(5));
        set(KEPT, new_pair(7));
        cr_assert(tinge_ephemeron_set_value(me, get(HOLDER), get(KEPT)));
        set(KEPT, NULL);
        tinge_collect(me);
        cr_assert(tinge_ephemeron_has_key(me, get(HOLDER), keys[i]));
        expect_pair(tinge_ephemeron_value(me, get(HOLDER)), 7);
    }
}

/* The key is reached only after the ephemeron has begun to wait for it. */
static void wake_late(void *key)
{
    tinge_generation_id generation = tinge_nursery()->id;

    set(TARGET, key);
    set(KEPT, new_pair(7));
    set(HOLDER, tinge_ephemeron_create(me, get(TARGET), get(KEPT)));
    set(SECOND, new_reference(TINGE_WEAK));
    set(TARGET, NULL);
    set(KEPT, NULL);
    tinge_hold_run_to(me, generation, TINGE_HOLD_MARK_DRAINED);
    cr_assert_eq(tinge_ephemeron_counts(generation).entered, 1);
    set(TARGET, tinge_reference_get(me, get(SECOND)));
    tinge_hold_finish(me, generation);
    cr_assert_eq(tinge_ephemeron_counts(generation).woken, 1);
    overwrite_free_memory();
    expect_pair(tinge_ephemeron_value(me, get(HOLDER)), 7);
}

Test(ephemeron, any_object_can_be_a_key)
{
    wake_late(new_cell(1));
    wake_late(tinge_alloc_bytes(me, 0));
    wake_late(tinge_alloc_bytes(me, (size_t)5 << 20));
    wake_late(tinge_alloc_refs(me, 100000));
    wake_late(tinge_queue_create(me));
}

Test(ephemeron, a_key_that_only_a_finalizer_reaches_is_dead)
{
    set(TARGET, new_pair(1));
    watch(BY_EPHEMERON);
    new_reference(TINGE_FINAL);
    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_null(watched(BY_EPHEMERON));
    expect_pair(tinge_reference_get(me, tinge_queue_poll(me, get(QUEUE))), 1);
}

Test(ephemeron, a_lasting_one_is_there_for_a_finalizer_and_dies_afterwards)
{
    set(TARGET, new_pair(1));
    set(KEPT, new_pair(2));
    set(THIRD, new_pair(3));
    set(HOLDER, tinge_ephemeron_create_lasting(me, get(TARGET), get(KEPT)));
    set(SECOND, tinge_ephemeron_create_lasting(me, get(KEPT), get(THIRD)));
    new_reference(TINGE_FINAL);
    set(KEPT, tinge_ephemeron_create_lasting(me, new_cell(4), NULL));
    set(TARGET, NULL);
    set(THIRD, NULL);
    tinge_collect(me);
    overwrite_free_memory();
    cr_assert(tinge_ephemeron_has_key(me, get(KEPT), NULL));
    cr_assert(tinge_ephemeron_has_key(me, get(HOLDER),
                                      tinge_reference_get(me, tinge_queue_poll(me, get(QUEUE)))));
    expect_pair(tinge_ephemeron_value(me, get(HOLDER)), 2);
    expect_pair(tinge_ephemeron_value(me, get(SECOND)), 3);

    tinge_collect(me);
    cr_assert(tinge_ephemeron_has_key(me, get(HOLDER), NULL));
    cr_assert(tinge_ephemeron_has_key(me, get(SECOND), NULL));
}

/* A finalizable array holds the ephemeron, and one step further away its key. */
Test(ephemeron, one_inside_a_finalizable_graph_works_there)
{
    set(TARGET, new_cell(1));
    set(KEPT, new_pair(7));
    set(KEPT, tinge_ephemeron_create(me, get(TARGET), get(KEPT)));
    set(SECOND, new_cell(2));
    tinge_store(me, &((cell *)get(SECOND))->next, get(TARGET));
    set(TARGET, tinge_alloc_refs(me, 2));
    tinge_store(me, (tinge_ref *)get(TARGET), get(KEPT));
    tinge_store(me, (tinge_ref *)get(TARGET) + 1, get(SECOND));
    new_reference(TINGE_FINAL);
    set(TARGET, NULL);
    set(KEPT, NULL);
    set(SECOND, NULL);
    tinge_collect(me);
    cr_assert_eq(tinge_ephemeron_counts(TINGE_OLD).woken, 1);

    tinge_ref *revived = tinge_reference_get(me, tinge_queue_poll(me, get(QUEUE)));
    expect_pair(tinge_ephemeron_value(me, tinge_load(me, &revived[0])), 7);
}

/* HOLDER holds the links in a scattered order. Each one's value is the next one's key, and SECOND
 * is a weak reference to the first key. */
static void build_chain(void)
{
    set(HOLDER, tinge_alloc_refs(me, CHAIN_LENGTH));
    set(TARGET, new_cell(0));
    set(SECOND, tinge_reference_create(me, TINGE_WEAK, get(TARGET), NULL, NULL));
    set(KEPT, get(TARGET));
    for (size_t i = 0; i < CHAIN_LENGTH; i++) {
        set(THIRD, new_cell((long)i + 1));
        tinge_store(me, (tinge_ref *)get(HOLDER) + i * 7919 % CHAIN_LENGTH,
                    tinge_ephemeron_create(me, get(KEPT), get(THIRD)));
        set(KEPT, get(THIRD));
    }
    set(KEPT, NULL);
    set(THIRD, NULL);
}

static size_t count_intact(long step)
{
    size_t intact = 0;

    for (size_t i = 0; i < CHAIN_LENGTH; i++) {
        tinge_ephemeron *link = tinge_load(me, (tinge_ref *)get(HOLDER) + i);
        const cell *key = tinge_ephemeron_key(me, link);
        const cell *value = tinge_ephemeron_value(me, link);

        intact += key && value && value->value == key->value + step;
    }
    return intact;
}

/* Every ephemeron is made to wait before the first key is reached. */
static void expect_linear_mark(tinge_generation_id generation)
{
    set(TARGET, NULL);
    tinge_hold_run_to(me, generation, TINGE_HOLD_MARK_DRAINED);
    set(TARGET, tinge_reference_get(me, get(SECOND)));
    tinge_hold_finish(me, generation);

    tinge_waiting_counts work = tinge_ephemeron_counts(generation);
    cr_assert_eq(work.encountered, CHAIN_LENGTH);
    cr_assert_eq(work.entered, CHAIN_LENGTH);
    cr_assert_eq(work.woken, CHAIN_LENGTH);
    cr_assert_leq(work.probes, 3 * CHAIN_LENGTH);
}

Test(ephemeron_scale, a_long_chain_takes_linear_work)
{
    build_chain();
    expect_linear_mark(tinge_nursery()->id);
    cr_assert_eq(count_intact(1), CHAIN_LENGTH);
    tinge_collect(me);
    expect_linear_mark(TINGE_OLD);
    cr_assert_eq(count_intact(1), CHAIN_LENGTH);

    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_eq(count_intact(1), 0);
    cr_assert_leq(tinge_ephemeron_counts(TINGE_OLD).probes, 3 * CHAIN_LENGTH);
}

Test(ephemeron_scale, many_with_one_key_take_linear_work)
{
    set(HOLDER, tinge_alloc_refs(me, CHAIN_LENGTH));
    set(TARGET, new_cell(0));
    set(SECOND, tinge_reference_create(me, TINGE_WEAK, get(TARGET), NULL, NULL));
    for (size_t i = 0; i < CHAIN_LENGTH; i++) {
        cell *value = new_cell(5);

        tinge_store(me, (tinge_ref *)get(HOLDER) + i,
                    tinge_ephemeron_create(me, get(TARGET), value));
    }
    expect_linear_mark(tinge_nursery()->id);
    overwrite_free_memory();
    cr_assert_eq(count_intact(5), CHAIN_LENGTH);

    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_eq(count_intact(5), 0);
}
