#include "linked/fixed/satb.h"

#include "base/owner.h"
#include "base/sanitizer.h"
#include "linked/references/object_entry.h"
#include "testing/chaos.h"

#include <tingegc/access.h>
#include <urcu/wfcqueue.h>

#define SLOTS TINGE_MARK_STACK_SLOTS

/* A buffer is a mark stack's memory, filled from the end. A queued one holds `count` addresses of
 * objects. liburcu's enqueue and dequeue order its entries between the two threads. */
TINGE_OF_HEAP static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) struct __cds_wfcq_head head;
    tinge_lock take_lock; /* one taker at a time; queueing needs none */
    _Alignas(TINGE_CACHE_LINE_BYTES) struct cds_wfcq_tail tail;
} full_;
#define full TINGE_IN_HEAP(full_)

void tinge_satb_init(void)
{
    __cds_wfcq_init(&full.head, &full.tail);
}

/* To be checked, every store takes the slow path. */
void tinge_satb_refresh(tinge_mutator *mutator)
{
    tinge_mutator_context(mutator)->handle.satb_active_ =
        (tinge_config.verify ? TINGE_SATB_CHECKS_ : 0) | tinge_fixed_is_marking();
}

/* Keeps, at the buffer's end, the unmarked objects among its entries. */
static void sift(tinge_thread *t)
{
    size_t kept = SLOTS;

    for (size_t i = SLOTS; i > t->satb_index_; i--) {
        tinge_addr object;

        if (tinge_find_unmarked(tinge_colored_strip((tinge_colored){ t->satb_buffer_[i - 1] }).at,
                                &object))
            t->satb_buffer_[--kept] = object.at;
    }
    t->satb_index_ = kept;
}

static void enqueue(tinge_mark_stack *buffer, size_t count)
{
    buffer->count = count;
    cds_wfcq_node_init(&buffer->queued);
    tinge_chaos_point();
    tinge_sanitizer_release(buffer);
    cds_wfcq_enqueue(&full.head, &full.tail, &buffer->queued);
}

void tinge_satb_make_room(tinge_mutator *mutator)
{
    tinge_fixed_agent *agent = tinge_fixed_agent_of(mutator);
    tinge_thread *t = &tinge_mutator_context(mutator)->handle;

    if (agent->log) {
        sift(t);
        if (t->satb_index_ >= SLOTS / 4 * 3)
            return;
        enqueue(agent->log, SLOTS - t->satb_index_);
    }
    agent->log = tinge_magazine_take(&agent->feed.magazine);
    t->satb_buffer_ = agent->log->entries;
    t->satb_index_ = SLOTS;
}

static void feed_buffer(tinge_mark_feed *feed, tinge_mark_stack *buffer, size_t count)
{
    TINGE_ASSERT(!count || tinge_span_at(buffer->entries[SLOTS - 1]),
                 "SATB-LOOSE: entries are looked up before they are marked");
    for (size_t i = SLOTS - count; i < SLOTS; i++)
        tinge_mark_push(feed, tinge_entry_for((tinge_addr){ buffer->entries[i] }));
    tinge_magazine_put(&feed->magazine, buffer);
}

bool tinge_satb_take(tinge_mark_feed *feed)
{
    if (cds_wfcq_empty(&full.head, &full.tail))
        return false;

    tinge_lock_acquire(&full.take_lock);
    struct cds_wfcq_node *node = __cds_wfcq_dequeue_nonblocking(&full.head, &full.tail);
    tinge_lock_release(&full.take_lock);
    if (!node || node == CDS_WFCQ_WOULDBLOCK)
        return false;

    tinge_mark_stack *buffer = (tinge_mark_stack *)node;
    tinge_sanitizer_acquire(buffer);
    feed_buffer(feed, buffer, buffer->count);
    return true;
}

void tinge_satb_flush(tinge_mutator *mutator)
{
    tinge_fixed_agent *agent = tinge_fixed_agent_of(mutator);
    tinge_thread *t = &tinge_mutator_context(mutator)->handle;

    if (agent->log) {
        sift(t);
        feed_buffer(&agent->feed, agent->log, SLOTS - t->satb_index_);
        agent->log = NULL;
        t->satb_buffer_ = NULL;
        t->satb_index_ = 0;
    }
    tinge_satb_take(&agent->feed);
    tinge_mark_feed_flush(&agent->feed);
}
