#include "linked/control/agenda.h"

tinge_ticket tinge_agenda_ticket(const tinge_agenda *agenda)
{
    return (tinge_ticket){ agenda->serial + 1 };
}

bool tinge_agenda_has_finished(const tinge_agenda *agenda, tinge_cycle_kind kind,
                               tinge_ticket ticket)
{
    return agenda->finished[kind] >= ticket.serial;
}

static tinge_cycle_kind fit_to_heap(const tinge_agenda *agenda, tinge_cycle_kind kind)
{
    return kind == TINGE_CYCLE_YOUNG && !agenda->generational ? TINGE_CYCLE_OLD : kind;
}

void tinge_agenda_demand(tinge_agenda *agenda, tinge_cycle_kind kind, const char *cause)
{
    agenda->demanded[fit_to_heap(agenda, kind)] = cause;
}

void tinge_agenda_wish(tinge_agenda *agenda, tinge_cycle_kind kind)
{
    agenda->wished = fit_to_heap(agenda, kind);
}

static void forget_demands(tinge_agenda *agenda, tinge_cycle_kind strongest)
{
    for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind <= strongest; kind++)
        agenda->demanded[kind] = NULL;
}

void tinge_agenda_forget_requests(tinge_agenda *agenda)
{
    forget_demands(agenda, TINGE_CYCLE_LAST_RESORT);
    agenda->wished = TINGE_CYCLE_NONE;
}

tinge_cycle_plan tinge_agenda_choose(const tinge_agenda *agenda, tinge_cycle_plan advised,
                                     tinge_cycle_kind strongest)
{
    for (tinge_cycle_kind kind = strongest; kind > TINGE_CYCLE_NONE; kind--) {
        if (agenda->wished == kind)
            return (tinge_cycle_plan){ kind, "allocation stall" };
        if (agenda->demanded[kind])
            return (tinge_cycle_plan){ kind, agenda->demanded[kind] };
        if (fit_to_heap(agenda, advised.kind) == kind)
            return (tinge_cycle_plan){ kind, advised.cause };
    }
    return (tinge_cycle_plan){ TINGE_CYCLE_NONE, NULL };
}

void tinge_agenda_accept(tinge_agenda *agenda, tinge_cycle_plan plan)
{
    tinge_cycle_orders young = { .generation = TINGE_YOUNG, .kind = plan.kind };
    tinge_cycle_orders *end = agenda->queue;
    bool is_joint = agenda->generational && !agenda->old_takes_young;

    agenda->plans[TINGE_YOUNG] = plan;
    if (is_joint || plan.kind == TINGE_CYCLE_YOUNG) {
        *end = young;
        end++->begins_old = plan.kind != TINGE_CYCLE_YOUNG;
    }
    if (plan.kind != TINGE_CYCLE_YOUNG) {
        *end++ = (tinge_cycle_orders){ .generation = TINGE_OLD, .kind = plan.kind };
        agenda->plans[TINGE_OLD] = plan;
        agenda->serials[TINGE_OLD] = ++agenda->serial;
        agenda->old_is_asked_for = agenda->wished == plan.kind || agenda->demanded[plan.kind];
        forget_demands(agenda, plan.kind);
    }
    /* A young mark takes every dirty card for a root, even a dead object's. So an exact answer
     * needs everything in the old generation first. A second young cycle heals the young colors
     * that are left on cards, before there is an old mark for their targets to enter. */
    if (plan.kind >= TINGE_CYCLE_FULL && is_joint) {
        *end++ = young;
        *end = young;
        end++->promotes_all = true;
    }
    agenda->queued = (unsigned)(end - agenda->queue);
}

tinge_cycle_orders tinge_agenda_next(tinge_agenda *agenda)
{
    tinge_cycle_orders orders = agenda->queue[--agenda->queued];

    if (orders.generation == TINGE_YOUNG) {
        agenda->serials[TINGE_YOUNG] = ++agenda->serial;
        forget_demands(agenda, TINGE_CYCLE_YOUNG);
    }
    return orders;
}

void tinge_agenda_ended(tinge_agenda *agenda, tinge_generation_id generation)
{
    tinge_cycle_kind kind =
        generation == TINGE_YOUNG ? TINGE_CYCLE_YOUNG : agenda->plans[TINGE_OLD].kind;

    for (tinge_cycle_kind met = TINGE_CYCLE_YOUNG; met <= kind; met++)
        agenda->finished[met] = tinge_max(agenda->finished[met], agenda->serials[generation]);
    if (generation == TINGE_OLD)
        agenda->old_is_asked_for = false;
    if (agenda->wished <= kind)
        agenda->wished = TINGE_CYCLE_NONE;
}
