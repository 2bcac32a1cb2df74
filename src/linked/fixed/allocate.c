/* allocate.c: a thread takes blocks of one size class by the batch, zeroes them and links them into
 * the list that the inline fast path pops. A list costs the same however scattered its blocks. */
#include "linked/fixed/allocate.h"

#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/eights.h"
#include "linked/fixed/objects.h"
#include "linked/fixed/take.h"
#include "linked/threads/safepoint.h"
#include "testing/chaos.h"

#include <string.h>
#include <tingegc/alloc.h>

_Static_assert(TINGE_LISTED_LIMIT_ == TINGE_MAX_SMALL_BLOCK_BYTES && TINGE_NARROW_ALIGNMENT == 8,
               "the inline fast path indexes the table of size classes");

/* A class's batch doubles while it is in demand, so that many threads which each use many classes
 * a little do not tie up a small heap. */
#define LEAST_BATCH_BYTES 256U
#define MOST_BATCH_BYTES (16U << 10)

/* Zeroing more than this would hold up a pause. */
#define ZEROED_RUNNING_BYTES (128 * TINGE_KIB)

/* Under torture, objects have kernel pages of their own while they take less than this. */
#define MOST_APART_BYTES (256 * TINGE_MIB)

/* Guarded by the registry's lock. */
TINGE_OF_HEAP static unsigned arena_users_[TINGE_ARENAS];
#define arena_users TINGE_IN_HEAP(arena_users_)

void tinge_free_lists_open(tinge_fixed_agent *agent, tinge_thread *t)
{
    unsigned quietest = 0;

    for (unsigned arena = 1; arena < tinge_arenas_per_node(); arena++)
        if (arena_users[arena] < arena_users[quietest])
            quietest = arena;
    arena_users[quietest]++;
    agent->arena = (uint8_t)quietest;
    t->free_lists_ = agent->free_lists;
    t->size_classes_ = tinge_span_classes;
}

/* Only a thread that fork left behind still has blocks taken. The lists are left to the sweep. */
void tinge_free_lists_close(tinge_fixed_agent *agent)
{
    tinge_arena_give_batch(&agent->taken);
    arena_users[agent->arena]--;
}

void tinge_free_lists_abandon(tinge_fixed_agent *agent)
{
    for (unsigned size_class = 0; size_class < TINGE_SPAN_CLASSES; size_class++) {
        agent->free_lists[size_class] = NULL;
        agent->batch_bytes[size_class] /= 8;
    }
}

/* Relaxed: the store that publishes an object carries its state with it. */
static void put_in_use(tinge_spare_set set)
{
    uint8_t fresh = tinge_blocks.fresh.both;
    size_t first = set.word * 64;

    tinge_ages_note_span(set.span);
    for (uint64_t bits = set.bits; bits; bits >>= 8, first += 8) {
        if ((bits & 0xff) == 0xff) {
            __atomic_store_n(tinge_eight_at(set.span, first), fresh * TINGE_ALL_EIGHT,
                             __ATOMIC_RELAXED);
            continue;
        }
        for (unsigned some = bits & 0xff; some; some &= some - 1)
            tinge_block_write((tinge_block_id){ set.span, first + (size_t)__builtin_ctz(some) },
                              fresh);
    }
}

/* Adds the blocks to a list whose last link is `tail`, and returns its new last link. Each stretch
 * of neighbours is zeroed at once. */
static uintptr_t *link_set(tinge_spare_set set, uintptr_t *tail)
{
    size_t block_bytes = set.span->block_bytes;
    uintptr_t start = set.span->start + set.word * 64 * block_bytes;

    for (uint64_t bits = set.bits; bits;) {
        uint64_t carried = bits + (bits & -bits);
        uintptr_t at = start + (size_t)__builtin_ctzll(bits) * block_bytes;
        uintptr_t end = start + (carried ? (size_t)__builtin_ctzll(carried) : 64) * block_bytes;

        memset((void *)at, 0, end - at);
#pragma GCC unroll 4
        for (; at < end; at += block_bytes) {
            *tail = at;
            tail = (uintptr_t *)at;
        }
        bits &= carried;
    }
    return tail;
}

static uintptr_t *link_taken(tinge_spare_batch *taken)
{
    uintptr_t list = 0;
    uintptr_t *tail = &list;

    for (size_t i = 0; i < taken->set_count; i++) {
        tail = link_set(taken->sets[i], tail);
        put_in_use(taken->sets[i]);
    }
    taken->set_count = taken->block_count = 0;
    return (uintptr_t *)list;
}

static uintptr_t *refill(tinge_mutator *mutator, unsigned size_class)
{
    tinge_fixed_agent *agent = tinge_fixed_agent_of(mutator);
    size_t block_bytes = tinge_span_class_bytes(size_class);
    size_t batch_bytes =
        tinge_config.torture ? 0 : tinge_max(agent->batch_bytes[size_class], LEAST_BATCH_BYTES);
    size_t count = tinge_max(batch_bytes / block_bytes, 1);
    bool zeroed;

    agent->batch_bytes[size_class] = (uint32_t)tinge_min(2 * batch_bytes, MOST_BATCH_BYTES);
    if (!tinge_take_blocks(mutator, (tinge_block_order){ size_class, block_bytes, count }, &zeroed))
        return NULL;
    tinge_chaos_point();
    return link_taken(&agent->taken);
}

static uintptr_t *take_small(tinge_mutator *mutator, unsigned size_class)
{
    uintptr_t **list = &tinge_fixed_agent_of(mutator)->free_lists[size_class];
    uintptr_t *block = *list ? *list : refill(mutator, size_class);

    if (block) {
        TINGE_ASSERT(tinge_block_read(tinge_block_of((tinge_addr){ (uintptr_t)block })).both ==
                         tinge_blocks.fresh.both,
                     "FIX-SPARE, STICKY-AGES: a block is young when it is allocated");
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
    tinge_block_order order = { TINGE_LARGE_CLASS, tinge_round_up(bytes, TINGE_BLOCK_ALIGNMENT),
                                1 };
    bool zeroed;

    if (!tinge_take_blocks(mutator, order, &zeroed))
        return NULL;

    void *start = (void *)agent->taken.sets[0].span->start;
    if (!zeroed) {
        bool blocks = bytes > ZEROED_RUNNING_BYTES && !tinge_latch_is_disabled(context);

        if (blocks)
            tinge_block(mutator);
        memset(start, 0, order.block_bytes);
        if (blocks)
            tinge_unblock(mutator);
    }
    put_in_use(agent->taken.sets[0]);
    agent->taken.set_count = agent->taken.block_count = 0;
    return start;
}

/* A dead object can be made to fault only if no other shares its pages. */
static size_t room_for(size_t bytes)
{
    if (TINGE_LIKELY(!tinge_config.torture) ||
        tinge_blocks_used_bytes() > tinge_min(tinge_config.max_heap_bytes / 4, MOST_APART_BYTES))
        return bytes;
    return tinge_round_up(bytes, tinge_kernel_page_bytes());
}

void *tinge_fixed_allocate(tinge_context *context, tinge_shape shape)
{
    size_t prefix_bytes = tinge_fixed_prefix_bytes(shape);
    size_t bytes =
        room_for(tinge_round_up(prefix_bytes + shape.payload_bytes, tinge_shape_alignment(shape)));
    uintptr_t *block = bytes <= TINGE_MAX_SMALL_BLOCK_BYTES
                           ? take_small(context->carrier, tinge_span_class_of(bytes))
                           : take_large(context, bytes);

    if (!block)
        return NULL;

    tinge_addr object = { (uintptr_t)block + prefix_bytes };
    tinge_object_write_prefix(object, shape);
    if (TINGE_UNLIKELY(tinge_config.torture))
        *tinge_block_tag(tinge_block_of(object)) = 0; /* see checks.h */
    return tinge_addr_pointer(object);
}
