/* reader_test.c: threads that read weak slots while the workers settle them. */
#include "base/clock.h"
#include "fixture.h"
#include "linked/references/readers.h"
#include "linked/references/reference.h"

#include <sched.h>

TestSuite(reader, .init = start_heap, .timeout = 300);

enum { RACED = 4000, RACE_ROUNDS = 12 };

static atomic_bool race_has_begun, race_is_over;
static atomic_size_t race_sightings;

static void *read_round_and_round(void *unused)
{
    tinge_thread *self = tinge_attach();

    for (size_t i = 0; !race_is_over; i = (i + 1) % RACED) {
        tinge_ref *weak = tinge_load(self, &roots[HOLDER]);

        race_sightings += tinge_reference_get(self, tinge_load(self, &weak[i])) != NULL;
        race_has_begun = true;
        tinge_poll(self);
    }
    tinge_detach(self);
    return unused;
}

/* Drops the last target, and ends the cycle while a thread reads what the holder has. */
static void race_the_clearing(void *(*read_all)(void *))
{
    pthread_t reader;

    set(TARGET, NULL);
    tinge_hold_run_to(me, tinge_nursery()->id, TINGE_HOLD_MARK_ENDED);
    race_has_begun = race_is_over = false;
    cr_assert_eq(pthread_create(&reader, NULL, read_all, NULL), 0);
    while (!race_has_begun)
        sched_yield();
    tinge_hold_finish(me, tinge_nursery()->id);
    race_is_over = true;
    join(reader);
    cr_assert_eq(drain_queue(), RACED);
    cr_assert_eq(race_sightings, 0);
}

/* It reads from mark end on, while the workers settle references and mark for the final ones. */
Test(reader, never_takes_a_finalizable_mark_for_a_strong_one)
{
    for (int round = 0; round < RACE_ROUNDS; round++) {
        set(HOLDER, tinge_alloc_refs(me, RACED));
        for (size_t i = 0; i < RACED; i++) {
            set(TARGET, new_cell(1));
            new_reference(TINGE_FINAL);
            tinge_store(me, (tinge_ref *)get(HOLDER) + i,
                        tinge_reference_create(me, TINGE_WEAK, get(TARGET), NULL, NULL));
        }
        race_the_clearing(read_round_and_round);
    }
}

static void *read_lasting_ones(void *unused)
{
    tinge_thread *self = tinge_attach();

    for (size_t i = 0; !race_is_over; i = (i + 1) % RACED) {
        tinge_ref *all = tinge_load(self, &roots[HOLDER]);
        tinge_ephemeron *one = tinge_load(self, &all[i]);
        bool is_seen = tinge_ephemeron_key(self, one) || tinge_ephemeron_value(self, one);

        race_sightings += (is_seen && !tinge_readers_are_settled(tinge_nursery()->id)) ||
                          tinge_ephemeron_has_key(self, one, NULL);
        race_has_begun = true;
        tinge_poll(self);
    }
    tinge_detach(self);
    return unused;
}

Test(reader, finds_a_lasting_ephemeron_neither_dead_nor_readable_until_finalizers_are_marked_for)
{
    for (int round = 0; round < RACE_ROUNDS / 3; round++) {
        set(HOLDER, tinge_alloc_refs(me, RACED));
        for (size_t i = 0; i < RACED; i++) {
            set(TARGET, new_cell(1));
            new_reference(TINGE_FINAL);
            tinge_store(me, (tinge_ref *)get(HOLDER) + i,
                        tinge_ephemeron_create_lasting(me, get(TARGET), get(TARGET)));
        }
        race_the_clearing(read_lasting_ones);
    }
}

static const tinge_weak_space *real;
static _Thread_local bool is_slow;
static atomic_bool is_inside, was_overtaken;

/* Keeps the slow reader inside its read until the slot has been cleared, and then some time more,
 * in which the cycle must neither mark the referent for a finalizer nor finish processing. */
static tinge_addr unmarked_slowly(tinge_generation_id generation, const tinge_ref *slot)
{
    if (!is_slow)
        return real->unmarked(generation, slot);

    tinge_ref before = { tinge_slot_read(slot) };
    uint64_t enqueued = counts_of(TINGE_WEAK).enqueued;

    is_inside = true;
    while (tinge_slot_read(slot))
        sched_yield();
    tinge_sleep_ns(30 * TINGE_MS);
    was_overtaken =
        counts_of(TINGE_WEAK).enqueued != enqueued || !real->unmarked(generation, &before).at;
    return real->unmarked(generation, slot);
}

static void *read_slowly(void *unused)
{
    tinge_thread *self = tinge_attach();

    is_slow = true;
    tinge_reference_get(self, tinge_load(self, &roots[HOLDER]));
    is_slow = false;
    tinge_detach(self);
    return unused;
}

static void expect_to_be_waited_for(void)
{
    static tinge_space space;
    static tinge_weak_space weak;
    pthread_t reader;

    space = *tinge_active_space;
    real = space.weak;
    weak = *real;
    weak.unmarked = unmarked_slowly;
    space.weak = &weak;
    tinge_active_space = &space;

    watch(BY_WEAK);
    set(TARGET, NULL);
    tinge_hold_run_to(me, tinge_nursery()->id, TINGE_HOLD_MARK_ENDED);
    cr_assert_eq(pthread_create(&reader, NULL, read_slowly, NULL), 0);
    while (!is_inside)
        sched_yield();
    tinge_hold_finish(me, tinge_nursery()->id);
    join(reader);
    cr_assert_not(was_overtaken);
    cr_assert_eq(counts_of(TINGE_WEAK).enqueued, 1);
}

Test(reader, is_waited_for_before_anything_is_freed)
{
    set(TARGET, new_cell(1));
    expect_to_be_waited_for();
}

Test(reader, is_waited_for_before_marking_for_finalizers)
{
    set(TARGET, new_cell(1));
    new_reference(TINGE_FINAL);
    expect_to_be_waited_for();
}
