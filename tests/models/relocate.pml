/* relocate.pml: a page has been chosen, and the cycle holds its pinned objects while a mutator pins
 * one of the two (src/linked/moving/pins.c). Then a worker and two mutators race to move them
 * (relocate.c), and any copy may find no room.
 *
 * Checked: nobody reads the page once it is freed or overwritten; every thread finds the same copy,
 * so no write is lost; a pinned object stays, and no hole covers it; and nobody waits for ever.
 *
 * Cells 1 to 3 are the page: garbage, then objects 0 and 1. Each thread has two cells to copy to.
 * A cell holds its object's number and a count of the writes to it. */
#include "event.pml"

#define WORKER 2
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
byte pages_changed = 255;

bool pinned_since_mark, holding, held;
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

inline copy_unless_moved(object) {
    if
    :: emptied && !entry[object] -> copy_object(object); emptied = to != 0
    :: else
    fi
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

inline slide(object) {
    if
    :: !entry[object] ->
        memory[free] = memory[FROM(object)];
        publish(object, free);
        free++
#ifndef BROKEN_HOLES_COVER_WHAT_STAYS
    :: entry[object] == FROM(object) -> make_hole(FROM(object)); free++
#endif
    :: else
    fi
}

inline relocate_page() {
    if
    :: claimed
    :: d_step { !claimed; claimed = true }
        emptied = true;
        copy_unless_moved(0);
        copy_unless_moved(1);
        close_page();
        if
        :: emptied && !held -> atomic { memory[2] = 0; memory[3] = 0 }
        :: else ->
            free = 1;
            slide(0);
            slide(1);
            make_hole(4)
        fi;
        atomic { copiers = copiers | FINISHED; emptied = false; free = 0 }
        event_signal(pages_changed)
    fi
}

inline await_page() {
    do
    :: event_read(pages_changed, me);
        if
        :: copiers & FINISHED -> break
        :: else -> event_wait(pages_changed, me)
        fi
    od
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

inline resolve(object) {
    to = entry[object];
    if
    :: !to -> race_to_copy(object)
    :: else
    fi;
    to = (to -> to : entry[object]);
    if
    :: !to -> relocate_page(); await_page(); to = entry[object]
    :: else
    fi
}

inline hold(object) {
    d_step { entry[object] = FROM(object); held = true }
}

inline pin(object) {
    pinned_since_mark = true;
#ifndef BROKEN_LATE_PIN_IS_NOT_HELD
    if
    :: holding -> hold(object)
    :: else
    fi;
#endif
    pin_set = object + 1
}

proctype mutator(byte me) {
    byte to, free, wanted;
    bool emptied, pinned;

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
    byte me = WORKER, to, free;
    bool emptied;

    atomic {
        memory[FROM(0)] = CONTENT(0);
        memory[FROM(1)] = CONTENT(1);
        run mutator(0);
        run mutator(1)
    }
    holding = true;
#ifndef BROKEN_PIN_IN_FLIGHT_IS_NOT_AWAITED
    if
    :: pinned_since_mark -> at_safepoint /* the handshake */
    :: else
    fi;
#endif
    if
    :: pin_set -> hold(pin_set - 1)
    :: else
    fi;
    d_step { at_safepoint; relocating = true }
    relocate_page();
    await_page();

    _nr_pr == 1;
    assert(memory[entry[0]] == CONTENT(0) + writes[0] && memory[entry[1]] == CONTENT(1) + writes[1])
}
