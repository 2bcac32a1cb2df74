/* cards.pml: two mutators store into old slots that share a card (tinge_store_in_() and
 * src/linked/moving/cards.c) through three young cycles. Each swaps the tables in its pause
 * (src/linked/moving/flip.c) and scans the shadow by its queue (card_scan.c), on a worker context
 * that keeps a queue of its own from step to step (tracer.c).
 *
 * Checked: CARD-DIRTY holds at every pause, and after every scan no slot has a young color of an
 * earlier cycle, which would be a pointer to an object that the mark has missed.
 *
 * A pause, and each answer to a handshake, is a single transition between barriers, which
 * safepoint.pml justifies. */
#define MUTATORS 2
#define CONTEXT MUTATORS
#define CYCLES 3
#define STORES 2

#define OLD 0 /* any other value is a young color: that of the cycle with this number */

byte slot[MUTATORS];
byte good = 1;

bit live;
bool card[2];   /* by table */
bool queued[2]; /* by table: a buffer that names the card has been handed over */

bit table_of[MUTATORS + 1]; /* of each queue */
bool buffered[MUTATORS + 1];
bool in_barrier[MUTATORS];

inline dirty(me) {
    if
    :: !card[table_of[me]] -> card[table_of[me]] = true; buffered[me] = true
    :: else
    fi
}

inline flush(me) {
    queued[table_of[me]] = queued[table_of[me]] || buffered[me];
    buffered[me] = false;
    table_of[me] = live
}

inline catch_up(me) {
    if
    :: table_of[me] != live -> flush(me)
    :: else
    fi
}

active [MUTATORS] proctype mutator() {
    byte stores;

    do
    :: stores < STORES ->
        d_step {
            in_barrier[_pid] = true;
            stores++;
            catch_up(_pid)
        }
        if
        :: slot[_pid] = good; dirty(_pid)
        :: slot[_pid] = OLD
        fi;
        in_barrier[_pid] = false
    :: break
    od
}

inline visit_slot(i) {
    seen = slot[i];
    do
    :: seen != OLD && seen != good ->
        /* The target may have been promoted. */
        if
        :: healed = good
        :: healed = OLD
        fi;
        d_step { slot[i] = (slot[i] == seen -> healed : slot[i]); seen = slot[i]; healed = 0 }
    :: else -> break
    od;
#ifndef BROKEN_SCAN_DOES_NOT_DIRTY_AGAIN
    if
    :: seen != OLD -> dirty(CONTEXT)
    :: else
    fi;
#endif
    seen = 0
}

active proctype cycle() {
    byte seen, healed;

    do
    :: good <= CYCLES ->
        d_step {
            !in_barrier[0] && !in_barrier[1];
            assert(card[live] || slot[0] == OLD && slot[1] == OLD);
            good++;
            live = 1 - live
        }
#ifndef BROKEN_CONTEXT_KEEPS_ITS_TABLE
        d_step { flush(CONTEXT) }
#endif
#ifndef BROKEN_SCAN_PRECEDES_THE_HANDSHAKE
        d_step { !in_barrier[0]; catch_up(0) }
        d_step { !in_barrier[1]; catch_up(1) }
#endif
        if
        :: queued[1 - live] && card[1 - live] ->
            card[1 - live] = false;
            visit_slot(0);
            visit_slot(1)
        :: else
        fi;
        d_step { queued[1 - live] = false; flush(CONTEXT) }
        assert((slot[0] == OLD || slot[0] == good) && (slot[1] == OLD || slot[1] == good))
    :: else -> break
    od
}
