/* mark_end.pml: two workers (src/work/marker.c) and the driver (src/linked/cycle/marking.c) mark a
 * small graph while a mutator loads from it and cuts it (src/linked/moving/barrier.c, trace.h).
 *
 * Checked: when the pause ends the mark, whatever the mutator holds or can still reach is marked
 * and no entry is left; and no worker sleeps for ever.
 *
 * Sets of objects are bit masks. Slot i refers to object i and lies in PARENT(i). Pauses and
 * handshakes are single steps between the mutator's barriers, which safepoint.pml justifies. */
#include "event.pml"

#define PARENT(i) (i == 3 -> 1 : 0)
#define BIT(i) (1 << (i))
#define MUTATOR 2
#define MOST_TERMINATING_FLUSHES 1

#define BAD 0
#define GOOD 1
#define NIL 2

byte slot[4];
byte marked;
byte published = BIT(0);
byte feed[3];
byte busy, idle;
bool interrupted;
byte changed = 255;

byte locals = BIT(0);
bool at_safepoint = true;
bool offered, helping; /* the pool, of src/work/workers.c */
bool may_interrupt = true;
bool ended;

inline pick(set) {
    if
    :: set & BIT(0) -> object = 0
    :: set & BIT(1) -> object = 1
    :: set & BIT(2) -> object = 2
    :: set & BIT(3) -> object = 3
    fi
}

inline publish(owner, entries) {
    d_step { published = published | (entries); feed[owner] = feed[owner] & ~(entries) }
    if
    :: idle -> event_signal(changed)
    :: else
    fi
}

inline flush(owner) {
    if
    :: feed[owner] -> publish(owner, feed[owner])
    :: else
    fi
}

inline trace_slot(i) {
    if
    :: d_step { slot[i] == BAD; slot[i] = GOOD; feed[me] = feed[me] | BIT(i) }
    :: slot[i] != BAD
    fi
}

inline scan() {
    atomic {
        pick(feed[me]);
        feed[me] = feed[me] & ~BIT(object);
        first = !(marked & BIT(object));
        marked = marked | BIT(object)
    }
    if
    :: first && object == 0 -> trace_slot(1); trace_slot(2)
    :: first && object == 1 -> trace_slot(3)
    :: else
    fi;
    d_step { first = false; object = 0 }
}

inline drain() {
    do
    :: interrupted -> break
    :: feed[me] -> scan()
    :: feed[me] == (BIT(1) | BIT(2)) && idle && !published -> publish(me, BIT(1))
    :: atomic {
            !feed[me] && published;
            pick(published);
            published = published & ~BIT(object);
            feed[me] = BIT(object);
            object = 0
        }
    :: !feed[me] && !published -> break
    :: d_step { may_interrupt && feed[me]; may_interrupt = false; interrupted = true }
        event_signal(changed)
    od
}

inline await_work() {
    idle++;
    do
    :: event_read(changed, me);
        none_busy = busy == 0;
        if
        :: interrupted -> found = false; break
        :: else
        fi;
        found = published != 0;
        if
        :: found || none_busy -> break
        :: else -> event_wait(changed, me)
        fi
    od;
    atomic { idle--; none_busy = false }
}

inline work() {
    do
    :: busy++;
        drain();
        flush(me);
        if
        :: d_step { busy == 1; busy = 0 }
#ifndef BROKEN_LAST_WORKER_IS_SILENT
            event_signal(changed)
#endif
        :: d_step { busy != 1; busy-- }
        fi;
        await_work();
        if
        :: found -> found = false
        :: else -> break
        fi
    od
}

active proctype helper() {
    byte me = 1, object;
    bool first, found, none_busy;

end:
    do
    :: d_step { offered; offered = false; helping = true } work(); helping = false
    od
}

inline load(i) {
    if
    :: slot[i] == BAD ->
        d_step {
            locals = locals | BIT(i);
#ifndef BROKEN_BARRIER_DOES_NOT_MARK
            feed[MUTATOR] = feed[MUTATOR] | (BIT(i) & ~marked)
#endif
        }
        slot[i] = (slot[i] == BAD -> GOOD : slot[i])
    :: d_step { slot[i] == GOOD; locals = locals | BIT(i) }
    :: slot[i] == NIL
    fi
}

/* It moves an object from the heap to a local: the marker's classic way to lose one. */
inline take(i) {
    d_step { locals & BIT(PARENT(i)); at_safepoint = false }
    load(i);
    if
    :: slot[i] = NIL
    :: true
    fi;
    at_safepoint = true
}

active proctype mutator() {
end_1:
    take(1);
end_3:
    take(3)
}

inline drain_concurrently() {
    do
    :: published ->
        offered = true;
        work();
        offered = false;
        !helping;
        interrupted = false
    :: else -> break
    od
}

#define SAFE(i) (marked & BIT(i) || !(locals & BIT(i) || marked & BIT(PARENT(i)) && slot[i] != NIL))

active proctype driver() {
    byte me = 0, object, flushes;
    bool first, found, none_busy;

    do
    :: !ended ->
        do
        :: drain_concurrently();
            if
            :: flushes == MOST_TERMINATING_FLUSHES -> break
            :: else -> atomic { at_safepoint; flush(MUTATOR); flushes++ }
            fi;
            if
            :: !published -> break
            :: else
            fi
        od;
        atomic {
            at_safepoint;
            flushes = 0;
#ifndef BROKEN_PAUSE_DOES_NOT_FLUSH
            flush(MUTATOR);
#endif
            ended = !published;
            assert(!ended || !feed[0] && !feed[1] && !feed[MUTATOR]);
            assert(!ended || marked & BIT(0) && SAFE(1) && SAFE(2) && SAFE(3))
        }
    :: else -> break
    od
}
