/* cycle.h: one generation's cycle, as an object that any thread can take a step further.
 *
 * A cycle runs a space's list of phases, each of which is a list of stages. It knows nothing of the
 * driver, which begins it, tells it what it needs to know, and reads its report.
 *
 * CYC-ONE  Only one stage of one cycle is being worked on at a time. So a stage races with the
 *          program and with its own steps, and with nothing else. */
#ifndef TINGE_LINKED_CYCLE_CYCLE_H
#define TINGE_LINKED_CYCLE_CYCLE_H

#include "arch.h"
#include "base/owner.h"
#include "linked/cycle/report.h"
#include "linked/objects/generation.h"
#include "linked/threads/safepoint.h"
#include "testing/hold.h"
#include "work/step.h"

typedef struct tinge_cycle tinge_cycle;
typedef tinge_outcome tinge_stage_fn(tinge_cycle *cycle, tinge_step *step);

/* It has at least one of the first four. */
typedef struct tinge_stage {
    tinge_stage_fn *share; /* steps that any number of threads take at once (crew.h) */
    tinge_stage_fn *alone; /* once those are done. Unless it says DONE too, the stage goes on */
    void (*action)(tinge_cycle *cycle); /* last, and alone: one short thing to do */
    tinge_hold_point hold;
    bool admits_young; /* an old cycle can be left here while a young one runs */
} tinge_stage;

/* What the statistics count a phase's time as. */
typedef enum tinge_phase_use {
    TINGE_FOR_OTHER,
    TINGE_FOR_MARK,
    TINGE_FOR_RELOCATE
} tinge_phase_use;

/* Both lists end with a member that is all zero. */
typedef struct tinge_cycle_phase {
    const char *name; /* for the trace; NULL to go on under the last */
    const tinge_stage *stages;
    tinge_phase_use use;
} tinge_cycle_phase;

/* What the driver decides. */
typedef struct tinge_cycle_orders {
    tinge_generation_id generation;
    tinge_cycle_kind kind;
    bool promotes_all; /* no survivor stays young, unless it is pinned */
    bool begins_old;   /* a young cycle whose mark starts the old one's too (CYC-JOINT) */
} tinge_cycle_orders;

/* The same, as of the present step. */
typedef struct tinge_cycle_advice {
    size_t heap_bytes; /* the size that the heap is being kept to */
    size_t live_bytes; /* in both generations, as last marked */
    bool keeps_young;  /* survivors should not be promoted yet */
    bool compacts_all;
} tinge_cycle_advice;

/* A stage's place in its work. */
typedef struct tinge_cursor {
    _Atomic size_t next; /* relaxed: it only divides the work */
    size_t left;
    tinge_context *context;
    bool has_begun;
} tinge_cursor;

#define TINGE_FRESH_CURSOR ((tinge_cursor){ .left = SIZE_MAX })

/* But for the atomics, only a step that is alone changes it. */
struct tinge_cycle {
    tinge_cycle_orders orders;
    tinge_cycle_advice advice;
    tinge_cycle_report report;

    const tinge_cycle_phase *phase; /* NULL unless it is running */
    const tinge_stage *stage;
    const tinge_stage *next_stage; /* a stage may change it, to another of its phase */
    uint64_t phase_began_ns;

    /* See marking.h. */
    unsigned flushes;
    bool has_failed_to_end;
    bool marks_for_finalizers;

    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_cursor cursor;

    /* Relaxed: anybody may read them, as estimates. */
    _Atomic uint64_t work_ns;
    _Atomic bool has_drained;      /* its mark has run out of work once, so it is about to end */
    _Atomic bool bars_young;       /* from the end of its mark to its own */
    _Atomic size_t uncopied_bytes; /* while it evacuates pages, and otherwise 0 */
    _Atomic size_t marked_bytes;
    _Atomic size_t strong_bytes;  /* the part of that marked before finals; or SIZE_MAX */
    _Atomic size_t waiting_bytes; /* for finalizers, and yet counted as marked */
};

/* By generation. */
extern tinge_cycle tinge_cycles_[2];
#define tinge_cycles TINGE_IN_HEAP(tinge_cycles_)

void tinge_cycle_begin(tinge_cycle *cycle, tinge_cycle_orders orders,
                       const tinge_cycle_phase *phases);

/* A cycle's two kinds of step (crew.h). The second says DONE when the cycle has ended. */
tinge_outcome tinge_cycle_share(tinge_cycle *cycle, tinge_step *step);
tinge_outcome tinge_cycle_advance(tinge_cycle *cycle, tinge_step *step);

/* For stages */

static inline tinge_generation *tinge_generation_of(const tinge_cycle *cycle)
{
    return &tinge_generations[cycle->orders.generation];
}

/* True at a stage's first call. */
static inline bool tinge_stage_begins(tinge_cycle *cycle)
{
    bool begins = !cycle->cursor.has_begun;

    cycle->cursor.has_begun = true;
    return begins;
}

/* Claims the next of a stage's items. */
static inline size_t tinge_stage_claim(tinge_cycle *cycle)
{
    return atomic_fetch_add_explicit(&cycle->cursor.next, 1, memory_order_relaxed);
}

/* A stage that is a handshake, whose argument is the cycle. */
tinge_outcome tinge_stage_handshake(tinge_cycle *cycle, tinge_step *step,
                                    tinge_handshake_fn *operation);

/* One that only waits until every thread has passed a safepoint. */
tinge_stage_fn tinge_stage_await_threads;

/* After these two, every context has caught up with the epoch (MUT-EPOCH). Parked ones come first:
 * one that resumes meanwhile is healed by its thread, which has done so by the time it answers. */
tinge_stage_fn tinge_stage_heal_parked;
#define TINGE_CATCH_UP_STAGES                                                                      \
    { .alone = tinge_stage_heal_parked },                                                          \
    {                                                                                              \
        .alone = tinge_stage_await_threads                                                         \
    }

#endif
