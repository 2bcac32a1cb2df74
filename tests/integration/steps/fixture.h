/* fixture.h: a heap with no threads of its own, data whose contents are known, and single steps. */
#ifndef TINGE_TESTS_STEPS_FIXTURE_H
#define TINGE_TESTS_STEPS_FIXTURE_H

#include "../api/fixture.h"
#include "threads.h"

static inline tinge_options options_for(tinge_switch background, size_t max_heap_bytes)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.background = background;
    options.max_heap_bytes = max_heap_bytes;
    return options;
}

/* Cycles begin as they do in any program. */
static inline tinge_thread *start_automatic(tinge_switch background)
{
    tinge_options options = options_for(background, 0);

    cr_assert_eq(tinge_init(&options), 0);
    return tinge_attach();
}

/* Nothing happens but in the steps that the test takes. */
static inline tinge_thread *start_by_hand(void)
{
    return start_with(options_for(TINGE_OFF, 256 * MIB));
}

static inline tinge_generation_stats generation_now(tinge_generation_id generation)
{
    tinge_generation_stats stats;

    tinge_generation_stats_get(generation, &stats, sizeof stats);
    return stats;
}

/* Its values count down to 1, and garbage lies between its cells. */
static inline cell *new_list(tinge_thread *t, long length)
{
    cell *head = NULL;

    TINGE_FRAME(t, head);
    for (long value = 1; value <= length; value++) {
        new_cell(t, -1);

        cell *made = new_cell(t, value);
        tinge_store(t, &made->next, head);
        head = made;
    }
    return head;
}

static inline bool list_is_whole(tinge_thread *t, const cell *head, long length)
{
    for (; head && head->value == length; head = cell_in(t, &head->next))
        length--;
    return !head && length == 0;
}

/* Takes a step whose deadline has passed. False if there was nothing to do. A safepoint. */
static inline bool take_least_step(tinge_thread *t)
{
    tinge_blocking_begin(t);
    tinge_crew_result result = tinge_crew_step(&(tinge_step){ .taker = TINGE_BY_WAITER });
    tinge_blocking_end(t);

    if (result != TINGE_CREW_WORKED && result != TINGE_CREW_IDLE)
        cr_assert_fail("the only thread was told to wait");
    return result == TINGE_CREW_WORKED;
}

#endif
