/* scheduler.h: when the cycles of a program without barriers begin, and waiting for them.
 *
 * Cycles are numbered, and one is under way while more have begun than finished. Whoever finds one
 * due claims it. It then runs on the collector's threads, which do not exist until the first needs
 * them, or on the claimer's own.
 *
 * CYCLE-SHARED  A thread waits for a cycle's number, never for a cycle of its own. So all that are
 *               short of memory at one time are served by one.
 * REFUSED-FIRST While a thread that the heap has refused is waiting, the others wait too, or they
 *               would take all that each cycle frees.
 *
 * The crew's news (crew.h) is signalled when a cycle has finished, and by whoever has other news
 * for the threads that wait.
 *
 * Unless a call says otherwise, it may wait for a cycle and call malloc, so it must not be made in
 * a busy region (suspend.h). None changes errno. */
#ifndef TINGE_UNAIDED_SCHEDULER_H
#define TINGE_UNAIDED_SCHEDULER_H

#include "unaided/collection.h"
#include "unaided/keeper.h"
#include "unaided/trigger.h"
#include "work/crew.h"

/* What differs between the front ends. Those that say so may be NULL. */
typedef struct tinge_scheduler_client {
    tinge_collection_hooks hooks;
    tinge_heap_wish (*wish)(tinge_last_cycle last);
    /* Claims the cycle of that number and launches it, unless the program forbids that. */
    void (*begin)(uint64_t number);
    /* Whether the collector's own thread may call that, for a program that has gone quiet. */
    bool begins_unasked;
    /* Whether threads are also held to tinge_frugal_pace_ns(). */
    bool is_frugal;
    /* Whether the program has forbidden cycles for now. May be NULL. */
    bool (*is_forbidden)(void);
    /* Does what the running cycle needs of a waiting thread. False if nothing. May be NULL. */
    bool (*attend)(void);

    /* These are called on a thread that has the program's descriptors, while the cycle is claimed.
     * Any may be NULL. */
    void (*starting)(const tinge_collection *cycle);
    void (*finished)(const tinge_collection *cycle);
    /* No cycle can ever succeed, for the reason given. With NULL they go on being tried. */
    void (*disabled)(const char *reason);
} tinge_scheduler_client;

/* Call once, when the heap has been set up. It calls no malloc. */
void tinge_scheduler_start(const tinge_scheduler_client *client);

/* For `begin`. The claim succeeds for one thread, if the cycle before has finished. That thread
 * then launches it: on the collector's threads, without waiting, or `here`, in one pause. */
bool tinge_scheduler_claim(uint64_t number);
void tinge_scheduler_launch(bool here);

/* A launch here in two halves, for a client that has work to do between them. */
void tinge_scheduler_mark_here(void);
void tinge_scheduler_sweep_here(void);

/* Starts those threads ahead of a launch, if the settings allow any. */
tinge_keeper_state tinge_scheduler_muster(void);

/* These five never wait. */
uint64_t tinge_scheduler_begun(void);
bool tinge_scheduler_is_under_way(void);
bool tinge_scheduler_has_reclaimed(void);
tinge_last_cycle tinge_scheduler_last(void);
size_t tinge_scheduler_trigger_bytes(void);

/* How much a thread may allocate between two calls of the next. */
size_t tinge_scheduler_step_bytes(void);

/* After allocating `taken_bytes`, or before `upcoming_bytes`: begins a cycle if one is due, and
 * slows the caller if it is falling behind. `allocated_bytes` is all that the process has
 * allocated. */
void tinge_scheduler_keep_up(uint64_t allocated_bytes, size_t taken_bytes, size_t upcoming_bytes);

/* Waits up to `most_ns` for the cycle that is under way, if one is. Returns whether it is over. */
bool tinge_scheduler_await(uint64_t most_ns);

/* Waits for a cycle that begins after the call. Returns 0, or an error number if there was none. */
int tinge_scheduler_collect(void);

/* Runs a cycle that is only an inspection (collection.h), likewise. It starts no thread. One
 * thread at a time may call it. */
int tinge_scheduler_inspect(void);

/* A thread's search for memory that the heap has refused. It starts as zero but for `bytes`. */
typedef struct tinge_room_search {
    size_t bytes;
    unsigned rounds;
    uint64_t first_fresh_cycle;
    bool is_exhausted; /* the last round was all that could be done, unless the caller knows better
                        */
} tinge_room_search;

/* Frees what a further round can, after which the caller tries again. False if it is to give up. */
bool tinge_scheduler_make_room(tinge_room_search *search);

/* The same for a thread that may not wait for a cycle: one round, which ends the empty spans. */
bool tinge_scheduler_scrape_room(tinge_room_search *search);

/* In a forked child: abandons the cycle that was under way. The next clears the marks afresh. */
void tinge_scheduler_after_fork(void);

#endif
