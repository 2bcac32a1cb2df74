/* relocate.pml: one page is chosen (is_pinned() in src/collect/moving/select.c) while a mutator
 * pins an object on it (pin() in moving_space.c). Then a worker and two mutators race to move its
 * two objects (relocate.c), and any copy may find no room.
 *
 * Checked: nobody reads the page once it is freed or overwritten; every thread finds the same copy,
 * so no write is lost; a pinned object stays; and nobody waits for ever.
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

byte pins;
bool held = true; /* left over from an earlier pin */
bool chosen, relocating;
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

inline slide(object) {
    if
    :: !entry[object] ->
        memory[free] = memory[FROM(object)];
        publish(object, free);
        free++
    :: else
    fi
}

inline relocate_page() {
    if
    :: claimed
    :: d_step { !claimed; claimed = true }
        if
        :: held -> publish(0, FROM(0)); publish(1, FROM(1)); close_page()
        :: else ->
            emptied = true;
            copy_unless_moved(0);
            copy_unless_moved(1);
            close_page();
            if
            :: emptied -> atomic { memory[2] = 0; memory[3] = 0 }
            :: else ->
                free = 1;
                slide(0);
                slide(1);
                /* The rest of the page is offered for other copies. */
                d_step { memory[3] = 0; memory[2] = (free > 2 -> memory[2] : 0) }
            fi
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
        if
        :: held -> publish(object, FROM(object))
        :: else -> copy_object(object)
        fi
    fi;
    if
    :: d_step { copiers == CLOSED + 1; copiers-- } event_signal(pages_changed)
    :: d_step { copiers != CLOSED + 1; copiers-- }
    fi
}

inline resolve(object) {
    to = (chosen -> entry[object] : FROM(object));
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

inline pin() {
#ifdef BROKEN_PIN_HOLDS_FIRST
    held = true;
    pins++
#else
    pins++;
    held = true
#endif
}

proctype mutator(byte me) {
    byte to, free, wanted;
    bool emptied, pinned;

    if
    :: d_step { me == 0 && !relocating; at_safepoint = false; pinned = true }
        pin();
        at_safepoint = true
    :: true
    fi;
    relocating;

    if
    :: wanted = 0
    :: me == 1 -> wanted = 1
    fi;
    resolve(wanted);
    atomic {
        assert(IS(to, wanted) && (!pinned || to == FROM(wanted)));
        memory[to]++;
        writes[wanted]++
    }
    /* Pinning its new home holds this page, if that was compacted in place. */
    if
    :: me == 0 && to <= 3 -> pin()
    :: else
    fi
}

#define HOME(object) (chosen -> entry[object] : FROM(object))

init {
    byte me = WORKER, to, free;
    bool emptied;

    atomic {
        memory[FROM(0)] = CONTENT(0);
        memory[FROM(1)] = CONTENT(1);
        run mutator(0);
        run mutator(1)
    }
    held = false;
    chosen = pins == 0;
    d_step { at_safepoint; relocating = true }
    if
    :: chosen -> relocate_page(); await_page()
    :: else
    fi;

    _nr_pr == 1;
    assert(memory[HOME(0)] == CONTENT(0) + writes[0] && memory[HOME(1)] == CONTENT(1) + writes[1])
}
