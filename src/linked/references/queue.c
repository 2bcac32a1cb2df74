#include "linked/references/queue.h"

#include "base/clock.h"
#include "base/owner.h"
#include "linked/threads/safepoint.h"

TINGE_OF_HEAP tinge_event tinge_queues_changed_;

/* At its neutral address, since the kernel takes each view for a different word. */
static tinge_lock *lock_of(tinge_queue *queue)
{
    return tinge_addr_pointer(tinge_colored_strip((tinge_colored){ (uintptr_t)&queue->lock }));
}

void tinge_queue_append(tinge_accessor who, tinge_queue *queue, tinge_reference *reference)
{
    tinge_reference *last = tinge_accessor_load(who, &queue->last);

    tinge_accessor_store(who, last ? &last->next : &queue->first, reference);
    tinge_accessor_store(who, &queue->last, reference);
}

tinge_reference *tinge_queue_remove_first(tinge_accessor who, tinge_queue *queue)
{
    tinge_reference *first = tinge_accessor_load(who, &queue->first);
    if (!first)
        return NULL;

    tinge_reference *second = tinge_accessor_load(who, &first->next);
    tinge_accessor_store(who, &queue->first, second);
    tinge_accessor_store(who, second ? &first->next : &queue->last, NULL);
    return first;
}

bool tinge_queue_deliver(tinge_accessor who, tinge_reference *reference)
{
    tinge_queue *queue = tinge_accessor_load(who, &reference->queue);
    if (!queue)
        return false;

    /* Under the lock, so that whoever is told that it has been enqueued finds it there. Release
     * pairs with the acquire in tinge_reference_get(), which may then read a final referent. */
    tinge_lock_acquire(lock_of(queue));
    bool first_time = !atomic_exchange_explicit(&reference->enqueued, true, memory_order_release);
    if (first_time)
        tinge_queue_append(who, queue, reference);
    tinge_lock_release(lock_of(queue));
    return first_time;
}

tinge_reference *tinge_queue_take(tinge_context *context, tinge_queue *queue)
{
    /* A delivery that this misses signals its event afterwards. */
    if (!tinge_slot_read(&queue->first))
        return NULL;

    tinge_lock_acquire(lock_of(queue));
    tinge_reference *first = tinge_queue_remove_first((tinge_accessor){ context, NULL }, queue);
    tinge_lock_release(lock_of(queue));
    return first;
}

uint64_t tinge_deadline_after(int64_t timeout_ns)
{
    return timeout_ns < 0 ? TINGE_FOREVER : tinge_now_ns() + (uint64_t)timeout_ns;
}

bool tinge_wait_blocked(tinge_mutator *mutator, tinge_event *event, uint32_t seen,
                        uint64_t deadline_ns)
{
    uint64_t now_ns = tinge_now_ns();

    if (now_ns >= deadline_ns)
        return false;
    tinge_block(mutator);
    tinge_event_wait(event, seen,
                     deadline_ns == TINGE_FOREVER ? deadline_ns : deadline_ns - now_ns);
    tinge_unblock(mutator);
    return true;
}
