/* mark_end.pml: steps mark a small graph (src/work/marker.h) and end the mark
 * (src/linked/cycle/marking.c), while a mutator loads from the graph and cuts it
 * (src/linked/moving/barrier.c). The mutator also blocks to take steps of either kind, beside a
 * worker or with none. A young cycle may cut a shared step short (src/linked/control/driver.c).
 *
 * Checked: MARK-DONE; when the pause ends the mark, whatever the mutator holds or can still reach
 * is marked and no entry is left; and the worker does not wait for ever.
 *
 * Sets of objects are bit masks. Slot i refers to object i and lies in PARENT(i). Each taker keeps
 * to one context and sleeps on no event, which crew.pml justifies. The pause, and a flush for a
 * blocked mutator, are single transitions, which safepoint.pml justifies. */
#define PARENT(i) (i == 3 -> 1 : 0)
#define BIT(i) (1 << (i))
#define MOST_FLUSHES 1

#define WORKER 0
#define HELPER 1
#define MUTATOR 2 /* the feed of the helper's barriers */
#define ALL 255

#define BAD 0
#define GOOD 1
#define NIL 2

mtype = { MORE, DONE, WAIT, DRAIN, FLUSH, FLUSHING, END, ENDED };

byte slot[4];
byte marked;
byte published = BIT(0);
byte feed[3];

byte leased;
bool said_more[2]; /* another step has, since this taker's began */

mtype stage = DRAIN;
byte flushes;
bool has_failed_to_end;
bool may_cut_short = true;

byte locals = BIT(0);
bool at_safepoint = true;
bool blocked, flush_wanted;

inline pick(set) {
    if
    :: set & BIT(0) -> object = 0
    :: set & BIT(1) -> object = 1
    :: set & BIT(2) -> object = 2
    :: set & BIT(3) -> object = 3
    fi
}

inline flush(owner) {
    published = published | feed[owner];
    feed[owner] = 0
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

inline take_published() {
    atomic {
        pick(published);
        published = published & ~BIT(object);
        feed[me] = BIT(object);
        object = 0
    }
}

/* Its time may be over after any scan. */
inline drain() {
    do
    :: if
        :: feed[me]
        :: atomic { !feed[me] && published; take_published() }
        :: !feed[me] && !published -> break
        fi;
        scan();
        if
        :: true
        :: break
        fi
    od;
#ifdef BROKEN_STEP_KEEPS_ITS_ENTRIES
    result = DONE;
#else
    atomic { result = (feed[me] -> MORE : DONE); flush(me) }
#endif
    result = (published -> MORE : result)
}

inline answer_flush() {
    d_step {
        if
        :: flush_wanted -> flush(MUTATOR); flush_wanted = false
        :: else
        fi
    }
}

#define SAFE(i) (marked & BIT(i) || !(locals & BIT(i) || marked & BIT(PARENT(i)) && slot[i] != NIL))

inline try_ending() {
#ifndef BROKEN_PAUSE_DOES_NOT_FLUSH
    flush(MUTATOR);
#endif
    if
    :: has_failed_to_end && published ->
        take_published();
        scan();
#ifndef BROKEN_PAUSE_KEEPS_WHAT_IT_FINDS
        flush(me)
#endif
    :: else
    fi;
    if
    :: published -> has_failed_to_end = true; flushes = 0; stage = DRAIN
    :: else ->
        assert(marked & BIT(0) && SAFE(1) && SAFE(2) && SAFE(3));
        assert(!feed[WORKER] && !feed[HELPER] && !feed[MUTATOR]);
        stage = ENDED
    fi
}

inline alone() {
    if
    :: d_step {
            stage == DRAIN;
            assert(!feed[WORKER] && !feed[HELPER]);
            stage = (published -> DRAIN : (flushes == MOST_FLUSHES -> END : FLUSH))
        }
    :: d_step { stage == FLUSH; flush_wanted = true; stage = FLUSHING }
    :: stage == FLUSHING ->
        if
        :: atomic { blocked; answer_flush() }
        :: !blocked
        fi;
        if
        :: flush_wanted -> result = WAIT
        :: d_step { !flush_wanted && published; flushes++; stage = DRAIN }
        :: d_step { !flush_wanted && !published; stage = END }
        fi
    :: atomic { stage == END && at_safepoint; try_ending() }
    :: stage == ENDED
    fi
}

#ifdef BROKEN_OTHER_STEPS_ARE_NOT_AWAITED
#define IS_LAST true
#else
#define IS_LAST (leased == BIT(me))
#endif

inline crew_step() {
    d_step { leased != ALL; leased = leased | BIT(me); result = DONE }
    if
    :: stage == DRAIN -> drain()
    :: d_step { stage == DRAIN && may_cut_short; may_cut_short = false }
    :: stage != DRAIN
    fi;
    if
    :: d_step { result == MORE; said_more[1 - me] = leased != BIT(me); leased = leased & ~BIT(me) }
    :: d_step { result == DONE && !IS_LAST; leased = leased & ~BIT(me) }
    :: d_step { result == DONE && IS_LAST; leased = ALL }
        if
        :: !said_more[me] -> alone()
        :: else
        fi;
        leased = 0
    fi;
    said_more[me] = false
}

proctype worker() {
    byte me = WORKER, object;
    bool first;
    mtype result;

    do
    :: stage == ENDED -> break
    :: else -> crew_step(); d_step { result != WAIT || blocked || !flush_wanted; result = 0 }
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
    d_step { assert(locals & BIT(PARENT(i))); at_safepoint = false }
    load(i);
    if
    :: slot[i] = NIL
    :: true
    fi;
    at_safepoint = true
}

init {
    byte me = HELPER, object, next = 1;
    bool first;
    mtype result;

    /* The mark may have been through earlier rounds. */
    atomic {
        if
        :: true
        :: flushes = MOST_FLUSHES; has_failed_to_end = true
        fi;
        if
        :: run worker()
        :: true
        fi
    }
    do
    :: blocked = true; crew_step(); d_step { blocked = false; result = 0 } answer_flush()
    :: atomic { flush_wanted; answer_flush() }
    :: next <= 3 -> take(next); next = next + 2
    :: next > 3 -> break
    od;
end_polling:
    do
    :: atomic { flush_wanted; answer_flush() }
    od
}
