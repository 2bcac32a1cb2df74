/* references.c: the calls of tingegc/references.h, but for ephemerons. */
#include "linked/api/argument.h"
#include "linked/control/throttle.h"
#include "linked/references/exiting.h"
#include "linked/references/finalizers.h"
#include "linked/references/finals.h"
#include "linked/references/queue.h"
#include "linked/references/readers.h"
#include "linked/references/soft.h"
#include "linked/threads/safepoint.h"

#include <errno.h>
#include <tingegc/alloc.h>

static tinge_context *reference_caller(tinge_thread *t, const tinge_reference *reference,
                                       const char *call)
{
    tinge_context *context = tinge_caller(t, call);

    tinge_object_argument(reference, call);
    const tinge_type *type = tinge_type_of(reference);
    TINGE_CHECK(type == &tinge_reference_type || type == &tinge_final_type,
                "%s: the object is a %s, not a reference", call, type->name);
    return context;
}

static void check_queue(const tinge_queue *queue, const char *call)
{
    tinge_object_argument(queue, call);
    TINGE_CHECK(tinge_type_of(queue) == &tinge_queue_type, "%s: the object is a %s, not a queue",
                call, tinge_type_of(queue)->name);
}

/* Relaxed: it only tells a later cycle to promote the object, which cannot be moving. */
static void note_referent(const void *referent)
{
    tinge_addr object = { (uintptr_t)referent };

    if (tinge_is_pointer(object.at) && (tinge_shape_of(object).header & TINGE_HEADER_UNMOVING))
        __atomic_fetch_or(tinge_header_of(object), TINGE_HEADER_REFERENT, __ATOMIC_RELAXED);
}

/* A finalizer on other memory would never run. */
static void check_finalizable(const void *object, const char *call)
{
    if (object && !tinge_tags_of((uintptr_t)object) && !((uintptr_t)object & TINGE_LOW_TAG_BITS))
        tinge_object_argument(object, call);
}

static tinge_reference *create(tinge_context *context, tinge_reference_kind kind, void *referent,
                               tinge_queue *queue, void *payload)
{
    tinge_thread *t = &context->handle;

    TINGE_FRAME(t, referent, queue, payload);
    if (kind == TINGE_FINAL && !tinge_finals_prepare()) {
        errno = ENOMEM;
        return NULL;
    }
    if (kind == TINGE_FINAL && !queue && tinge_exiting_wants_watch(true) &&
        !tinge_latch_is_disabled(context)) {
        tinge_block(context->carrier);
        tinge_exiting_watch_thread();
        tinge_unblock(context->carrier);
    }
    tinge_throttle_reference(context->carrier, kind == TINGE_FINAL);

    tinge_reference *reference =
        tinge_alloc(t, kind == TINGE_FINAL ? &tinge_final_type : &tinge_reference_type);
    if (!reference)
        return NULL;

    reference->kind = (uint8_t)kind;
    tinge_store_object(context, &reference->referent, referent);
    tinge_store_object(context, &reference->queue, queue);
    tinge_store_object(context, &reference->payload, payload);
    note_referent(referent);
    if (kind == TINGE_SOFT)
        tinge_soft_touch(reference);
    if (kind == TINGE_FINAL && tinge_is_pointer((uintptr_t)referent))
        tinge_finals_add(context, (tinge_final *)reference);
    return reference;
}

tinge_reference *tinge_reference_create(tinge_thread *t, tinge_reference_kind kind, void *referent,
                                        tinge_queue *queue, void *payload)
{
    tinge_context *context = tinge_caller(t, __func__);

    TINGE_CHECK((unsigned)kind < TINGE_REFERENCE_KINDS, "%s: %d is not a kind of reference",
                __func__, (int)kind);
    TINGE_CHECK(queue || kind != TINGE_FINAL, "%s: a final reference needs a queue", __func__);
    referent = tinge_word_argument(referent, __func__);
    payload = tinge_word_argument(payload, __func__);
    if (kind == TINGE_FINAL)
        check_finalizable(referent, __func__);
    if (queue)
        check_queue(queue, __func__);
    return create(context, kind, referent, queue, payload);
}

void *tinge_reference_get(tinge_thread *t, tinge_reference *reference)
{
    tinge_context *context = reference_caller(t, reference, __func__);

    /* Acquire pairs with the release of whoever enqueued it, after marking the referent. */
    if (reference->kind == TINGE_PHANTOM ||
        (reference->kind == TINGE_FINAL &&
         !atomic_load_explicit(&reference->enqueued, memory_order_acquire)))
        return NULL;
    if (reference->kind == TINGE_SOFT)
        tinge_soft_touch(reference);
    return tinge_weak_get(context, &reference->referent);
}

bool tinge_reference_refers_to(tinge_thread *t, tinge_reference *reference, const void *object)
{
    tinge_context *context = reference_caller(t, reference, __func__);

    object = tinge_word_argument(object, __func__);
    return reference->kind >= TINGE_FINAL
               ? tinge_weak_refers_to(context, &reference->referent, object)
               : tinge_weak_gives(context, &reference->referent, object);
}

void *tinge_reference_payload(tinge_thread *t, tinge_reference *reference)
{
    tinge_context *context = reference_caller(t, reference, __func__);

    return tinge_load_object(context, &reference->payload);
}

static void clear(tinge_context *context, tinge_reference *reference)
{
    tinge_weak_clear(&reference->referent);
    if (reference->kind == TINGE_FINAL)
        tinge_finals_remove((tinge_accessor){ context, NULL }, (tinge_final *)reference);
}

void tinge_reference_clear(tinge_thread *t, tinge_reference *reference)
{
    clear(reference_caller(t, reference, __func__), reference);
}

bool tinge_reference_enqueue(tinge_thread *t, tinge_reference *reference)
{
    tinge_context *context = reference_caller(t, reference, __func__);

    clear(context, reference);
    if (!tinge_queue_deliver((tinge_accessor){ context, NULL }, reference))
        return false;
    tinge_event_signal(&tinge_queues_changed);
    return true;
}

tinge_queue *tinge_queue_create(tinge_thread *t)
{
    tinge_caller(t, __func__);
    return tinge_alloc(t, &tinge_queue_type);
}

tinge_reference *tinge_queue_poll(tinge_thread *t, tinge_queue *queue)
{
    tinge_context *context = tinge_caller(t, __func__);

    check_queue(queue, __func__);
    return tinge_queue_take(context, queue);
}

tinge_reference *tinge_queue_wait(tinge_thread *t, tinge_queue *queue, int64_t timeout_ns)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);
    uint64_t deadline_ns = tinge_deadline_after(timeout_ns);

    check_queue(queue, __func__);
    TINGE_FRAME(t, queue);
    tinge_poll(t);
    for (;;) {
        uint32_t seen = tinge_event_read(&tinge_queues_changed);
        tinge_reference *reference = tinge_queue_take(tinge_context_of(t), queue);

        if (reference || !tinge_wait_blocked(mutator, &tinge_queues_changed, seen, deadline_ns))
            return reference;
    }
}

tinge_reference *tinge_finalizer_add(tinge_thread *t, void *object, tinge_finalizer_fn *finalizer,
                                     void *data)
{
    tinge_context *context = tinge_caller(t, __func__);

    TINGE_CHECK(finalizer, "%s: the finalizer is NULL", __func__);
    object = tinge_word_argument(object, __func__);
    check_finalizable(object, __func__);
    if (!tinge_finalizers_prepare()) {
        errno = ENOMEM;
        return NULL;
    }

    /* No cycle can find the object dead before the next safepoint. */
    tinge_final *final = (tinge_final *)create(context, TINGE_FINAL, object, NULL, NULL);
    if (final) {
        final->finalizer = finalizer;
        final->data = data;
    }
    return (tinge_reference *) final;
}

size_t tinge_finalizers_run(tinge_thread *t, int64_t timeout_ns)
{
    tinge_waiting_caller(t, __func__);
    tinge_poll(t);
    return tinge_finalizers_run_due(tinge_context_of(t), tinge_deadline_after(timeout_ns));
}

void tinge_finalizers_wait(tinge_thread *t)
{
    tinge_waiting_caller(t, __func__);
    tinge_poll(t);
    tinge_finalizers_await_due(tinge_context_of(t));
}
