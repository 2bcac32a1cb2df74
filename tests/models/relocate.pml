/* relocate.pml: a page has been chosen, and the cycle settles which of its objects stay while a
 * mutator pins one of the two (src/linked/moving/pins.c). Then the cycle's steps (evacuate.c) and
 * two mutators race to move them (relocate.c, compact.c). Any copy may find no room, any step may
 * leave the page half copied or half compacted, and the cycle may take no more until the mutators
 * are done.
 *
 * Checked: nobody reads the page once it is freed or overwritten; every thread finds the same copy,
 * so no write is lost; a pinned object stays, and no hole covers it; and nobody waits for ever.
 *
 * Cells 1 to 3 are the page: garbage, then objects 0 and 1. Each thread has two cells to copy to. A
 * cell holds its object's number and a count of the writes to it. */
#include "event.pml"

#define CYCLE 2
#define FROM(object) (2 + object)
#define COPY(object) (4 + 2 * me + object)
#define CONTENT(object) (16 * (object + 1))
#define IS(cell, object) (memory[cell] / 16 == object + 1)

#define CLOSED 128
#define FINISHED 64

byte memory[10];
byte entry[2];
bool claimed;
byte copiers;
byte pages_changed = 255, news = 255;

/* The page's progress, which belongs to its claimant. */
bool is_compacting, is_emptied;
byte at;   /* the next object */
byte free; /* the cell that it slides to */

bool pinned_since_mark, settling, has_stayers;
byte pin_set; /* the object, plus one */
bool relocating;
bool at_safepoint = true;
byte writes[2];

inline publish(object, copy) {
#ifdef BROKEN_LAST_COPY_WINS
    d_step { entry[object] = copy; to = copy }
#else
    d_step { entry[object] = (entry[object] -> entry[object] : copy); to = entry[object] }
#endif
}

inline copy_object(object) {
    if
    :: to = 0 /* no room */
    :: d_step { assert(IS(FROM(object), object)); memory[COPY(object)] = memory[FROM(object)] }
        publish(object, COPY(object))
    fi
}

inline close_page() {
    copiers = copiers | CLOSED;
#ifndef BROKEN_COPIERS_ARE_NOT_AWAITED
    do
    :: event_read(pages_changed, me);
        if
        :: copiers == CLOSED -> break
        :: else -> event_wait(pages_changed, me)
        fi
    od
#endif
}

/* The step may be over after any object. */
inline pass_object() {
    at++;
    if
    :: has_more = true; break
    :: true
    fi
}

inline copy_out_some() {
    do
    :: at == 2 -> is_emptied = true; break
    :: else ->
        to = entry[at];
        if
        :: !to -> copy_object(at)
        :: else
        fi;
        if
        :: !to -> break
        :: else -> to = 0; pass_object()
        fi
    od
}

/* What is left between the objects is reused at once. */
inline make_hole(end) {
    d_step {
        do
        :: free < end -> memory[free] = 0; free++
        :: else -> break
        od
    }
}

inline compact_some() {
#ifdef BROKEN_COMPACTION_FORGETS_ITS_PLACE
    free = 1;
#endif
    do
    :: at == 2 -> make_hole(4); break
    :: else ->
        if
        :: !entry[at] ->
            memory[free] = memory[FROM(at)];
            publish(at, free);
            d_step { free++; to = 0 }
#ifndef BROKEN_HOLES_COVER_WHAT_STAYS
        :: entry[at] == FROM(at) -> make_hole(FROM(at)); free++
#endif
        :: else
        fi;
        pass_object()
    od
}

inline evacuate_some() {
    if
    :: !is_compacting ->
        copy_out_some();
        if
        :: !has_more ->
            close_page();
            if
            :: is_emptied && !has_stayers -> atomic { memory[2] = 0; memory[3] = 0 }
            :: else -> d_step { is_compacting = true; at = 0; free = 1 }
            fi
        :: else
        fi
    :: else
    fi;
    if
    :: is_compacting -> compact_some()
    :: else
    fi
}

/* One step, by a thread that has just claimed the page. */
inline relocate_page() {
    evacuate_some();
    if
    :: d_step { has_more; has_more = false; claimed = false }
#ifndef BROKEN_CLAIM_ENDS_SILENTLY
        event_signal(pages_changed)
#endif
    :: d_step { !has_more; copiers = copiers | FINISHED } event_signal(pages_changed)
    fi
}

inline race_to_copy(object) {
    if
    :: d_step { copiers & CLOSED; copiers++ }
    :: d_step { !(copiers & CLOSED); copiers++ }
        copy_object(object)
    fi;
    if
    :: d_step { copiers == CLOSED + 1; copiers-- } event_signal(pages_changed)
    :: d_step { copiers != CLOSED + 1; copiers-- }
    fi
}

inline move_without_room(object) {
    do
    :: event_read(pages_changed, me);
        if
        :: entry[object] -> break
        :: else
        fi;
        if
        :: d_step { !claimed; claimed = true } relocate_page()
        :: claimed -> event_wait(pages_changed, me)
        fi
    od;
#ifndef BROKEN_BARRIER_DOES_NOT_ANNOUNCE
    event_signal(news)
#endif
}

inline resolve(object) {
    to = entry[object];
    if
    :: !to -> race_to_copy(object)
    :: else
    fi;
    to = (to -> to : entry[object]);
    if
    :: !to -> move_without_room(object); to = entry[object]
    :: else
    fi
}

inline leave(object) {
    d_step { entry[object] = FROM(object); has_stayers = true }
}

inline pin(object) {
    pinned_since_mark = true;
#ifndef BROKEN_LATE_PIN_DOES_NOT_STAY
    if
    :: settling -> leave(object)
    :: else
    fi;
#endif
    pin_set = object + 1
}

proctype mutator(byte me) {
    byte to, wanted;
    bool has_more, pinned;

    if
    :: wanted = 0
    :: wanted = 1
    fi;
    if
    :: d_step { me == 0 && !relocating; at_safepoint = false; pinned = true }
        pin(wanted);
        at_safepoint = true
    :: true
    fi;
    relocating;

    resolve(wanted);
    atomic {
        assert(IS(to, wanted) && (!pinned || to == FROM(wanted)));
        memory[to]++;
        writes[wanted]++
    }
}

init {
    byte me = CYCLE, to;
    bool has_more;

    atomic {
        memory[FROM(0)] = CONTENT(0);
        memory[FROM(1)] = CONTENT(1);
        run mutator(0);
        run mutator(1)
    }
    settling = true;
#ifndef BROKEN_PIN_IN_FLIGHT_IS_NOT_AWAITED
    if
    :: pinned_since_mark -> at_safepoint /* the handshake */
    :: else
    fi;
#endif
    if
    :: pin_set -> leave(pin_set - 1)
    :: else
    fi;
    d_step { at_safepoint; relocating = true }
    do
    :: event_read(news, me);
        if
        :: copiers & FINISHED -> break
        :: d_step { !claimed; claimed = true }
            relocate_page();
            if
            :: true
            :: true -> _nr_pr == 1
            fi
        :: claimed && !(copiers & FINISHED) -> event_wait(news, me)
        fi
    od;

    _nr_pr == 1;
    assert(memory[entry[0]] == CONTENT(0) + writes[0] && memory[entry[1]] == CONTENT(1) + writes[1])
}
