/* generation_test.c: a holder and its referent in each combination of generations. */
#include "../../holding.h"
#include "fixture.h"
#include "linked/references/reference.h"

/* More young cycles than any object needs to be promoted. */
#define ENOUGH_CYCLES 8

TestSuite(generation, .init = start_heap, .timeout = 300);

#define NEEDS_GENERATIONS()                                                                        \
    do {                                                                                           \
        if (!tinge_is_generational())                                                              \
            cr_skip_test("the heap has one generation");                                           \
    } while (0)

/* The fixed mode's old cycle takes both generations, and no young one runs beside it. */
#define RUN_APART (TINGE_MODE != TINGE_FIXED)

#define NEEDS_CYCLES_APART()                                                                       \
    do {                                                                                           \
        if (!tinge_is_generational() || !RUN_APART)                                                \
            cr_skip_test("no cycle is for the old generation alone");                              \
    } while (0)

/* A referent is never younger than its holder, but a pin on a sparse page keeps it from ageing. */
static void promote_holder_alone(watcher how)
{
    void *pin = tinge_pin(me, get(TARGET));

    tinge_collect_young(me);
    watch(how);
    for (int i = 0; i < ENOUGH_CYCLES && !is_old(get(HOLDER)); i++)
        tinge_collect_young(me);
    tinge_unpin(me, pin);
}

static void arrange(watcher how, bool old_holder, bool old_target)
{
    set(HOLDER, NULL);
    tinge_collect(me);
    set(TARGET, new_pair(42));
    overwrite_free_memory();
    if (old_holder && !old_target) {
        promote_holder_alone(how);
    } else {
        if (old_target)
            tinge_collect(me);
        watch(how);
        if (old_holder)
            tinge_collect(me);
    }
    cr_assert_eq(is_old(get(HOLDER)), old_holder);
    cr_assert_eq(is_old(get(TARGET)), old_target);
}

static void for_each_combination(void (*scenario)(watcher how, bool old_holder, bool old_target))
{
    for (watcher how = 0; how < BY_HANDLE; how++) {
        for (unsigned ages = 0; ages < 4; ages++) {
            if (ages == 1 && TINGE_MODE == TINGE_FIXED) /* where a pin ages too */
                continue;
            arrange(how, ages & 1, ages & 2);
            scenario(how, ages & 1, ages & 2);
        }
    }
}

static void collect_old(void)
{
    tinge_hold_run_to(me, TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    tinge_hold_finish(me, TINGE_OLD);
}

static void outlive_cycles(watcher how, bool old_holder, bool old_target)
{
    (void)old_holder, (void)old_target;
    tinge_collect_young(me);
    collect_old();
    tinge_collect_young(me);
    collect_old();
    cr_assert_eq(watched(how), get(TARGET));
    expect_pair(get(TARGET), 42);
    cr_assert_eq(drain_queue(), 0);
}

Test(generation, a_live_referent_is_never_cleared)
{
    NEEDS_GENERATIONS();
    for_each_combination(outlive_cycles);
}

static void drop_and_collect(watcher how, bool old_holder, bool old_target)
{
    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_null(watched(how), "old holder %d, old referent %d", old_holder, old_target);
    cr_assert_eq(drain_queue(), how != BY_EPHEMERON);
}

Test(generation, one_explicit_collection_clears_whatever_the_generations)
{
    NEEDS_GENERATIONS();
    for_each_combination(drop_and_collect);
}

static void drop_and_collect_young(watcher how, bool old_holder, bool old_target)
{
    set(TARGET, NULL);
    tinge_collect_young(me);
    overwrite_free_memory();
    if (old_holder || old_target)
        expect_pair(watched(how), 42);
    else
        cr_assert_null(watched(how));
}

Test(generation, a_young_cycle_clears_only_within_its_generation)
{
    NEEDS_GENERATIONS();
    for_each_combination(drop_and_collect_young);
}

static void drop_and_collect_old(watcher how, bool old_holder, bool old_target)
{
    set(TARGET, NULL);
    collect_old();
    overwrite_free_memory();
    if (old_holder != old_target && RUN_APART)
        expect_pair(watched(how), 42);
    else
        cr_assert_null(watched(how));
}

Test(generation, an_old_cycle_takes_a_slot_across_generations_for_strong)
{
    NEEDS_GENERATIONS();
    for_each_combination(drop_and_collect_old);
}

/* The slot's color says young, the referent's page says old, and nothing young holds it. */
Test(generation, a_referent_promoted_since_its_slot_was_colored_counts_as_old)
{
    NEEDS_CYCLES_APART();
    set(TARGET, new_pair(42));
    set(KEPT, new_cell(0));
    tinge_store(me, &((cell *)get(KEPT))->next, get(TARGET));
    for (int i = 0; i < ENOUGH_CYCLES && !is_old(get(TARGET)); i++) {
        tinge_hold_run_to(me, TINGE_YOUNG, TINGE_HOLD_MARK_ENDED);
        watch(BY_WEAK);
        tinge_hold_finish(me, TINGE_YOUNG);
    }
    tinge_reference *reference = get(HOLDER);
    cr_assert(is_old(get(TARGET)) && !is_old(reference));
    cr_assert(tinge_slot_read(&reference->referent) & tinge_young->colors);

    set(TARGET, NULL);
    tinge_collect_young(me);
    expect_pair(watched(BY_WEAK), 42);
    cr_assert_eq(drain_queue(), 0);
}

/* Had the comparison given the slot a good color, neither mark would come to the referent. */
Test(generation, a_comparison_does_not_heal_across_generations)
{
    NEEDS_CYCLES_APART();
    set(TARGET, new_pair(42));
    tinge_collect(me);

    /* The young cycle that follows this one begins together with the old one. */
    tinge_hold_run_to(me, TINGE_YOUNG, TINGE_HOLD_RELOCATED);
    watch(BY_WEAK);
    set(TARGET, NULL);
    tinge_ticket old_cycle = tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    tinge_hold_run_to(me, TINGE_YOUNG, TINGE_HOLD_MARK_STARTED);
    cr_assert_eq(tinge_old->phase, TINGE_PHASE_MARK);
    cr_assert_not(tinge_reference_refers_to(me, get(HOLDER), get(QUEUE)));

    tinge_hold_finish(me, TINGE_YOUNG);
    tinge_blocking_begin(me);
    tinge_help_until_finished(TINGE_CYCLE_OLD, old_cycle);
    tinge_blocking_end(me);
    expect_pair(watched(BY_WEAK), 42);
}

/* The old generation's lists and table must outlast them, and its queue take young references. */
Test(generation, young_cycles_run_while_old_references_are_set_aside)
{
    NEEDS_CYCLES_APART();
    set(TARGET, new_pair(42));
    set(SECOND, new_reference(TINGE_WEAK));
    set(THIRD, tinge_ephemeron_create(me, get(TARGET), get(TARGET)));
    tinge_collect(me);
    set(TARGET, NULL);

    tinge_hold_run_to(me, TINGE_OLD, TINGE_HOLD_MARK_DRAINED);
    for (watcher how = 0; how < WATCHERS; how++) {
        set(TARGET, new_pair(1));
        watch(how);
        set(TARGET, NULL);
        tinge_collect_young(me);
        cr_assert_null(watched(how));
    }
    cr_assert_not(tinge_reference_refers_to(me, get(SECOND), NULL));
    tinge_hold_finish(me, TINGE_OLD);
    cr_assert_null(tinge_reference_get(me, get(SECOND)));
    cr_assert_null(tinge_ephemeron_value(me, get(THIRD)));
    tinge_collect_young(me);
    cr_assert_eq(drain_queue(), 3);
}

/* The young mark for finalizers must pass old objects on to the old mark. */
Test(generation, a_young_finalizable_object_keeps_an_old_one)
{
    NEEDS_GENERATIONS();
    set(KEPT, new_pair(42));
    tinge_collect(me);
    set(TARGET, new_cell(1));
    tinge_store(me, &((cell *)get(TARGET))->next, get(KEPT));
    new_reference(TINGE_FINAL);
    set(TARGET, NULL);
    set(KEPT, NULL);

    collect_old();
    cell *revived = tinge_reference_get(me, tinge_queue_poll(me, get(QUEUE)));
    expect_pair(tinge_load(me, &revived->next), 42);
}

/* Were the young object enqueued first, the old cycle would find all it leads to strongly held. */
Test(generation, an_explicit_collection_clears_an_old_object_that_a_young_finalizable_one_holds)
{
    NEEDS_GENERATIONS();
    set(TARGET, new_pair(42));
    watch(BY_HANDLE);
    tinge_collect(me);
    set(KEPT, new_cell(1));
    tinge_store(me, &((cell *)get(KEPT))->next, get(TARGET));
    tinge_reference_create(me, TINGE_FINAL, get(KEPT), get(QUEUE), NULL);
    set(TARGET, NULL);
    set(KEPT, NULL);

    tinge_collect(me);
    cr_assert_null(watched(BY_HANDLE));
    cr_assert_eq(drain_queue(), 1);
}

Test(generation, a_young_cycle_does_not_walk_old_final_references)
{
    enum { COUNT = 20000 };

    NEEDS_GENERATIONS();
    set(TARGET, new_cell(1));
    for (size_t i = 0; i < COUNT; i++)
        new_reference(TINGE_FINAL);
    tinge_collect(me);

    set(KEPT, get(TARGET));
    set(TARGET, new_cell(2));
    new_reference(TINGE_FINAL);
    set(TARGET, NULL);
    uint64_t marked_before = marked_objects(TINGE_YOUNG);
    uint64_t met_before = counts_of(TINGE_FINAL).encountered;
    tinge_collect_young(me);
    cr_assert_eq(marked_objects(TINGE_YOUNG) - marked_before, 2);
    cr_assert_eq(counts_of(TINGE_FINAL).encountered - met_before, 1);
    cr_assert_eq(drain_queue(), 1);

    set(KEPT, NULL);
    tinge_collect(me);
    cr_assert_eq(drain_queue(), COUNT);
}
