/* phase_test.c: reading, clearing and enqueueing at each point of a cycle of each generation. */
#include "fixture.h"

TestSuite(phase, .init = start_heap, .timeout = 300);

typedef void scenario_fn(tinge_generation_id generation, tinge_hold_point point, watcher how);

static bool is_in_this_mode(tinge_hold_point point)
{
    return point <= TINGE_HOLD_MARK_ENDED ||
           (point >= TINGE_HOLD_SWEEP_STARTED) == (TINGE_MODE == TINGE_FIXED);
}

/* Each scenario starts with the pair 42 in TARGET and its watcher, both in the generation. */
static void at_each_point(scenario_fn *scenario, watcher last)
{
    for (tinge_generation_id generation = tinge_nursery()->id; generation <= TINGE_OLD;
         generation++) {
        for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_SWEPT; point++) {
            for (watcher how = 0; how <= last && is_in_this_mode(point); how++) {
                set(TARGET, new_pair(42));
                watch(how);
                if (generation == TINGE_OLD)
                    tinge_collect(me);
                cr_assert_eq(is_old(get(TARGET)), generation == TINGE_OLD);
                scenario(generation, point, how);
            }
        }
    }
}

static void read_live(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    tinge_hold_run_to(me, generation, point);
    cell *seen = watched(how);
    expect_pair(seen, 42);
    cr_assert_eq(seen, get(TARGET));
    tinge_hold_finish(me, generation);
    cr_assert_eq(watched(how), get(TARGET));
    cr_assert_eq(drain_queue(), 0);
}

Test(phase, a_live_referent_can_always_be_read)
{
    at_each_point(read_live, BY_HANDLE);
}

static void read_dropped(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    set(TARGET, NULL);
    tinge_hold_run_to(me, generation, point);
    set(TARGET, watched(how));
    tinge_hold_finish(me, generation);
    overwrite_free_memory();

    if (point < TINGE_HOLD_MARK_ENDED)
        expect_pair(get(TARGET), 42);
    else
        cr_assert_null(get(TARGET), "point %d, watcher %d: a dead object came back", point, how);
    cr_assert_eq(watched(how), get(TARGET));
    cr_assert_eq(drain_queue(), !get(TARGET) && how <= BY_STALE_SOFT);
}

Test(phase, a_read_keeps_the_referent_until_mark_end_and_never_after)
{
    at_each_point(read_dropped, BY_HANDLE);
}

static bool gives(watcher how, const void *object)
{
    return how == BY_EPHEMERON ? tinge_ephemeron_has_key(me, get(HOLDER), object)
                               : tinge_reference_refers_to(me, get(HOLDER), object);
}

static void compare_live(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    tinge_hold_run_to(me, generation, point);
    cr_assert_not(gives(how, get(QUEUE)));
    cr_assert_not(gives(how, NULL));
    cr_assert(gives(how, get(TARGET)));
    tinge_hold_finish(me, generation);
    cr_assert(gives(how, get(TARGET)));
}

Test(phase, a_comparison_follows_a_moved_referent)
{
    at_each_point(compare_live, BY_EPHEMERON);
}

static void compare_dropped(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    set(TARGET, NULL);
    tinge_hold_run_to(me, generation, point);
    cr_assert_not(gives(how, get(QUEUE)));
    cr_assert_eq(gives(how, NULL), point >= TINGE_HOLD_MARK_ENDED);
    tinge_hold_finish(me, generation);
    cr_assert_null(watched(how), "point %d, watcher %d: the comparison kept it", point, how);
}

Test(phase, a_comparison_keeps_nothing_alive)
{
    at_each_point(compare_dropped, BY_EPHEMERON);
}

static const tinge_reference_kind queued_kinds[] = { TINGE_WEAK, TINGE_FINAL, TINGE_PHANTOM };

/* Replaces the watcher by a reference of the kind that its number picks, and drops the target. */
static void run_to_with_kind(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    set(HOLDER, new_reference(queued_kinds[how]));
    if (generation == TINGE_OLD)
        tinge_collect(me);
    set(TARGET, NULL);
    tinge_hold_run_to(me, generation, point);
}

static void clear_by_hand(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    run_to_with_kind(generation, point, how);
    tinge_reference_clear(me, get(HOLDER));
    tinge_hold_finish(me, generation);
    cr_assert(tinge_reference_refers_to(me, get(HOLDER), NULL));
    cr_assert_eq(drain_queue(), point > TINGE_HOLD_MARK_ENDED);
}

Test(phase, clearing_before_processing_prevents_the_enqueueing)
{
    at_each_point(clear_by_hand, COUNT_OF(queued_kinds) - 1);
}

static void enqueue_by_hand(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    run_to_with_kind(generation, point, how);
    cr_assert_eq(tinge_reference_enqueue(me, get(HOLDER)), point <= TINGE_HOLD_MARK_ENDED);
    tinge_hold_finish(me, generation);
    cr_assert_eq(tinge_queue_poll(me, get(QUEUE)), get(HOLDER));
    cr_assert_eq(drain_queue(), 0);
}

Test(phase, enqueueing_by_hand_never_doubles_the_collectors)
{
    at_each_point(enqueue_by_hand, COUNT_OF(queued_kinds) - 1);
}

static void create_during(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    tinge_hold_run_to(me, generation, point);
    watch(how);
    tinge_hold_finish(me, generation);
    cr_assert_eq(watched(how), get(TARGET));
    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_null(watched(how));
}

Test(phase, a_watcher_can_be_made_at_any_point)
{
    at_each_point(create_during, BY_HANDLE);
}

static void replace_value(tinge_generation_id generation, tinge_hold_point point, watcher how)
{
    bool key_lives = how == 0;

    set(HOLDER, tinge_ephemeron_create(me, get(TARGET), NULL));
    set(KEPT, new_pair(7));
    if (generation == TINGE_OLD)
        tinge_collect(me);
    if (!key_lives)
        set(TARGET, NULL);
    tinge_hold_run_to(me, generation, point);
    cr_assert_eq(tinge_ephemeron_set_value(me, get(HOLDER), get(KEPT)),
                 key_lives || point < TINGE_HOLD_MARK_ENDED);
    set(KEPT, NULL);
    tinge_hold_finish(me, generation);
    tinge_collect_young(me);
    if (key_lives)
        expect_pair(tinge_ephemeron_value(me, get(HOLDER)), 7);
    else
        cr_assert_null(tinge_ephemeron_value(me, get(HOLDER)));
}

Test(phase, a_value_can_be_replaced_while_its_key_lives)
{
    at_each_point(replace_value, 1);
}
