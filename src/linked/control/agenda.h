/* agenda.h: the cycles that have been asked for, and the ones that meet those requests. It is plain
 * data, with no lock.
 *
 * A demand is met by a cycle that begins after it. A wish is met by any that ends after it. A cycle
 * meets those for its own kind and for every weaker one. */
#ifndef TINGE_LINKED_CONTROL_AGENDA_H
#define TINGE_LINKED_CONTROL_AGENDA_H

#include "linked/cycle/cycle.h"

/* Names the cycles that begin after some moment. */
typedef struct {
    uint64_t serial;
} tinge_ticket;

/* Zero, but for the first two members, is an empty one. */
typedef struct tinge_agenda {
    bool generational;
    bool old_takes_young;                    /* as in tinge_space */
    const char *demanded[TINGE_CYCLE_KINDS]; /* the cause, or NULL */
    tinge_cycle_kind wished;
    uint64_t serial; /* of the last cycle begun */
    uint64_t finished[TINGE_CYCLE_KINDS];

    /* What each generation is working on. */
    tinge_cycle_plan plans[2];
    uint64_t serials[2];
    bool old_is_asked_for;
    tinge_cycle_orders
        queue[4]; /* the cycles that the accepted plan has yet to begin, last first */
    unsigned queued;
} tinge_agenda;

tinge_ticket tinge_agenda_ticket(const tinge_agenda *agenda);
bool tinge_agenda_has_finished(const tinge_agenda *agenda, tinge_cycle_kind kind,
                               tinge_ticket ticket);

void tinge_agenda_demand(tinge_agenda *agenda, tinge_cycle_kind kind, const char *cause);
void tinge_agenda_wish(tinge_agenda *agenda, tinge_cycle_kind kind);
void tinge_agenda_forget_requests(tinge_agenda *agenda);

/* The strongest cycle up to `strongest` that is asked for or `advised`; or none. */
tinge_cycle_plan tinge_agenda_choose(const tinge_agenda *agenda, tinge_cycle_plan advised,
                                     tinge_cycle_kind strongest);

/* Queues the cycles that carry out a plan. The second call gives the next, which is to begin. */
void tinge_agenda_accept(tinge_agenda *agenda, tinge_cycle_plan plan);
tinge_cycle_orders tinge_agenda_next(tinge_agenda *agenda);
void tinge_agenda_ended(tinge_agenda *agenda, tinge_generation_id generation);

#endif
