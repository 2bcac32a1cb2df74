/* plain_marks.pml: a worker marks a block of the stand-in for libgc with a plain store
 * (MARK-PLAIN, src/unaided/scanners.c) while two threads each free one (libgc/allocate.c).
 *
 * Checked: no mark undoes a free, which would leave the block both in a cache and to the sweep; and
 * no thread waits for ever. */
#define ENDED 0
#define ENDING 1
#define ALLOWED 2

#define UNUSED 0
#define CONDEMNED 1
#define MARKED 2

byte plain_marks = ALLOWED;
bool marks_plainly;
byte state[2] = CONDEMNED;
bool is_freed[2]; /* for the check alone */

active [2] proctype thread() {
    if
#ifdef BROKEN_ENDING_IS_TAKEN_FOR_ENDED
    :: plain_marks == ALLOWED ->
#else
    :: plain_marks != ENDED ->
#endif
        plain_marks = ENDING;
#ifndef BROKEN_THE_STEP_IS_NOT_AWAITED
        !marks_plainly;
#endif
        plain_marks = ENDED
    :: else
    fi;
    d_step { state[_pid] = UNUSED; is_freed[_pid] = true }
}

/* A step for each block. */
active proctype worker() {
    byte block;
    bool is_plain;

    do
    :: block < 2 ->
        is_plain = plain_marks == ALLOWED;
        if
        :: is_plain ->
            marks_plainly = true;
#ifndef BROKEN_THE_WORKER_LOOKS_ONCE
            is_plain = plain_marks == ALLOWED;
#endif
            marks_plainly = is_plain
        :: else
        fi;
        if
        :: state[block] == CONDEMNED ->
            d_step { state[block] = (is_plain || state[block] == CONDEMNED -> MARKED : state[block]) }
        :: else
        fi;
        assert(!is_freed[block] || state[block] == UNUSED);
        marks_plainly = false;
        block++
    :: else -> break
    od
}
