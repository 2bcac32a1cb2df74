/* reference.h: what references, ephemerons and queues are in the heap.
 *
 * REF-ONCE  A referent or key is stored at creation, and afterwards only healed or cleared. Of the
 *           threads that race to clear it, one is told that it did.
 *
 * Raw members are no slots. They mean something only while their object's generation is being
 * marked or processed (REF-STILL). */
#ifndef TINGE_LINKED_REFERENCES_REFERENCE_H
#define TINGE_LINKED_REFERENCES_REFERENCE_H

#include "linked/cycle/space.h"
#include "linked/references/process.h"

#define TINGE_REFERENCE_KINDS 4

struct tinge_reference {
    tinge_ref referent; /* weak; strong once a final reference has been enqueued */
    tinge_ref queue;
    tinge_ref payload;
    tinge_ref next;           /* on its queue, under that queue's lock */
    tinge_reference *link;    /* raw: on a worker's list, and then on the pending list */
    _Atomic uint32_t read_at; /* by the soft clock */
    uint8_t kind;
    _Atomic bool enqueued;
};

/* A reference of the kind TINGE_FINAL. */
typedef struct tinge_final {
    tinge_reference reference;
    tinge_ref newer, older;        /* in the registry, under its lock */
    tinge_finalizer_fn *finalizer; /* NULL if it has a queue */
    void *data;
} tinge_final;

struct tinge_ephemeron {
    tinge_ref key, value;
    /* Raw, while it waits for its key: see waiting.c. */
    tinge_addr awaited;
    tinge_ephemeron *other_key;
    tinge_ephemeron *same_key;
    _Atomic uint64_t lasting; /* 0 unless it lasts for finalizers: see readers.c */
};

struct tinge_queue {
    tinge_ref unused; /* the type flag that forbids cloning goes with a weak slot */
    tinge_ref first, last;
    tinge_lock lock; /* guards both; never held across a safepoint */
};

extern const tinge_type tinge_reference_type;
extern const tinge_type tinge_final_type;
extern const tinge_type tinge_queue_type;
extern const tinge_type tinge_ephemeron_type;
/* An ephemeron that was made with a NULL key, which has not died for all that it reads as NULL. */
extern const tinge_type tinge_keyless_ephemeron_type;

/* True if this call cleared it (REF-ONCE). It needs no barrier, since whoever read the slot has had
 * its target kept alive. Relaxed: it publishes nothing. */
static inline bool tinge_weak_clear(tinge_ref *slot)
{
    return __atomic_exchange_n(&slot->bits_, 0, __ATOMIC_RELAXED) != 0;
}

/* Whose barriers a strong slot goes through: a running thread's, on its locals, or else a worker's
 * after mark end, on neutral addresses. */
typedef struct tinge_accessor {
    tinge_context *context;
    const tinge_weak_worker *worker;
} tinge_accessor;

void *tinge_accessor_load(tinge_accessor who, const tinge_ref *slot);
void tinge_accessor_store(tinge_accessor who, tinge_ref *slot, void *object);

#endif
