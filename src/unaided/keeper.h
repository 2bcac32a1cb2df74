/* keeper.h: the collector's one thread that shares the program's descriptors.
 *
 * It starts the others (runner.h), sees each cycle through for the thread that claimed it, and
 * gives memory back while the program is quiet. So it is also the one that can warn on stderr, and
 * flush the program's streams at exit. */
#ifndef TINGE_UNAIDED_KEEPER_H
#define TINGE_UNAIDED_KEEPER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tinge_keeper_duties {
    void (*before_workers)(void); /* as for tinge_runner_start() */
    void (*perform)(void);        /* runs the cycle that was handed over */
    /* Called once a second, with the argument of tinge_trigger_unasked(). True if it began one. */
    bool (*begin_if_worthwhile)(unsigned quiet_cycles);
} tinge_keeper_duties;

typedef enum tinge_keeper_state {
    TINGE_KEEPER_ABSENT,
    TINGE_KEEPER_COMING, /* another thread is trying to start it */
    TINGE_KEEPER_PRESENT
} tinge_keeper_state;

/* Starts it, unless that has been done. It does not wait, and may call malloc. */
tinge_keeper_state tinge_keeper_summon(const tinge_keeper_duties *duties);

/* Once it is present, for the thread that has claimed a cycle. It does not wait. */
void tinge_keeper_hand_over(void);

bool tinge_keeper_exists(void);

/* Whether it, or any of the threads that it starts, is still on its way. */
bool tinge_keeper_is_coming(void);

/* Tells it of all that the process has allocated, by which it knows a quiet program. */
void tinge_keeper_note_allocation(uint64_t allocated_bytes);

/* For how long it has been starting the other threads; 0 if it is not doing that. */
uint64_t tinge_keeper_starting_ns(void);

/* Has it call exit(0), for a program that has no thread left to. It does not wait. */
void tinge_keeper_end_process(void);

/* In a forked child, which has no such thread. */
void tinge_keeper_after_fork(void);

#endif
