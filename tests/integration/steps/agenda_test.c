/* agenda_test.c: which cycles follow from which requests, and which requests they meet. */
#include "linked/control/agenda.h"

#include <criterion/criterion.h>
#include <string.h>

static tinge_agenda agenda = { .generational = true };

static tinge_cycle_plan chosen(void)
{
    return tinge_agenda_choose(&agenda, (tinge_cycle_plan){ 0 }, TINGE_CYCLE_LAST_RESORT);
}

static void accept_plan(tinge_cycle_kind kind)
{
    tinge_agenda_accept(&agenda, (tinge_cycle_plan){ kind, "advice" });
}

/* Runs what is queued, and spells it: y is young, p promotes all, j begins the old mark, O is old.
 */
static const char *run_queue(void)
{
    static char letters[8];
    size_t count = 0;

    while (agenda.queued) {
        tinge_cycle_orders orders = tinge_agenda_next(&agenda);

        letters[count++] = (char)(orders.generation == TINGE_OLD ? 'O'
                                  : orders.promotes_all          ? 'p'
                                  : orders.begins_old            ? 'j'
                                                                 : 'y');
        tinge_agenda_ended(&agenda, orders.generation);
    }
    letters[count] = '\0';
    return letters;
}

Test(agenda, each_kind_has_its_series_of_cycles)
{
    const char *series[] = { "", "y", "Oj", "pyOj", "pyOj" };

    for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind < TINGE_CYCLE_KINDS; kind++) {
        accept_plan(kind);
        cr_assert_str_eq(run_queue(), series[kind]);
    }
}

Test(agenda, with_one_generation_every_request_is_one_old_cycle)
{
    agenda.generational = false;
    for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind < TINGE_CYCLE_KINDS; kind++) {
        tinge_ticket ticket = tinge_agenda_ticket(&agenda);

        tinge_agenda_demand(&agenda, kind, "test");
        tinge_agenda_accept(&agenda, chosen());
        cr_assert_str_eq(run_queue(), "O");
        cr_assert(tinge_agenda_has_finished(&agenda, kind, ticket));
        cr_assert_eq(chosen().kind, TINGE_CYCLE_NONE);
    }
}

Test(agenda, the_strongest_request_that_may_begin_is_chosen)
{
    tinge_cycle_plan advised = { TINGE_CYCLE_OLD, "advice" };

    cr_assert_eq(chosen().kind, TINGE_CYCLE_NONE);
    tinge_agenda_demand(&agenda, TINGE_CYCLE_YOUNG, "young");
    cr_assert_str_eq(tinge_agenda_choose(&agenda, advised, TINGE_CYCLE_FULL).cause, "advice");
    tinge_agenda_demand(&agenda, TINGE_CYCLE_FULL, "full");
    cr_assert_str_eq(tinge_agenda_choose(&agenda, advised, TINGE_CYCLE_FULL).cause, "full");
    cr_assert_str_eq(tinge_agenda_choose(&agenda, advised, TINGE_CYCLE_YOUNG).cause, "young");
    tinge_agenda_wish(&agenda, TINGE_CYCLE_LAST_RESORT);
    cr_assert_eq(chosen().kind, TINGE_CYCLE_LAST_RESORT);

    tinge_agenda_forget_requests(&agenda);
    cr_assert_eq(chosen().kind, TINGE_CYCLE_NONE);
}

Test(agenda, a_cycle_meets_demands_of_its_kind_and_weaker_ones)
{
    for (tinge_cycle_kind ran = TINGE_CYCLE_YOUNG; ran < TINGE_CYCLE_KINDS; ran++) {
        for (tinge_cycle_kind asked = TINGE_CYCLE_YOUNG; asked < TINGE_CYCLE_KINDS; asked++) {
            tinge_ticket ticket = tinge_agenda_ticket(&agenda);

            tinge_agenda_forget_requests(&agenda);
            tinge_agenda_demand(&agenda, asked, "test");
            accept_plan(ran);
            cr_assert_not(tinge_agenda_has_finished(&agenda, asked, ticket));
            run_queue();
            cr_assert_eq(tinge_agenda_has_finished(&agenda, asked, ticket), asked <= ran);
            cr_assert_eq(chosen().kind, asked <= ran ? TINGE_CYCLE_NONE : asked);
        }
    }
}

Test(agenda, a_demand_is_not_met_by_a_cycle_that_had_begun)
{
    for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind < TINGE_CYCLE_KINDS; kind++) {
        accept_plan(kind);

        tinge_cycle_orders first = tinge_agenda_next(&agenda);
        tinge_ticket ticket = tinge_agenda_ticket(&agenda);
        tinge_agenda_demand(&agenda, kind, "late");
        tinge_agenda_ended(&agenda, first.generation);
        run_queue();
        cr_assert_not(tinge_agenda_has_finished(&agenda, kind, ticket));
        cr_assert_eq(chosen().kind, kind);

        tinge_agenda_accept(&agenda, chosen());
        run_queue();
        cr_assert(tinge_agenda_has_finished(&agenda, kind, ticket));
    }
}

Test(agenda, a_wish_is_met_by_a_cycle_that_had_begun_if_it_is_strong_enough)
{
    accept_plan(TINGE_CYCLE_OLD);
    tinge_agenda_next(&agenda);
    tinge_agenda_next(&agenda);
    tinge_agenda_wish(&agenda, TINGE_CYCLE_OLD);
    tinge_agenda_ended(&agenda, TINGE_YOUNG);
    cr_assert_eq(chosen().kind, TINGE_CYCLE_OLD);
    tinge_agenda_ended(&agenda, TINGE_OLD);
    cr_assert_eq(chosen().kind, TINGE_CYCLE_NONE);
}

Test(agenda, a_young_cycle_inside_an_old_one_takes_nothing_from_it)
{
    tinge_ticket early = tinge_agenda_ticket(&agenda);

    accept_plan(TINGE_CYCLE_OLD);
    tinge_agenda_next(&agenda);
    tinge_agenda_next(&agenda);
    tinge_agenda_ended(&agenda, TINGE_YOUNG);

    tinge_ticket late = tinge_agenda_ticket(&agenda);
    accept_plan(TINGE_CYCLE_YOUNG);
    cr_assert_str_eq(run_queue(), "y");
    cr_assert_not(tinge_agenda_has_finished(&agenda, TINGE_CYCLE_OLD, early));

    tinge_agenda_ended(&agenda, TINGE_OLD);
    cr_assert(tinge_agenda_has_finished(&agenda, TINGE_CYCLE_OLD, early));
    cr_assert(tinge_agenda_has_finished(&agenda, TINGE_CYCLE_YOUNG, late));
    cr_assert_not(tinge_agenda_has_finished(&agenda, TINGE_CYCLE_OLD, late));
}

Test(agenda, it_knows_whether_the_old_cycle_was_asked_for)
{
    accept_plan(TINGE_CYCLE_FULL);
    cr_assert_not(agenda.old_is_asked_for);
    run_queue();
    tinge_agenda_demand(&agenda, TINGE_CYCLE_FULL, "test");
    accept_plan(TINGE_CYCLE_FULL);
    cr_assert(agenda.old_is_asked_for);
}
