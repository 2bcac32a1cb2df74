/* safepoint.pml: pauses and handshakes, as in src/linked/threads/safepoint.c, against threads that poll,
 * block, disable their latch and switch fibers (src/linked/api/thread.c, src/linked/threads/context.c).
 *
 * Checked: no thread uses the heap during a pause, while it is held, or behind the epoch; a
 * handshake runs once for each thread; and every request ends, even if a thread does nothing but
 * poll, or stays blocked for ever. */
#include "event.pml"

#define MUTATORS 2
#define STEPS(me) (2 - 2 * me) /* before a thread settles down */
#define REQUESTER MUTATORS

#define BLOCKED 1
#define HELD 2
#define PAUSE_WANTED 4
#define HANDSHAKE_WANTED 8

#define ENABLED 0
#define TRIGGERED 1
#define DISABLED 2

byte status[MUTATORS];
byte latch[2 * MUTATORS]; /* each thread has two contexts */
bit current[MUTATORS];
byte epoch_of[MUTATORS];
byte epoch;
byte outstanding;
bool complete;
byte answered = 255, released = 255;

/* For the checks alone. */
bool in_heap[MUTATORS];
byte handshakes[MUTATORS];

#define LATCH(m) latch[2 * m + current[m]]

inline trigger(word) {
    word = (word == ENABLED -> TRIGGERED : word)
}

inline rearm() {
    LATCH(me) = ENABLED;
#ifndef BROKEN_REARM_IGNORES_REQUESTS
    if
    :: status[me] & (PAUSE_WANTED | HANDSHAKE_WANTED) -> trigger(LATCH(me))
    :: else
    fi
#endif
}

inline complete_request() {
    complete = true;
    event_signal(answered)
}

/* `runner` is the mutator that goes back to work if it ran the pause, or REQUESTER. */
inline arrive(runner) {
    d_step { outstanding--; last = outstanding == 0 }
    if
    :: last ->
        d_step { assert(!in_heap[0] && !in_heap[1]); epoch++ }
        status[0] = status[0] & ~(PAUSE_WANTED | (runner == 0 -> BLOCKED : 0));
        status[1] = status[1] & ~(PAUSE_WANTED | (runner == 1 -> BLOCKED : 0));
        event_signal(released);
        complete_request()
    :: else
    fi
}

inline answer_handshake() {
    if
    :: d_step { outstanding == 1; outstanding = 0 } complete_request()
    :: d_step { outstanding != 1; outstanding-- }
    fi
}

inline block(runner) {
    d_step { before = status[me]; status[me] = before | BLOCKED; in_heap[me] = false; last = false }
#ifndef BROKEN_BLOCKING_IS_SILENT
    if
    :: before & HANDSHAKE_WANTED -> event_signal(answered)
    :: else
    fi;
#endif
    if
    :: before & PAUSE_WANTED -> arrive(runner)
    :: else
    fi;
    before = 0
}

#ifdef BROKEN_UNBLOCKS_WHILE_HELD
#define STOPPING PAUSE_WANTED
#else
#define STOPPING (PAUSE_WANTED | HELD)
#endif

inline await_release() {
    do
    :: before = status[me];
        if
        :: !(before & STOPPING) ->
            if
            :: d_step { status[me] == before; status[me] = before & ~BLOCKED; before = 0 } break
            :: status[me] != before
            fi
        :: else ->
            event_read(released, me);
            if
            :: status[me] == before -> event_wait(released, me)
            :: else
            fi
        fi
    od
}

inline resume() {
    d_step { assert(!in_heap[me]); in_heap[me] = true; epoch_of[me] = epoch; last = false }
    if
    :: status[me] & HANDSHAKE_WANTED ->
        d_step { handshakes[me]++; status[me] = status[me] & ~HANDSHAKE_WANTED }
        answer_handshake()
    :: else
    fi;
    rearm()
}

inline safepoint() {
    if
    :: status[me] & PAUSE_WANTED ->
        block(me);
        if
        :: last
        :: else -> await_release()
        fi
    :: else -> in_heap[me] = false
    fi;
    resume()
}

inline blocking_begin() {
    LATCH(me) = TRIGGERED;
    block(REQUESTER)
}

proctype mutator(byte me) {
    byte before, steps;
    bool last;

    do
    :: steps < STEPS(me) ->
        d_step { assert(epoch_of[me] == epoch); steps++ }
        if
        :: LATCH(me) == TRIGGERED -> safepoint()
        :: blocking_begin(); await_release(); resume()
        :: LATCH(me) = DISABLED; rearm()
        :: current[me] = 1 - current[me]; rearm(); latch[2 * me + 1 - current[me]] = TRIGGERED
        fi
    :: steps = 0; break
    od;

    if
    :: blocking_begin()
    :: true ->
end_polling:
        do
        :: LATCH(me) == TRIGGERED -> safepoint(); assert(epoch_of[me] == epoch)
        od
    fi
}

inline ask(m, wanted) {
    outstanding++;
    d_step { blocked = status[m] & BLOCKED; status[m] = status[m] | wanted }
    if
    :: !blocked -> context = current[m]; d_step { trigger(latch[2 * m + context]); context = 0 }
    :: blocked && wanted == PAUSE_WANTED -> outstanding--
    :: else
    fi;
    blocked = false
}

inline answer_if_blocked(m) {
    if
    :: d_step { status[m] == (BLOCKED | HANDSHAKE_WANTED); status[m] = BLOCKED | HELD }
        d_step { assert(!in_heap[m]); epoch_of[m] = epoch; handshakes[m]++ }
        status[m] = status[m] & ~HELD;
        event_signal(released);
        answer_handshake()
    :: status[m] != (BLOCKED | HANDSHAKE_WANTED)
    fi
}

inline request(wanted) {
    d_step { outstanding = 1; complete = false }
    ask(0, wanted);
    ask(1, wanted);
    if
    :: wanted == PAUSE_WANTED -> arrive(REQUESTER); last = false
    :: else -> answer_handshake()
    fi;
    do
    :: event_read(answered, REQUESTER);
        if
        :: wanted == HANDSHAKE_WANTED -> answer_if_blocked(0); answer_if_blocked(1)
        :: else
        fi;
        if
        :: complete -> break
        :: else -> event_wait(answered, REQUESTER)
        fi
    od
}

init {
    bool blocked, last;
    bit context;

    atomic { in_heap[0] = true; in_heap[1] = true; run mutator(0); run mutator(1) }
    request(PAUSE_WANTED);
    request(HANDSHAKE_WANTED);
    assert(handshakes[0] == 1 && handshakes[1] == 1 && epoch_of[0] == 1 && epoch_of[1] == 1);
    request(PAUSE_WANTED);
    assert(epoch == 2)
}
