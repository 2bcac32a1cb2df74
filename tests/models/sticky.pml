/* sticky.pml: a mutator allocates, loads and stores (tinge_store_fixed_()) in a fixed heap of three
 * blocks with a slot each, through young and old cycles in any order (src/linked/fixed/: ages.c,
 * cards.c, card_scan.c, mark.c).
 *
 * Checked: no local ever refers to a block that has been swept, and at each mark start neither does
 * any object (FIX-CLOSED), and an old one that refers to a young one has a dirty card
 * (STICKY-CARDS).
 *
 * A pause, with the scan of the locals that follows it, is a single transition between barriers,
 * which safepoint.pml justifies. The log goes straight to the marker: see mark_end.pml. */
#define BLOCKS 3
#define CYCLES 3
#define STORES 2

#define FREE 0
#define YOUNG 1
#define DOOMED 2
#define OLD 3

/* Block 0 stands for null. */
byte age[BLOCKS + 1];
byte slot[BLOCKS + 1];
byte grey;     /* a bit for each block, as are these: */
byte cards[2]; /* by table */
bit live, table_of_thread;
bool marking, in_barrier;
byte holder, value; /* the locals */

#define BIT(block) (1 << (block))
#define SHADE(block) grey = grey | (age[block] == DOOMED -> BIT(block) : 0)
#define EXISTS(block) (!(block) || age[block] != FREE)
#define FIRST_FREE (age[1] == FREE -> 1 : (age[2] == FREE -> 2 : (age[3] == FREE -> 3 : 0)))

active proctype mutator() {
    byte stores;

end:
    do
    :: d_step { FIRST_FREE -> value = FIRST_FREE; age[value] = YOUNG }
    :: d_step { holder != value -> holder = value }
    :: d_step { holder -> value = slot[holder] }
    :: d_step { value -> value = 0 }
    :: d_step { holder && stores < STORES -> stores++; in_barrier = true }
#ifndef BROKEN_STORE_IS_NOT_LOGGED
        d_step { if :: marking -> SHADE(slot[holder]) :: else fi }
#endif
        if
        :: slot[holder] = value
        :: slot[holder] = 0
        fi;
        d_step {
#ifdef BROKEN_ONLY_AN_OLD_HOLDER_GETS_A_CARD
            cards[table_of_thread] = cards[table_of_thread] | (age[holder] == OLD -> BIT(holder) : 0);
#else
            cards[table_of_thread] = cards[table_of_thread] | BIT(holder);
#endif
            in_barrier = false
        }
    od
}

inline start_mark(takes_old) {
    for (i : 1 .. BLOCKS) {
        assert(EXISTS(slot[i]));
        assert(age[i] != OLD || age[slot[i]] != YOUNG || cards[live] & BIT(i))
    }
    for (i : 1 .. BLOCKS) {
        age[i] = (age[i] == YOUNG || age[i] == OLD && takes_old -> DOOMED : age[i])
    }
    i = 0;
    live = 1 - live;
#ifndef BROKEN_THREAD_KEEPS_ITS_TABLE
    table_of_thread = live;
#endif
    marking = true;
    SHADE(holder);
    SHADE(value)
}

#ifdef BROKEN_CARDS_ARE_NOT_SCANNED
#define SCAN_CARD(b) skip
#else
#define SCAN_CARD(b) \
    d_step { if :: age[b] == OLD && cards[1 - live] & BIT(b) -> SHADE(slot[b]) :: else fi }
#endif

#define MARK(b) d_step { grey & BIT(b) -> grey = grey & ~BIT(b); age[b] = OLD; SHADE(slot[b]) }

#define SWEEP(b) d_step { \
        if :: age[b] == DOOMED -> age[b] = FREE; slot[b] = 0 :: else fi; \
        assert(EXISTS(holder) && EXISTS(value)) }

active proctype cycle() {
    byte cycles, i;

    do
    :: cycles < CYCLES ->
        if
        :: d_step { !in_barrier; cycles++; start_mark(true) }
        :: d_step { !in_barrier; cycles++; start_mark(false) }
            SCAN_CARD(1); SCAN_CARD(2); SCAN_CARD(3)
        fi;
        do
        :: MARK(1)
        :: MARK(2)
        :: MARK(3)
        :: atomic { !grey && !in_barrier -> marking = false; break }
        od;
        skip;
        SWEEP(1); SWEEP(2); SWEEP(3);
#ifdef BROKEN_BOTH_TABLES_ARE_CLEANED
        cards[live] = 0;
#endif
        cards[1 - live] = 0
    :: else -> break
    od
}
