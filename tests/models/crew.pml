/* crew.pml: the hand-over of steps (src/work/crew.c) through one cycle of the driver's
 * (src/linked/control/driver.c), which has a shared stage and then waits for a thread to answer.
 * Three takers share two contexts: a worker (src/work/workers.c), a thread that waits for the cycle
 * (src/linked/control/help.c), and a debtor, which takes a few steps and leaves (pacer.c). Either
 * of the first two may be missing, and the driver may be halted at first.
 *
 * Checked: CREW-LEASE, CREW-ALONE and CREW-DONE; and the cycle ends, and its waiter learns of that.
 *
 * Only the nap after TAKEN times out here. The code's other timeouts must not be needed. */
#include "event.pml"

#define WORKER 0
#define WAITER 1
#define DEBTOR 2
#define DEBTOR_STEPS 2

#define CONTEXTS 3 /* a bit for each */
#define ALL 255

mtype = { MORE, DONE, WAIT, WORKED, TAKEN, WAITING, IDLE, RESTING, SHARING, ASKING, ENDED };

byte leased;
byte unfinished_steps;
byte offers = 255, news = 255;

mtype stage = RESTING;
bool halted, demanded, asked, answered;
byte published = 1; /* items that any step may take */
bool has_sequel = true;

/* For the checks alone. */
byte in_use;
bool is_alone;

inline announce() {
    d_step { event_signal(offers); event_signal(news) }
}

/* The first item leads to two more, and a step has time for one. */
inline share() {
    if
    :: d_step { stage == SHARING && published; published-- }
        d_step { published = published + 2 * has_sequel; has_sequel = false }
    :: stage != SHARING || !published
    fi;
    d_step { result = (stage == SHARING && published -> MORE : DONE); in_use = in_use & ~mine }
}

inline alone() {
    if
    :: stage == RESTING && demanded && !halted -> stage = SHARING; announce(); result = MORE
    :: d_step { stage == SHARING; assert(!published); stage = ASKING; asked = true; result = MORE }
    :: d_step { stage == ASKING && !answered; result = WAIT }
    :: d_step { stage == ASKING && answered; stage = ENDED; result = MORE }
#ifndef BROKEN_END_IS_SILENT
        event_signal(news)
#endif
    :: else -> result = DONE
    fi
}

#define FIRST_FREE (!(leased & 1) -> 1 : CONTEXTS & ~leased)

inline lease() {
#ifdef BROKEN_LEASE_IS_NOT_ATOMIC
    mine = FIRST_FREE;
    leased = leased | mine
#else
    d_step { mine = FIRST_FREE; leased = leased | mine }
#endif
}

inline leave(still_leased, outcome) {
    leased = still_leased;
    result = outcome;
    mine = 0;
    unfinished = 0
}

inline leave_unfinished() {
#ifdef BROKEN_MORE_IS_COUNTED_AFTER_LEAVING
    d_step { leave(leased & ~mine, WORKED) }
    unfinished_steps++
#else
    unfinished_steps++;
    d_step { leave(leased & ~mine, WORKED) }
#endif
}

#ifdef BROKEN_LONE_STEP_KEEPS_ONE_CONTEXT
#define LONE_LEASE mine
#else
#define LONE_LEASE ALL
#endif

inline step_alone() {
    d_step { assert(!in_use && !is_alone); is_alone = true }
    if
    :: unfinished == unfinished_steps -> alone()
    :: else -> result = MORE
    fi;
    d_step {
        is_alone = false;
        leave(0, (result == MORE -> WORKED : (result == WAIT -> WAITING : IDLE)))
    }
}

inline crew_step() {
    lease();
    if
    :: d_step { !mine; result = TAKEN }
    :: else ->
        d_step {
            assert(!(in_use & mine) && !is_alone);
            in_use = in_use | mine;
            unfinished = unfinished_steps
        }
        share();
        if
        :: result == MORE -> leave_unfinished()
        :: d_step { result == DONE && leased != mine; leave(leased & ~mine, TAKEN) }
        :: d_step { result == DONE && leased == mine; leased = LONE_LEASE } step_alone()
        fi
    fi
}

#ifdef BROKEN_TAKEN_WORK_IS_AWAITED
#define GOES_ON (result == WORKED)
#else
#define GOES_ON (result == WORKED || result == TAKEN)
#endif

proctype worker() {
    byte mine, unfinished;
    mtype result;

    do
    :: event_read(offers, WORKER);
        crew_step();
#ifdef BROKEN_EVENT_IS_READ_AFTER_THE_STEP
        event_read(offers, WORKER);
#endif
end:    d_step { GOES_ON || event_wait(offers, WORKER); result = 0 }
    od
}

proctype waiter() {
    byte mine, unfinished;
    mtype result;

    demanded;
    do
    :: event_read(news, WAITER);
        if
        :: stage == ENDED -> break
        :: else -> crew_step(); d_step { GOES_ON || event_wait(news, WAITER); result = 0 }
        fi
    od
}

proctype debtor() {
    byte mine, unfinished, steps;
    mtype result;

    do
    :: d_step { steps < DEBTOR_STEPS; steps++ } crew_step(); result = 0
    :: steps = 0; break
    od
}

/* The rest of the program. */
init {
    atomic {
        if
        :: run worker()
        :: run waiter()
        :: run worker(); run waiter()
        fi;
        run debtor();
        if
        :: halted = true
        :: true
        fi
    }
    demanded = true;
    announce();
    if
    :: halted ->
        halted = false;
#ifndef BROKEN_GOING_ON_IS_SILENT
        announce()
#endif
    :: else
    fi;

    asked;
    answered = true;
#ifndef BROKEN_ANSWER_IS_SILENT
    announce();
#endif
    stage == ENDED
}
