/* crew.h: letting any thread take the next step, on a worker context that it leases for that long.
 *
 * Steps are taken side by side until all find the work at hand done. The last thread to leave then
 * takes a step alone, in which it moves on to other work.
 *
 * CREW-LEASE  A context belongs to one step at a time, and passes with all that was written to it.
 * CREW-ALONE  No other step overlaps one that is taken alone, which has every context.
 * CREW-DONE   That step follows a shared one that said DONE, during which no other said MORE.
 *
 * Nothing here calls malloc. */
#ifndef TINGE_WORK_CREW_H
#define TINGE_WORK_CREW_H

#include "base/futex.h"
#include "work/step.h"

typedef struct tinge_crew_work {
    /* Says MORE or DONE. */
    tinge_outcome (*share)(tinge_step *step);
    /* Says DONE if there is no other work to move on to. */
    tinge_outcome (*alone)(tinge_step *step);
} tinge_crew_work;

typedef enum tinge_crew_result {
    TINGE_CREW_WORKED,
    TINGE_CREW_TAKEN,   /* others have all that there is. Nobody will say when that changes */
    TINGE_CREW_WAITING, /* this and the next last until an announcement */
    TINGE_CREW_IDLE
} tinge_crew_result;

void tinge_crew_init(const tinge_crew_work *work, unsigned contexts);

/* `step->context` is the one that the caller would like. */
tinge_crew_result tinge_crew_step(tinge_step *step);

/* Whether the calling thread is inside a step. */
bool tinge_crew_is_stepping(void);

/* There may be a step to take. Any thread may say so, and it takes no lock. */
void tinge_crew_announce(void);

/* Announcements signal both: the first is for workers, and the second for threads of the program.
 * That one is also signalled by whoever has other news for them, such as memory that is free. */
tinge_event *tinge_crew_offers(void);
tinge_event *tinge_crew_news(void);

/* In a forked child: takes back the leases of the threads that were left behind. */
void tinge_crew_after_fork(void);

#endif
