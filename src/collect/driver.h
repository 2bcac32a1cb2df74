/* driver.h: the thread that runs the linked modes' cycles, as the director and the program ask.
 *
 * DRV-ONE  One thread runs every cycle. A young cycle during old marking is a call from inside that
 *          mark, whose workers have returned. So no two phases ever run at once, and no pause finds
 *          a worker busy.
 * DRV-STAND-IN  While the system refuses that thread, the program's threads take its turns, one at
 *          a time and blocked. */
#ifndef TINGE_COLLECT_DRIVER_H
#define TINGE_COLLECT_DRIVER_H

#include "collect/director.h"
#include "os/memory.h"
#include "threads/mutator.h"

/* The thread itself starts when it is first needed. */
void tinge_driver_init(bool generational);

/* For the program's threads */

/* A running thread has the director look at the heap once for this much allocation, unless another
 * is doing so. A safepoint, unless its latch is disabled. */
#define TINGE_CONSULT_BYTES (256 * TINGE_KIB)
void tinge_driver_consult(tinge_mutator *mutator);

/* Raises the goal, which a full cycle has failed to meet. */
void tinge_driver_concede(void);

/* Takes the limits and the factor from the settings again. */
void tinge_driver_limits_changed(void);

/* Holds the program below a limit that is about to be set, until this is called with 0. */
void tinge_driver_close_in(size_t bytes);

/* Has the director look at the heap now. */
void tinge_driver_reconsider(void);

/* The space has a chore now. It takes no lock, so a barrier may call it. */
void tinge_driver_nudge(void);

/* Names the cycles that begin after some moment. */
typedef struct {
    uint64_t serial;
} tinge_ticket;

tinge_ticket tinge_driver_ticket(void);
bool tinge_driver_has_finished(tinge_cycle_kind kind, tinge_ticket ticket);

/* Has a cycle of at least `kind` begin after this call. */
tinge_ticket tinge_driver_demand(tinge_cycle_kind kind, const char *cause);

/* Whether a young or old cycle that was demanded has yet to begin; and the ticket that it will
 * meet.
 */
bool tinge_driver_has_unmet_demand(tinge_ticket *ticket);

/* Waits for such a cycle. The caller must not be a running mutator. */
void tinge_driver_await(tinge_cycle_kind kind, tinge_ticket ticket);

/* Signalled when memory is freed, and when a cycle begins or ends. */
extern tinge_event tinge_driver_progress;

/* Waits for a signal after `seen`. The caller must not be a running mutator (DRV-STAND-IN). */
void tinge_driver_await_progress(uint32_t seen, uint64_t most_ns);

/* A stalled thread wishes for a cycle. Unlike a demand, a wish is met by any cycle of that kind
 * that ends, and is not made if there has been progress since `seen` was read. */
void tinge_driver_wish(tinge_cycle_kind kind, uint32_t seen);

/* Waits until no cycle is running, and starts none until the resumption. Meanwhile the caller,
 * which must not be a running mutator, stands in for the driver. */
void tinge_driver_suspend(void);
void tinge_driver_resume(void);

/* While suspended: gives back all the memory that is not in use. */
void tinge_driver_trim(void);

/* While suspended, around fork. */
void tinge_driver_before_fork(void);
void tinge_driver_after_fork(bool in_child);

/* For tests: with false, only demands and stalls start cycles. */
void tinge_driver_set_automatic(bool automatic);

/* For the space, from inside a cycle */

/* Bracket each generation's cycle. The space fills in all of the report but the work and the
 * waiting bytes. */
void tinge_driver_began(tinge_generation_id generation);
void tinge_driver_ended(tinge_generation_id generation, tinge_cycle_report *report);

/* How many workers the next task of the generation's cycle should have. */
unsigned tinge_driver_workers(tinge_generation_id generation);

/* Whether the running old cycle is to compact nearly everything. An idle cycle is not once the
 * program is back at work, which would get no young cycle until all the copying was done. */
bool tinge_driver_wants_full_compaction(void);

typedef struct tinge_selection_advice {
    size_t heap_bytes; /* the size that the heap is being kept to */
    bool holds_young;  /* survivors should not be promoted yet */
} tinge_selection_advice;

tinge_selection_advice tinge_driver_advise_selection(void);

/* Whether old marking should make way for a young cycle. Any worker may ask. */
bool tinge_driver_young_is_due(void);

/* Runs that cycle. */
void tinge_driver_run_young(void);

#endif
