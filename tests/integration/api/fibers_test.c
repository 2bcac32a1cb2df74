/* fibers_test.c: parked stacks keep their objects, and resume anywhere. */
#include "fiber.h"
#include "fixture.h"

#include <stdatomic.h>

TestSuite(fibers, .timeout = 120);

static _Atomic long checked, wrong;

/* Each time it resumes, it checks its cell and trades it for a new one. */
static void keep_a_cell(fiber *self)
{
    tinge_thread *t = self->t;
    cell *held = new_cell(t, self->number);

    TINGE_FRAME(t, held);
    self->shown = &held;
    for (;;) {
        fiber_yield(self);
        wrong += held->value != self->number || tinge_current() != t;
        checked++;
        held = new_cell(t, held->value);
    }
}

static uintptr_t bits_held_by(const fiber *parked)
{
    return *(const uintptr_t *)parked->shown;
}

Test(fibers, ten_thousand_are_parked_and_no_pause_touches_them)
{
    enum { COUNT = 10000 };
    static fiber *fibers[COUNT];
    static uintptr_t before[COUNT];
    tinge_thread *t = start();
    long changed = 0;

    for (long i = 0; i < COUNT; i++)
        fibers[i] = fiber_start(t, keep_a_cell, i);

    tinge_hold_run_to(t, NURSERY, OBJECTS_MOVE ? TINGE_HOLD_PAGES_CHOSEN : TINGE_HOLD_MARK_STARTED);
    for (long i = 0; i < COUNT; i++)
        before[i] = bits_held_by(fibers[i]);
    if (OBJECTS_MOVE)
        tinge_hold_run_to(t, NURSERY, TINGE_HOLD_RELOCATE_STARTED);
    for (long i = 0; i < COUNT; i++)
        changed += before[i] != bits_held_by(fibers[i]);
    cr_assert_eq(changed, 0);

    /* These heal themselves, and the cycle heals the others. */
    for (long i = 0; i < COUNT; i += 2)
        fiber_resume(t, fibers[i]);
    tinge_hold_finish(t, NURSERY);
    for (long i = 1; i < COUNT; i += 2)
        changed += place_of((void *)before[i]) != place_of((void *)bits_held_by(fibers[i]));
    cr_assert_eq(changed, OBJECTS_MOVE ? COUNT / 2 : 0);

    cr_assert_eq(survivors(t, &cell_type), COUNT);
    for (long i = 0; i < COUNT; i++) {
        fiber_resume(t, fibers[i]);
        fiber_free(t, fibers[i]);
    }
    cr_assert(checked == COUNT + COUNT / 2 && wrong == 0);
    cr_assert_eq(survivors(t, &cell_type), 0);
}

static tinge_ref *mailbox;

static void give_cell_away(fiber *self)
{
    cell *held = new_cell(self->t, 42);

    TINGE_FRAME(self->t, held);
    fiber_yield(self);
    tinge_store(self->t, mailbox, held);
}

/* The array is new, so this mark does not scan it, and the fiber is gone before the cycle looks. */
Test(fibers, one_that_resumes_during_a_mark_is_scanned_first)
{
    tinge_thread *t = start();
    fiber *giver = fiber_start(t, give_cell_away, 0);

    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    mailbox = tinge_pin(t, tinge_alloc_refs(t, 1));
    fiber_resume(t, giver);
    fiber_free(t, giver);
    tinge_hold_finish(t, NURSERY);
    cr_assert(allocated(t, &cell_type) == 1 && cell_in(t, mailbox)->value == 42);
}

#define SHARED 16

static _Atomic(fiber *) idle[SHARED];
static _Atomic long migrations;
static _Atomic bool stop;

static void *schedule(void *unused)
{
    static tinge_thread *last_on[SHARED];
    tinge_thread *t = tinge_attach();

    for (size_t i = 0; !stop; i = (i + 1) % SHARED) {
        fiber *next = atomic_exchange(&idle[i], NULL);

        tinge_poll(t);
        if (!next)
            continue;
        migrations += last_on[i] && last_on[i] != t;
        last_on[i] = t;
        fiber_resume(t, next);
        idle[i] = next;
    }
    tinge_detach(t);
    return unused;
}

static void share_among_threads(tinge_thread *t, void (*body)(fiber *self))
{
    for (long i = 0; i < SHARED; i++)
        idle[i] = fiber_start(t, body, i);

    pthread_t threads[] = { start_thread(schedule, NULL), start_thread(schedule, NULL) };
    for (int cycles = 0; cycles < 20 || migrations < 100; cycles++)
        (cycles % 10 == 9 ? tinge_collect : tinge_collect_young)(t);
    stop = true;
    join_thread(t, threads[0]);
    join_thread(t, threads[1]);
    cr_assert(checked >= 100 && wrong == 0);
}

Test(fibers, they_move_between_threads_while_cycles_run)
{
    share_among_threads(start(), keep_a_cell);
    cr_assert_eq(stats_now().relocated_objects > 0, OBJECTS_MOVE);
}

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)
static void keep_a_cell_without_a_frame(fiber *self)
{
    for (;;) {
        cell *held = new_cell(self->t, self->number);

        fiber_yield(self);
        wrong += held->value != self->number || tinge_type_of(held) != &cell_type;
        checked++;
    }
}

Test(fibers, a_parked_stack_is_scanned_conservatively)
{
    tinge_thread *t = start_conservative();
    fiber *fibers[100];

    for (long i = 0; i < 100; i++)
        fibers[i] = fiber_start(t, keep_a_cell_without_a_frame, i);
    collect_and_reuse(t);
    cr_assert_eq(allocated(t, &cell_type), 100);
    for (long i = 0; i < 100; i++)
        fiber_resume(t, fibers[i]);
    cr_assert(checked == 100 && wrong == 0);
}

Test(fibers, conservative_ones_move_between_threads)
{
    share_among_threads(
        start_with((tinge_options){ .max_heap_bytes = 256 * MIB, .conservative_stacks = TINGE_ON }),
        keep_a_cell_without_a_frame);
}
#endif
