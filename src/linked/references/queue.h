/* queue.h: reference queues, first in and first out, linked through the references' own slots. */
#ifndef TINGE_LINKED_REFERENCES_QUEUE_H
#define TINGE_LINKED_REFERENCES_QUEUE_H

#include "base/owner.h"
#include "linked/references/reference.h"

/* For a queue whose lock the caller holds. */
void tinge_queue_append(tinge_accessor who, tinge_queue *queue, tinge_reference *reference);
tinge_reference *tinge_queue_remove_first(tinge_accessor who, tinge_queue *queue);

/* Puts the reference on its queue. False if it has none, or has been enqueued before. */
bool tinge_queue_deliver(tinge_accessor who, tinge_reference *reference);

/* The first reference, or NULL. */
tinge_reference *tinge_queue_take(tinge_context *context, tinge_queue *queue);

/* Signalled by the caller after one or more deliveries. It serves every queue, since a queue may
 * move while a thread sleeps. */
extern tinge_event tinge_queues_changed_;
#define tinge_queues_changed TINGE_IN_HEAP(tinge_queues_changed_)

/* The moment at which a wait of the interface ends; TINGE_FOREVER if `timeout_ns` is negative. */
uint64_t tinge_deadline_after(int64_t timeout_ns);

/* For a running thread: tinge_event_wait(), blocked. False at once if the deadline has passed. */
bool tinge_wait_blocked(tinge_mutator *mutator, tinge_event *event, uint32_t seen,
                        uint64_t deadline_ns);

#endif
