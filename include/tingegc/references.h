/* references.h: references that do not keep an object alive, finalizers and ephemerons.
 *
 * References, queues and ephemerons are objects in the heap: keep them in frames and slots like
 * any other. Creating one is an allocation, so it is a safepoint and may fail with ENOMEM. Any
 * thread may use them at any moment of a cycle. A referent that is no object never
 * dies. A reference and a referent in different generations are judged once both are old, which
 * tinge_collect() sees to. */
#ifndef TINGEGC_REFERENCES_H
#define TINGEGC_REFERENCES_H

#include <tingegc/base.h>

/* From strongest to weakest. When a cycle finds that only references of one kind or weaker reach
 * an object, it acts on those of that kind, and puts each on its queue if it is itself alive. */
typedef enum tinge_reference_kind {
    TINGE_SOFT = 0,  /* cleared when unread for long, and always before memory runs out */
    TINGE_WEAK = 1,  /* cleared */
    TINGE_FINAL = 2, /* not cleared: the referent lives on, and is read from the queued reference */
    TINGE_PHANTOM = 3 /* cleared once not even a finalizer can reach the referent; never readable */
} tinge_reference_kind;

typedef struct tinge_reference tinge_reference;
typedef struct tinge_queue tinge_queue;
typedef struct tinge_ephemeron tinge_ephemeron;

/* `queue` may be NULL, except for a final reference. `payload` is any object, NULL or immediate,
 * held strongly for whoever takes the reference from the queue. */
TINGE_API tinge_reference *tinge_reference_create(tinge_thread *t, tinge_reference_kind kind,
                                                  void *referent, tinge_queue *queue,
                                                  void *payload);

/* The referent, or NULL if it was cleared or is dead. A phantom reference always reads as NULL,
 * and a final one until it has been enqueued. */
TINGE_API void *tinge_reference_get(tinge_thread *t, tinge_reference *reference);

/* Whether the referent is `object` (NULL: whether it is cleared), without keeping it alive. */
TINGE_API bool tinge_reference_refers_to(tinge_thread *t, tinge_reference *reference,
                                         const void *object);

TINGE_API void *tinge_reference_payload(tinge_thread *t, tinge_reference *reference);

/* Drops the referent. The collector will not enqueue the reference unless it has already found the
 * referent dead. */
TINGE_API void tinge_reference_clear(tinge_thread *t, tinge_reference *reference);

/* Clears the reference and puts it on its queue. Returns false if it has no queue or was enqueued
 * before: a reference is enqueued at most once. */
TINGE_API bool tinge_reference_enqueue(tinge_thread *t, tinge_reference *reference);

TINGE_API tinge_queue *tinge_queue_create(tinge_thread *t);

/* Takes a reference from the queue, in no set order, or returns NULL if it is empty. */
TINGE_API tinge_reference *tinge_queue_poll(tinge_thread *t, tinge_queue *queue);

/* The same, but waits up to `timeout_ns` for one, or without limit if that is negative. A
 * safepoint. */
TINGE_API tinge_reference *tinge_queue_wait(tinge_thread *t, tinge_queue *queue,
                                            int64_t timeout_ns);

/* Runs with the handle of the thread that runs it, and may do anything that thread may, including
 * storing `object` somewhere reachable, but it must return: no longjmp or exception may leave it.
 * `object` needs a frame to last past a safepoint. */
typedef void tinge_finalizer_fn(tinge_thread *t, void *object, void *data);

/* Has `finalizer` called once, after `object` is found unreachable, and never from inside an
 * allocation or at exit. Objects that die together, cycles included, are finalized in no set order.
 * `data` is not traced. Returns a final reference, which need not be kept, and which
 * tinge_reference_clear() cancels unless the finalizer has begun. ENOMEM may also mean that the
 * default finalizer thread could not be started. */
TINGE_API tinge_reference *tinge_finalizer_add(tinge_thread *t, void *object,
                                               tinge_finalizer_fn *finalizer, void *data);

/* Runs the finalizers that are due on the calling thread, and returns how many. If none is due it
 * first waits up to `timeout_ns`, or without limit if that is negative. A safepoint. */
TINGE_API size_t tinge_finalizers_run(tinge_thread *t, int64_t timeout_ns);

/* Returns once every finalizer that was due at the call has finished, on whichever thread. Without
 * the default thread, the caller runs those that no other has begun. From inside a finalizer it
 * does that too, and waits for none that is running. A safepoint. */
TINGE_API void tinge_finalizers_wait(tinge_thread *t);

/* An ephemeron keeps `value` alive only while something else keeps `key` alive. When the key dies,
 * or only a finalizer can reach it, both read as NULL. */
TINGE_API tinge_ephemeron *tinge_ephemeron_create(tinge_thread *t, void *key, void *value);
TINGE_API void *tinge_ephemeron_key(tinge_thread *t, tinge_ephemeron *ephemeron);
TINGE_API void *tinge_ephemeron_value(tinge_thread *t, tinge_ephemeron *ephemeron);

/* Whether tinge_ephemeron_key() would give `key` (NULL: whether the key is dead), without keeping
 * anything alive. A weak table probes and sweeps with this. */
TINGE_API bool tinge_ephemeron_has_key(tinge_thread *t, tinge_ephemeron *ephemeron,
                                       const void *key);

/* An ephemeron that lasts while a finalizer can reach its key, so that the finalizer still finds
 * the key's entries in weak tables. While a cycle finds out whether one can, its key and value read
 * as NULL, though tinge_ephemeron_has_key() does not yet call it dead. */
TINGE_API tinge_ephemeron *tinge_ephemeron_create_lasting(tinge_thread *t, void *key, void *value);

/* Replaces the value. Returns false, and changes nothing, if the key is dead. */
TINGE_API bool tinge_ephemeron_set_value(tinge_thread *t, tinge_ephemeron *ephemeron, void *value);

/* The same two for the values of an encoding, tags and all. A dead key's value reads as 0. */
TINGE_API tinge_value tinge_ephemeron_load_value(tinge_thread *t, tinge_ephemeron *ephemeron);
TINGE_API bool tinge_ephemeron_store_value(tinge_thread *t, tinge_ephemeron *ephemeron,
                                           tinge_value value);

#endif
