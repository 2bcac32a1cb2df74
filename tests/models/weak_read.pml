/* weak_read.pml: a thread reads a weak reference (src/linked/references/readers.c) at any moment
 * from marking to the choice of pages, while steps settle it (process.c). The referent may be
 * strongly reachable, or reachable from a finalizer, whose marks share the same bits.
 *
 * Checked: a read gives only an object that was strongly marked, so nothing freed or finalizable
 * comes back; it never gives NULL and then the object; a live referent is never lost; and no reader
 * looks at the marks once they have been recycled.
 *
 * The handshake before finalizers mark is not needed in spin's sequentially consistent world. On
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

bool in_call; /* a read is no safepoint */
bool handshake_wanted;
bool strongly_marked, saw_null; /* for the checks alone */

inline find_unmarked(result) {
    if
    :: slot == BAD -> assert(!marks_recycled); result = !marked
    :: else -> result = false
    fi
}

inline await_readers() {
    handshake_wanted = in_call;
    !handshake_wanted
}

active proctype reader() {
    byte reads, seen;
    bool settling, dead;

    do
    :: d_step { reads < READS; reads++; in_call = true }
        settling = mark_completed && unsettled;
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
        atomic { handshake_wanted = false; in_call = false; dead = false }
    :: break
    od
}

inline mark() {
    d_step { marked = true; strongly_marked = true; pushed = false }
}

inline settle() {
    find_unmarked(unmarked);
    slot = (unmarked -> CLEARED : (slot == BAD -> GOOD : slot));
    if
    :: !marked -> await_readers(); marked = true
    :: true
    fi;
#ifndef BROKEN_NO_LAST_HANDSHAKE
    await_readers()
#endif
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

    if
    :: discovered -> settle()
    :: else
    fi;
    unsettled = false;
    marks_recycled = true;
    assert(slot == (strongly_marked -> GOOD : CLEARED))
}
