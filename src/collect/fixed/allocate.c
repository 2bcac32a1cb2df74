/* allocate.c: a thread takes blocks of one size class by the batch, zeroes them and links them into
 * the list that the inline fast path pops. A list costs the same however scattered its blocks. */
#include "collect/fixed/allocate.h"

#include "collect/driver.h"
#include "collect/fixed/objects.h"
#include "collect/supply.h"
#include "collect/sweep.h"
#include "heap/page_alloc.h"
#include "os/chaos.h"
#include "telemetry/counters.h"
#include "threads/safepoint.h"

#include <string.h>
#include <tingegc/alloc.h>

_Static_assert(TINGE_LISTED_LIMIT_ == TINGE_MAX_SMALL_BLOCK_BYTES && TINGE_BLOCK_ALIGNMENT == 16,
               "the inline fast path indexes the table of size classes");

/* A class's batch doubles while it is in demand, so that many threads which each use many classes
 * a little do not tie up a small heap. */
#define LEAST_BATCH_BYTES 256U
#define MOST_BATCH_BYTES (16U << 10)

/* Zeroing more than this would hold up a pause. */
#define ZEROED_RUNNING_BYTES (128 * TINGE_KIB)

/* Guarded by the registry's lock. */
static unsigned arena_users[TINGE_ARENAS];

/* While a thread waits for memory, the others queue behind it at the gate. Relaxed: one that sees
 * it late takes one more batch, and the cycles that are waited for are ordered by their pauses. */
static _Atomic unsigned starving_threads;

typedef struct block_need {
    tinge_need need;
    tinge_fixed_agent *agent;
    unsigned size_class;
    size_t count;
    size_t block_bytes;
    bool zeroed;
    bool starving;
} block_need;

void tinge_free_lists_open(tinge_fixed_agent *agent, tinge_thread *t)
{
    uint8_t quietest = 0;

    for (uint8_t arena = 1; arena < tinge_arena_count(); arena++)
        if (arena_users[arena] < arena_users[quietest])
            quietest = arena;
    arena_users[quietest]++;
    agent->arena = quietest;
    t->free_lists_ = agent->free_lists;
    t->size_classes_ = tinge_size_classes;
}

/* Only a thread that fork left behind still has blocks taken. The lists are left to the sweep. */
void tinge_free_lists_close(tinge_fixed_agent *agent)
{
    tinge_arena_give(agent->taken, agent->taken_count);
    arena_users[agent->arena]--;
}

void tinge_free_lists_abandon(tinge_fixed_agent *agent)
{
    for (unsigned size_class = 0; size_class < TINGE_SIZE_CLASSES; size_class++) {
        agent->free_lists[size_class] = NULL;
        agent->batch_bytes[size_class] /= 8;
    }
}

void tinge_free_lists_after_fork(void)
{
    atomic_store_explicit(&starving_threads, 0, memory_order_relaxed);
}

static bool take_from(block_need *self, unsigned arena)
{
    tinge_block_source source = { .arena = (uint8_t)arena };
    tinge_spare_block *taken = self->agent->taken;
    size_t count = 0;

    if (self->size_class == TINGE_LARGE_CLASS) {
        tinge_span *span =
            tinge_arena_take_large(source, self->block_bytes, TINGE_BLOCK_ALIGNMENT, &self->zeroed);
        if (span)
            taken[count++] = (tinge_spare_block){ (void *)span->start, span->states };
    } else {
        count = tinge_arena_take(source, self->size_class, taken + self->count, self->count);
        if (count < self->count)
            memmove(taken, taken + self->count - count, count * sizeof *taken);
    }
    self->agent->taken_count = count;
    return count != 0;
}

/* With no granule left, the only room may be in the spans of another arena. */
static bool take_from_any(block_need *self)
{
    unsigned arenas = self->size_class == TINGE_LARGE_CLASS ? 1 : tinge_arena_count();

    for (unsigned i = 0; i < arenas; i++)
        if (take_from(self, (self->agent->arena + i) % tinge_arena_count()))
            return true;
    return false;
}

/* Nothing is ever copied, so there is no reserve to leave. */
static bool take_or_sweep(tinge_need *need, size_t leave_bytes)
{
    block_need *self = (block_need *)need;

    (void)leave_bytes;
    do {
        if (take_from_any(self))
            return true;
        if (!self->starving)
            atomic_fetch_add_explicit(&starving_threads, 1, memory_order_relaxed);
        self->starving = true;
    } while (tinge_sweep_step());
    return false;
}

/* A running thread must not be the one to commit memory, which takes milliseconds. */
static bool take_without_waiting(block_need *self)
{
    tinge_block_source source = { .arena = self->agent->arena };

    if (self->size_class == TINGE_LARGE_CLASS ||
        atomic_load_explicit(&starving_threads, memory_order_relaxed))
        return false;
    if (tinge_pages_committed_bytes() <= tinge_pages_used_bytes())
        self->count = tinge_min(self->count, tinge_arena_room(source, self->size_class));
    return self->count && take_from(self, source.arena);
}

/* Leaves at least one block in the agent's `taken`, or fails. A safepoint. */
static bool take(tinge_mutator *mutator, block_need *self)
{
    size_t count = self->count;

    tinge_driver_allocating(mutator, count * self->block_bytes);
    bool taken = take_without_waiting(self);
    if (!taken) {
        self->count = count;
        taken = tinge_supply(mutator, &self->need);
    }
    if (self->starving)
        atomic_fetch_sub_explicit(&starving_threads, 1, memory_order_relaxed);
    /* Adding a negative number takes back what was counted and not had. */
    if (self->agent->taken_count < count)
        tinge_count(&tinge_counts.total.allocated_bytes,
                    (self->agent->taken_count - count) * self->block_bytes);
    return taken;
}

/* Relaxed: the store that publishes the object carries its state with it. */
static void put_in_use(tinge_spare_block block)
{
    __atomic_store_n(&block.state->both, tinge_fixed.fresh.both, __ATOMIC_RELAXED);
}

/* The blocks were taken highest address first, so the list runs upwards, and each stretch of
 * neighbours is zeroed at once. */
static uintptr_t *link_taken(tinge_fixed_agent *agent, size_t block_bytes)
{
    const tinge_spare_block *block = agent->taken;
    const tinge_spare_block *end = block + agent->taken_count;
    uintptr_t *list = NULL;

    while (block != end) {
        const tinge_spare_block *last = block;

        while (last + 1 != end && (char *)last[1].start + block_bytes == last->start)
            last++;
        memset(last->start, 0, (size_t)(last + 1 - block) * block_bytes);
        for (; block <= last; block++) {
            *(uintptr_t *)block->start = (uintptr_t)list;
            list = block->start;
            put_in_use(*block);
        }
    }
    agent->taken_count = 0;
    return list;
}

static uintptr_t *refill(tinge_mutator *mutator, unsigned size_class)
{
    tinge_fixed_agent *agent = tinge_fixed_agent_of(mutator);
    size_t block_bytes = tinge_size_class_bytes(size_class);
    size_t batch_bytes = tinge_max(agent->batch_bytes[size_class], LEAST_BATCH_BYTES);
    block_need need = {
        .need.take = take_or_sweep,
        .agent = agent,
        .size_class = size_class,
        .count = tinge_min(tinge_max(batch_bytes / block_bytes, 1), TINGE_MOST_BATCH_BLOCKS),
        .block_bytes = block_bytes,
    };

    agent->batch_bytes[size_class] = (uint32_t)tinge_min(2 * batch_bytes, MOST_BATCH_BYTES);
    if (!take(mutator, &need))
        return NULL;
    tinge_chaos_point();
    return link_taken(agent, block_bytes);
}

static uintptr_t *take_small(tinge_mutator *mutator, unsigned size_class)
{
    uintptr_t **list = &tinge_fixed_agent_of(mutator)->free_lists[size_class];
    uintptr_t *block = *list ? *list : refill(mutator, size_class);

    if (block) {
        *list = (uintptr_t *)block[0];
        block[0] = 0;
    }
    return block;
}

/* The block is zeroed before it is in use, while the thread holds up nobody. */
static uintptr_t *take_large(tinge_context *context, size_t bytes)
{
    tinge_mutator *mutator = context->carrier;
    tinge_fixed_agent *agent = tinge_fixed_agent_of(mutator);
    block_need need = {
        .need.take = take_or_sweep,
        .agent = agent,
        .size_class = TINGE_LARGE_CLASS,
        .count = 1,
        .block_bytes = tinge_round_up(bytes, TINGE_BLOCK_ALIGNMENT),
    };

    if (!take(mutator, &need))
        return NULL;
    if (!need.zeroed) {
        bool blocks = bytes > ZEROED_RUNNING_BYTES && !tinge_latch_is_disabled(context);

        if (blocks)
            tinge_block(mutator);
        memset(agent->taken[0].start, 0, need.block_bytes);
        if (blocks)
            tinge_unblock(mutator);
    }
    put_in_use(agent->taken[0]);
    agent->taken_count = 0;
    return agent->taken[0].start;
}

void *tinge_fixed_allocate(tinge_context *context, tinge_shape shape)
{
    size_t prefix_bytes = tinge_fixed_prefix_bytes(shape);
    size_t bytes = prefix_bytes + shape.payload_bytes;
    uintptr_t *block = bytes <= TINGE_MAX_SMALL_BLOCK_BYTES
                           ? take_small(context->carrier, tinge_size_class_of(bytes))
                           : take_large(context, bytes);

    if (!block)
        return NULL;

    tinge_addr object = { (uintptr_t)block + prefix_bytes };
    tinge_object_write_prefix(object, shape);
    return tinge_addr_pointer(object);
}
