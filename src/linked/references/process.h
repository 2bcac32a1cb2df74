/* process.h: references and ephemerons in a cycle, for any kind of heap.
 *
 * A space uses what is at the end of this file, and supplies a tinge_weak_space. The mark-end pause
 * sets the generation's phase to TINGE_PHASE_MARK_COMPLETED, which is how readers learn that an
 * unmarked referent is dead.
 *
 * REF-STILL    No object of the generation moves or is freed from its mark start until processing
 *              returns, so the lists are linked by raw addresses.
 * REF-STRONG   Marks for finalizers share the strong marks' bits. They are set only once every
 *              readable slot to an unmarked object has been cleared, and its readers have left.
 * REF-SETTLED  When processing returns, each weak slot of a marked object is cleared or healed, and
 *              no thread is still looking at what one held before. */
#ifndef TINGE_LINKED_REFERENCES_PROCESS_H
#define TINGE_LINKED_REFERENCES_PROCESS_H

#include "linked/cycle/cycle.h"
#include "linked/objects/object.h"
#include "linked/threads/mutator.h"

/* One worker, marking one generation. */
typedef struct tinge_weak_worker {
    tinge_generation_id generation;
    unsigned index; /* of its context */
    void *tracer;   /* the space's own */
} tinge_weak_worker;

/* A slot may hold any word in all of these, and be cleared at any moment. */
typedef struct tinge_weak_space {
    /* Any thread, from mark start on: the slot's target if it is in `generation` and the mark has
     * not reached it, or else 0. It changes nothing. */
    tinge_addr (*unmarked)(tinge_generation_id generation, const tinge_ref *slot);

    /* For workers */

    /* Treats the slot as marking treats a strong one. It only queues the target for scanning. */
    void (*trace)(const tinge_weak_worker *worker, const tinge_ref *slot);
    /* Heals a slot whose target is marked. NULL if slots never go stale. */
    void (*heal)(const tinge_weak_worker *worker, const tinge_ref *slot);
    /* The barriers after mark end, on neutral addresses. The first is NULL if a plain load will do.
     */
    void *(*load)(const tinge_weak_worker *worker, const tinge_ref *slot);
    void (*store)(const tinge_weak_worker *worker, tinge_ref *slot, void *object);

    /* For the steps after mark end */

    /* The worker of a context. Whatever it traces, only a finalizer can reach. */
    tinge_weak_worker (*worker)(tinge_generation_id generation, unsigned context);

    /* For one that is alone: publishes what every context holds. */
    void (*flush)(void);

    /* For a running thread; neither is a safepoint */

    /* What the slot holds, as an object or as a value. It is kept alive if a mark is running. */
    void *(*read)(tinge_context *context, const tinge_ref *slot);
    uintptr_t (*read_value)(tinge_context *context, const tinge_ref *slot);
    /* The slot's object at its current, neutral address. It neither marks nor heals. */
    uintptr_t (*look)(tinge_context *context, const tinge_ref *slot);
} tinge_weak_space;

/* Before the mark-start pause. With `all_strong`, this mark discovers nothing. */
void tinge_references_begin(tinge_cycle *cycle, bool all_strong);

/* For each object of a TINGE_TYPE_REFERENCE_ type that the mark reaches, exactly once. If it
 * returns true, the scan must skip the first tinge_shape_weak_bytes() of the object. */
bool tinge_references_discover(const tinge_weak_worker *worker, tinge_addr object);

/* For each object with TINGE_HEADER_EPHEMERON_KEY that the mark reaches, even one without slots,
 * after its mark is set. It does a bounded amount of work, and returns true if it must be called
 * again before the mark ends. */
bool tinge_references_key_marked(const tinge_weak_worker *worker, tinge_addr key);

/* After the mark-end pause, and before anything is freed (REF-SETTLED). */
extern const tinge_stage tinge_reference_stages[];

#endif
