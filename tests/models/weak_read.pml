/* weak_read.pml: a thread reads a weak reference (src/linked/references/readers.c) at any moment
 * from marking to the choice of pages, while a worker settles it (process.c). The referent may be
 * strongly reachable, or reachable from a finalizer, whose marks share the same bits.
 *
 * Checked: a read gives only an object that was strongly marked, so nothing freed or finalizable
 * comes back; it never gives NULL and then the object; a live referent is never lost; and no reader
 * looks at the marks once they have been recycled.
 *
 * The grace period before finalizers mark is not needed in spin's sequentially consistent world. On
 * AArch64 it keeps a reader from seeing such a mark and still the slot before its clearing. */
#define READS 3

#define BAD 0
#define GOOD 1
#define CLEARED 2

byte slot = BAD;
bool marked, pushed, discovered;
bool mark_completed;
bool unsettled = true;
bool marks_recycled;

bool in_section, in_old_section; /* a read of an unsettled slot, and whether a handshake awaits it */
bool in_call;                    /* a read is no safepoint */
bool strongly_marked, saw_null;  /* for the checks alone */

inline find_unmarked(result) {
    if
    :: slot == BAD -> assert(!marks_recycled); result = !marked
    :: else -> result = false
    fi
}

inline await_readers() {
    in_old_section = in_section;
    !in_old_section
}

active proctype reader() {
    byte reads, seen;
    bool settling, dead;

    do
    :: d_step { reads < READS; reads++; in_call = true }
        settling = mark_completed && unsettled;
        in_section = settling;
#ifndef BROKEN_READER_IGNORES_THE_MARKS
        if
        :: settling -> find_unmarked(dead)
        :: else
        fi;
#endif
        seen = (dead -> CLEARED : slot);

        /* The load barrier. */
        if
        :: seen == BAD ->
            assert(!marks_recycled);
            pushed = pushed || !mark_completed && !marked;
            slot = (slot == BAD -> GOOD : slot)
        :: else
        fi;

        if
        :: seen == CLEARED -> assert(!strongly_marked); saw_null = true
        :: else -> assert(!saw_null && (strongly_marked || pushed))
        fi;
        atomic { in_section = false; in_old_section = false; in_call = false; dead = false }
    :: break
    od
}

inline mark() {
    d_step { marked = true; strongly_marked = true; pushed = false }
}

active proctype cycle() {
    bool unmarked;

    /* Marking meets the reference, and may meet the referent by another way before or after. */
    if
    :: mark()
    :: true
    fi;
    find_unmarked(discovered);
    slot = (!discovered -> GOOD : slot);
    do
    :: !marked || pushed -> mark()
    :: d_step { !in_call && !pushed; mark_completed = true } break
    od;

    find_unmarked(unmarked);
    if
    :: discovered && unmarked -> slot = CLEARED
    :: else -> slot = (slot == BAD -> GOOD : slot)
    fi;

    if
    :: !marked -> await_readers(); marked = true
    :: true
    fi;
#ifndef BROKEN_NO_LAST_GRACE_PERIOD
    await_readers();
#endif
    unsettled = false;
    marks_recycled = true;
    assert(slot == (strongly_marked -> GOOD : CLEARED))
}
