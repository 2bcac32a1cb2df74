/* safepoint.pml: pauses and handshakes, as in src/linked/threads/safepoint.c, against threads that
 * poll, block, disable their latch and switch fibers (src/linked/api/thread.c,
 * src/linked/threads/context.c), and one that attaches and leaves at any time (mutator.c). A
 * handshake is begun and then left to steps, which answer for blocked threads, and otherwise say
 * WAIT until an announcement.
 *
 * Checked: no thread uses the heap during a pause, while it is proxied, or behind the epoch; a
 * handshake runs once for each thread that it found and that stays; and every request ends, even if
 * a thread does nothing but poll, or stays blocked for ever.
 *
 * One process stands for whichever threads take the steps, which crew.pml justifies. */
#include "event.pml"

#define MUTATORS 2
#define RESIDENT 0
#define VISITOR 1
#define REQUESTER MUTATORS

#define BLOCKED 1
#define PROXIED 2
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
byte stopped = 255, released = 255, news = 255;
bool registry_locked;
bool listed[MUTATORS];

/* For the checks alone. */
bool in_heap[MUTATORS];
bool owes_answer[MUTATORS];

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

inline lock_registry() {
    atomic { !registry_locked; registry_locked = true }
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
        complete = true;
        event_signal(stopped)
    :: else
    fi
}

inline answer_handshake(is_stepping) {
    if
    :: d_step { outstanding == 1; outstanding = 0 }
        complete = true;
#ifndef BROKEN_LAST_ANSWER_IS_SILENT
        news = (is_stepping -> news : 255)
#endif
    :: d_step { outstanding != 1; outstanding-- }
    fi
}

inline run_handshake(m) {
    assert(owes_answer[m]);
    owes_answer[m] = false
}

inline block(runner) {
    d_step { before = status[me]; status[me] = before | BLOCKED; in_heap[me] = false; last = false }
#ifndef BROKEN_BLOCKING_IS_SILENT
    if
    :: before & HANDSHAKE_WANTED -> event_signal(news)
    :: else
    fi;
#endif
    if
    :: before & PAUSE_WANTED -> arrive(runner)
    :: else
    fi;
    before = 0
}

#ifdef BROKEN_UNBLOCKS_WHILE_PROXIED
#define STOPPING PAUSE_WANTED
#else
#define STOPPING (PAUSE_WANTED | PROXIED)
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
        d_step { run_handshake(me); status[me] = status[me] & ~HANDSHAKE_WANTED }
        answer_handshake(false)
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

inline poll() {
    LATCH(me) == TRIGGERED;
    safepoint();
    assert(epoch_of[me] == epoch)
}

/* It settles down after that many actions. */
proctype resident(byte actions) {
    byte me = RESIDENT, before;
    bool last;

    do
    :: actions ->
        d_step { assert(epoch_of[me] == epoch); actions-- }
        if
        :: LATCH(me) == TRIGGERED -> safepoint()
        :: blocking_begin(); await_release(); resume()
        :: LATCH(me) = DISABLED; rearm()
        :: current[me] = 1 - current[me]; rearm(); latch[2 * me + 1 - current[me]] = TRIGGERED
        fi
    :: actions = 0; break
    od;

    if
    :: blocking_begin()
    :: true ->
end_polling:
        do
        :: poll()
        od
    fi
}

inline detach() {
    block(REQUESTER);
    d_step { lock_registry(); owes_answer[me] = false }
#ifndef BROKEN_LEAVER_IS_NOT_EXCUSED
    if
    :: status[me] & HANDSHAKE_WANTED -> answer_handshake(false)
    :: else
    fi;
#endif
    d_step { listed[me] = false; status[me] = 0; registry_locked = false }
}

proctype visitor() {
    byte me = VISITOR, before;
    bool last;

    d_step { !registry_locked; listed[me] = true; status[me] = BLOCKED }
    await_release();
    resume();
    if
    :: detach()
    :: true ->
end_polling:
        do
        :: poll()
        od
    fi
}

inline ask(m, wanted) {
    if
    :: listed[m] ->
        outstanding++;
        d_step {
            blocked = status[m] & BLOCKED;
            status[m] = status[m] | wanted;
            owes_answer[m] = wanted == HANDSHAKE_WANTED
        }
        if
        :: !blocked -> context = current[m]; d_step { trigger(latch[2 * m + context]); context = 0 }
        :: blocked && wanted == PAUSE_WANTED -> outstanding--
        :: else
        fi;
        blocked = false
    :: else
    fi
}

inline ask_all(wanted) {
    lock_registry();
    d_step { assert(!outstanding); outstanding = 1; complete = false }
    ask(VISITOR, wanted);
    ask(RESIDENT, wanted)
}

inline pause() {
    ask_all(PAUSE_WANTED);
    arrive(REQUESTER);
    last = false;
    do
    :: event_read(stopped, REQUESTER);
        if
        :: complete -> break
        :: else -> event_wait(stopped, REQUESTER)
        fi
    od;
    registry_locked = false
}

inline answer_if_blocked(m) {
    if
    :: d_step { status[m] == (BLOCKED | HANDSHAKE_WANTED); status[m] = BLOCKED | PROXIED }
        d_step { assert(!in_heap[m]); epoch_of[m] = epoch; run_handshake(m) }
        status[m] = status[m] & ~PROXIED;
        event_signal(released);
        answer_handshake(true)
    :: status[m] != (BLOCKED | HANDSHAKE_WANTED)
    fi
}

inline handshake() {
    ask_all(HANDSHAKE_WANTED);
    answer_handshake(true);
    registry_locked = false;
    do
    :: event_read(news, REQUESTER);
        lock_registry();
        answer_if_blocked(VISITOR);
        answer_if_blocked(RESIDENT);
        registry_locked = false;
        if
        :: complete -> break
        :: else -> event_wait(news, REQUESTER)
        fi
    od
}

init {
    bool blocked, last;
    bit context;

    atomic {
        listed[RESIDENT] = true;
        in_heap[RESIDENT] = true;
        if
        :: run resident(2)
        :: run resident(1); run visitor()
        fi
    }
    pause();
    handshake();
    assert(!owes_answer[RESIDENT] && !owes_answer[VISITOR] && epoch_of[RESIDENT] == 1);
    pause();
    assert(epoch == 2)
}
