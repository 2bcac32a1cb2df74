/* full.c: rounds in which all threads add ballast until allocation fails, work on in the full heap,
 * drop every other piece and must be able to allocate again. No page is emptied by that, so a
 * moving collector has to compact with next to nothing free. */
#include "workloads.h"

#include <errno.h>

#define LARGEST_PIECE_WORDS 500

typedef struct piece {
    tinge_ref next;
    uint64_t words[]; /* consecutive numbers */
} piece;

static const tinge_type piece_type = TINGE_FLEX_TYPE(words, (piece, next), (uint64_t));

/* A list, whose model is its counts and the sum of its first words. */
typedef struct ballast {
    tinge_ref head;
    size_t count, bytes;
    uint64_t sum;
} ballast;

/* Relaxed: added to before a meeting, and read after it. */
static _Atomic size_t total_ballast_bytes;

static size_t piece_bytes(const piece *held)
{
    return 16 + sizeof(piece) + tinge_length(held) * sizeof(uint64_t);
}

static bool add_piece(actor *self, ballast *load)
{
    size_t length = rng_between(&self->random, 1, LARGEST_PIECE_WORDS);
    errno = 0;
    piece *fresh = tinge_alloc_array(self->t, &piece_type, length);
    run_count_operations(1); /* a refusal is progress too: each takes several cycles */
    if (!fresh) {
        EXPECT(errno == ENOMEM, "an allocation failed with errno %d", errno);
        return false;
    }

    uint64_t first = rng_next(&self->random);
    for (size_t i = 0; i < length; i++)
        fresh->words[i] = first + i;
    tinge_store(self->t, &fresh->next, tinge_load(self->t, &load->head));
    tinge_store(self->t, &load->head, fresh);

    load->count++;
    load->bytes += piece_bytes(fresh);
    load->sum += first;
    EXPECT(load->bytes <= this_run->plan.max_heap_bytes, "the heap holds more than its limit");
    return true;
}

static void check_ballast(actor *self, ballast *load)
{
    ballast found = { .count = 0 };
    piece *at = tinge_load(self->t, &load->head);
    FRAME(self, at);
    for (; at && found.count <= load->count; at = tinge_load(self->t, &at->next)) {
        for (size_t i = 1; i < tinge_length(at); i++)
            EXPECT(at->words[i] == at->words[0] + i, "word %zu of the ballast at %p has changed", i,
                   (void *)at);
        found.count++;
        found.bytes += piece_bytes(at);
        found.sum += at->words[0];
        tinge_poll(self->t);
    }
    EXPECT(found.count == load->count && found.bytes == load->bytes && found.sum == load->sum,
           "the ballast has %zu pieces of %zu bytes, instead of %zu of %zu, or other contents",
           found.count, found.bytes, load->count, load->bytes);
    run_count_checked(found.count);
}

/* Unlinks the piece after `slot`, and clears its own link: a stale word on a conservative stack
 * then keeps one piece, not a list. */
static void drop_piece(actor *self, ballast *load, tinge_ref *slot)
{
    piece *dropped = tinge_load(self->t, slot);
    tinge_store(self->t, slot, tinge_exchange(self->t, &dropped->next, NULL));
    load->count--;
    load->bytes -= piece_bytes(dropped);
    load->sum -= dropped->words[0];
}

static void drop_every_other_piece(actor *self, ballast *load)
{
    piece *at = tinge_load(self->t, &load->head);
    FRAME(self, at);
    for (; at && tinge_load(self->t, &at->next); at = tinge_load(self->t, &at->next)) {
        drop_piece(self, load, &at->next);
        tinge_poll(self->t);
    }
}

/* Pages that are partly filled, pinned or held in reserve explain some waste, but not half. */
static void check_the_heap_was_full(actor *self, const ballast *load)
{
    atomic_fetch_add_explicit(&total_ballast_bytes, load->bytes, memory_order_relaxed);
    crew_meet(self);
    if (self->index != 0)
        return;

    const plan *run = &this_run->plan;
    size_t staying_bytes =
        atomic_exchange_explicit(&total_ballast_bytes, 0, memory_order_relaxed) + run->live_bytes;
    EXPECT(staying_bytes >= run->max_heap_bytes / 2, "a heap of %zu KiB was full with %zu KiB live",
           run->max_heap_bytes / KIB, staying_bytes / KIB);
}

static void fill_and_recover(actor *self, graph *g, ballast *load)
{
    while (add_piece(self, load))
        continue;
    check_the_heap_was_full(self, load);

    /* Few steps, since each that allocates may wait for a whole cycle. */
    graph_run(self, g, 4);
    graph_audit(self, g);
    check_ballast(self, load);

    size_t before = load->count;
    drop_every_other_piece(self, load);
    size_t dropped = before - load->count;
    crew_meet(self);
    for (size_t i = 0; i < dropped / 4; i++)
        EXPECT(add_piece(self, load), "still out of memory after half of the ballast was dropped");

    check_ballast(self, load);
    while (load->count) {
        drop_piece(self, load, &load->head);
        tinge_poll(self->t);
    }
}

static void full_work(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());
    wanted.may_run_out = true;
    graph *g = graph_create(self, &wanted);
    ballast load = { .count = 0 };
    tinge_root_add(self->t, &load.head);
    crew_meet(self);

    do {
        fill_and_recover(self, g, &load);
        crew_meet(self);
        graph_run(self, g, 10 * BATCH_STEPS);
        if (self->index == 0) {
            tinge_trim(self->t);
            run_count_event();
        }
    } while (!crew_meet(self));

    tinge_root_remove(self->t, &load.head);
    graph_destroy(self, g);
}

void run_full(void)
{
    crew_run(full_work);
}
