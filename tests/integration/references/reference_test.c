/* reference_test.c: the four kinds, their queues and their counts, between cycles. */
#include "base/clock.h"
#include "fixture.h"
#include "linked/references/queue.h"

#include <sched.h>

TestSuite(reference, .init = start_heap, .timeout = 300);

Test(reference, follows_a_live_referent_and_clears_with_a_dead_one)
{
    for (watcher how = 0; how < WATCHERS; how++) {
        set(TARGET, new_pair(how));
        watch(how);
        uintptr_t before = address_of(get(TARGET));

        tinge_collect_young(me);
        cr_assert(TINGE_MODE == TINGE_FIXED || address_of(get(TARGET)) != before, "nothing moved");
        tinge_collect(me);
        cr_assert_eq(watched(how), get(TARGET));
        cr_assert_eq(drain_queue(), 0);

        set(TARGET, NULL);
        tinge_collect(me);
        cr_assert_null(watched(how), "watcher %d", how);
        cr_assert_eq(drain_queue(), how <= BY_STALE_SOFT);
    }
}

Test(reference, holds_its_payload_and_queue_strongly)
{
    set(TARGET, new_cell(1));
    set(KEPT, new_pair(7));
    set(HOLDER, tinge_reference_create(me, TINGE_WEAK, get(TARGET), get(QUEUE), get(KEPT)));
    set(SECOND, tinge_reference_create(me, TINGE_WEAK, get(QUEUE), NULL, NULL));
    set(TARGET, NULL);
    set(KEPT, NULL);
    set(QUEUE, NULL);
    tinge_collect(me);

    /* Now only the queue holds the reference. */
    set(QUEUE, tinge_reference_get(me, get(SECOND)));
    set(HOLDER, NULL);
    tinge_collect(me);
    overwrite_free_memory();
    expect_pair(tinge_reference_payload(me, tinge_queue_poll(me, get(QUEUE))), 7);
    cr_assert_null(tinge_queue_poll(me, get(QUEUE)));
}

Test(reference, is_not_enqueued_if_it_is_dead_itself)
{
    set(TARGET, new_cell(1));
    new_reference(TINGE_WEAK);
    new_reference(TINGE_PHANTOM);
    set(HOLDER, new_reference(TINGE_WEAK));
    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_eq(tinge_queue_poll(me, get(QUEUE)), get(HOLDER));
    cr_assert_eq(drain_queue(), 0);
}

Test(reference, to_null_or_an_immediate_never_dies)
{
    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++) {
        set(HOLDER, tinge_reference_create(me, kind, IMMEDIATE(-1), get(QUEUE), IMMEDIATE(2)));
        set(SECOND, tinge_reference_create(me, kind, NULL, get(QUEUE), NULL));
        tinge_collect(me);
        cr_assert_eq(tinge_reference_get(me, get(HOLDER)),
                     kind < TINGE_FINAL ? IMMEDIATE(-1) : NULL);
        cr_assert(tinge_reference_refers_to(me, get(HOLDER), IMMEDIATE(-1)));
        cr_assert_not(tinge_reference_refers_to(me, get(HOLDER), NULL));
        cr_assert(tinge_reference_refers_to(me, get(SECOND), NULL));
        cr_assert_eq(tinge_reference_payload(me, get(HOLDER)), IMMEDIATE(2));
        cr_assert_eq(drain_queue(), 0);
    }
}

Test(reference, weak_clears_before_finalization_and_phantom_after)
{
    set(TARGET, new_pair(3));
    new_reference(TINGE_FINAL);
    set(TARGET, tinge_load(me, &((cell *)get(TARGET))->next));
    set(HOLDER, tinge_reference_create(me, TINGE_WEAK, get(TARGET), NULL, NULL));
    set(SECOND, new_reference(TINGE_PHANTOM));
    cr_assert_null(tinge_reference_get(me, get(SECOND)));
    set(TARGET, NULL);

    /* The queued final reference keeps the graph for as long as it is not cleared. */
    for (int i = 0; i < 2; i++) {
        tinge_collect(me);
        cr_assert_null(tinge_reference_get(me, get(HOLDER)));
        cr_assert_not(tinge_reference_refers_to(me, get(SECOND), NULL));
    }
    overwrite_free_memory();
    set(THIRD, tinge_queue_poll(me, get(QUEUE)));
    cr_assert_eq(drain_queue(), 0);
    cell *revived = tinge_reference_get(me, get(THIRD));
    expect_pair(revived, 3);
    cr_assert(tinge_reference_refers_to(me, get(SECOND), tinge_load(me, &revived->next)));

    tinge_reference_clear(me, get(THIRD));
    tinge_collect(me);
    cr_assert_eq(tinge_queue_poll(me, get(QUEUE)), get(SECOND));
    cr_assert(tinge_reference_refers_to(me, get(SECOND), NULL));
    cr_assert_eq(drain_queue(), 0);
}

Test(reference, final_is_unreadable_until_enqueued_and_then_let_go)
{
    set(TARGET, new_pair(3));
    set(HOLDER, new_reference(TINGE_FINAL));
    set(SECOND, tinge_reference_create(me, TINGE_WEAK, get(HOLDER), NULL, NULL));
    cr_assert_null(tinge_reference_get(me, get(HOLDER)));
    cr_assert(tinge_reference_refers_to(me, get(HOLDER), get(TARGET)));
    set(HOLDER, NULL);
    tinge_collect(me);
    cr_assert_not(tinge_reference_refers_to(me, get(SECOND), NULL), "the library dropped it");

    set(TARGET, NULL);
    tinge_collect(me);
    cr_assert_eq(drain_queue(), 1);
    tinge_collect(me);
    cr_assert(tinge_reference_refers_to(me, get(SECOND), NULL), "the library still holds it");
    cr_assert_eq(drain_queue(), 0);
}

Test(reference, that_only_a_finalizer_reaches_is_settled_too)
{
    for (watcher how = 0; how < BY_HANDLE; how++) {
        set(TARGET, new_pair(1));
        watch(how);
        set(TARGET, new_cell(2));
        tinge_store(me, &((cell *)get(TARGET))->next, get(HOLDER));
        set(SECOND, new_reference(TINGE_FINAL));
        set(TARGET, NULL);
        set(HOLDER, NULL);
        tinge_collect(me);

        set(HOLDER, tinge_load(me, &((cell *)tinge_reference_get(me, get(SECOND)))->next));
        cr_assert_null(watched(how));
        cr_assert_eq(drain_queue(), how == BY_EPHEMERON ? 1 : 2);
    }
}

Test(reference, is_enqueued_by_hand_at_most_once)
{
    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++) {
        set(TARGET, new_cell(1));
        set(HOLDER, new_reference(kind));
        cr_assert(tinge_reference_enqueue(me, get(HOLDER)));
        cr_assert(tinge_reference_refers_to(me, get(HOLDER), NULL));
        cr_assert_eq(tinge_queue_poll(me, get(QUEUE)), get(HOLDER));
        cr_assert_not(tinge_reference_enqueue(me, get(HOLDER)));
        set(TARGET, NULL);
        tinge_collect(me);
        cr_assert_eq(drain_queue(), 0);
    }
    set(HOLDER, tinge_reference_create(me, TINGE_WEAK, get(QUEUE), NULL, NULL));
    cr_assert_not(tinge_reference_enqueue(me, get(HOLDER)));
    cr_assert_null(tinge_reference_get(me, get(HOLDER)));
}

Test(reference, queue_wait_times_out)
{
    uint64_t start_ns = tinge_now_ns();

    cr_assert_null(tinge_queue_wait(me, get(QUEUE), 0));
    cr_assert_null(tinge_queue_wait(me, get(QUEUE), 20 * TINGE_MS));
    cr_assert_geq(tinge_now_ns() - start_ns, 20 * TINGE_MS);
}

static void *wait_twice(void *unused)
{
    tinge_thread *self = tinge_attach();

    tinge_store(self, &roots[SECOND], tinge_queue_wait(self, tinge_load(self, &roots[QUEUE]), -1));
    tinge_store(self, &roots[THIRD],
                tinge_queue_wait(self, tinge_load(self, &roots[QUEUE]), INT64_MAX));
    tinge_detach(self);
    return unused;
}

Test(reference, queue_wait_is_woken_by_a_cycle_and_by_hand)
{
    pthread_t waiter;

    set(TARGET, new_cell(1));
    set(HOLDER, new_reference(TINGE_WEAK));
    set(KEPT, tinge_reference_create(me, TINGE_WEAK, NULL, get(QUEUE), NULL));
    set(TARGET, NULL);
    cr_assert_eq(pthread_create(&waiter, NULL, wait_twice, NULL), 0);
    while (!atomic_load(&tinge_queues_changed.waiters))
        sched_yield();
    tinge_collect(me);
    while (!get(SECOND) || !atomic_load(&tinge_queues_changed.waiters))
        sched_yield();
    tinge_reference_enqueue(me, get(KEPT));
    join(waiter);
    cr_assert_eq(get(SECOND), get(HOLDER));
    cr_assert_eq(get(THIRD), get(KEPT));
}

static void expect_counts(tinge_reference_kind kind, tinge_reference_stats before,
                          tinge_reference_stats added)
{
    tinge_reference_stats now = counts_of(kind);

    cr_assert_eq(now.encountered - before.encountered, added.encountered, "kind %d", kind);
    cr_assert_eq(now.discovered - before.discovered, added.discovered, "kind %d", kind);
    cr_assert_eq(now.enqueued - before.enqueued, added.enqueued, "kind %d", kind);
}

/* Of three references, one has an immediate referent, one a dead one, and one a referent that the
 * program reads only once marking has set the reference aside. */
Test(reference, counts_are_kept_by_kind)
{
    tinge_generation_id generation = tinge_nursery()->id;

    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++) {
        tinge_reference_stats before = counts_of(kind);

        cr_assert(kind == TINGE_WEAK || before.encountered == 0);
        set(HOLDER, tinge_reference_create(me, kind, IMMEDIATE(1), get(QUEUE), NULL));
        set(TARGET, new_cell(1));
        set(SECOND, new_reference(kind));
        set(TARGET, new_cell(2));
        set(THIRD, new_reference(kind));
        set(KEPT, tinge_ephemeron_create(me, get(TARGET), NULL));
        set(TARGET, NULL);
        age_soft_reference(get(SECOND), 1000);
        age_soft_reference(get(THIRD), 1000);

        tinge_hold_run_to(me, generation, TINGE_HOLD_MARK_DRAINED);
        set(TARGET, tinge_ephemeron_key(me, get(KEPT)));
        tinge_hold_finish(me, generation);
        expect_counts(kind, before, (tinge_reference_stats){ 3, 2, 1 });
        cr_assert_eq(drain_queue(), 1);
        tinge_reference_clear(me, get(THIRD));
    }
}

/* Enough of them for the workers to share the lists. */
Test(reference, many_are_each_enqueued_once)
{
    enum { COUNT = 30000 };
    static bool seen[COUNT];
    tinge_ref *held = tinge_alloc_refs(me, (size_t)2 * COUNT);
    size_t wrong = 0;

    TINGE_FRAME(me, held);
    for (size_t i = 0; i < COUNT; i++) {
        tinge_reference_kind kind = (tinge_reference_kind)(TINGE_WEAK + i % 3);

        tinge_store(me, &held[COUNT + i], new_cell((long)i));
        tinge_store(me, &held[i],
                    tinge_reference_create(me, kind, tinge_load(me, &held[COUNT + i]), get(QUEUE),
                                           IMMEDIATE(i)));
        if (i % 2)
            tinge_store(me, &held[COUNT + i], NULL);
    }
    tinge_collect(me);
    for (tinge_reference *taken; (taken = tinge_queue_poll(me, get(QUEUE)));) {
        size_t i = (uintptr_t)tinge_reference_payload(me, taken) >> 3;

        wrong += seen[i];
        seen[i] = true;
    }
    for (size_t i = 0; i < COUNT; i++) {
        void *referent = tinge_load(me, &held[COUNT + i]);

        wrong += seen[i] != !referent;
        wrong += referent && !tinge_reference_refers_to(me, tinge_load(me, &held[i]), referent);
    }
    cr_assert_eq(wrong, 0);
}
