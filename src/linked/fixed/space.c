/* space.c: the fixed mode as a space. Locals and slots both hold an object's plain address. */
#include "linked/cycle/space.h"

#include "base/log.h"
#include "base/mix.h"
#include "blocks/blocks.h"
#include "blocks/quarantine.h"
#include "linked/fixed/allocate.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/checks.h"
#include "linked/fixed/mark.h"
#include "linked/fixed/phases.h"
#include "linked/fixed/satb.h"
#include "linked/fixed/take.h"
#include "linked/fixed/tracer.h"
#include "linked/fixed/weak.h"
#include "memory/granules.h"
#include "memory/reserve.h"
#include "settings/settings.h"

#include <stdlib.h>
#include <tingegc/access.h>

static bool init(void)
{
    if (!tinge_reserve_heap(TINGE_BACKING_COLORLESS, false))
        return false;

    tinge_generations_init();
    tinge_young->is_used = tinge_config.generational;
    tinge_satb_init();
    if (tinge_granules_init(TINGE_COMMIT_EAGER) && tinge_blocks_init(tinge_config.torture != 0) &&
        (!tinge_config.torture || tinge_quarantine_init()) && tinge_ages_init() &&
        tinge_fixed_tracers_init() && tinge_fixed_cards_init())
        return true;
    tinge_warn("there is no address space for the tables of a %zu MiB heap: lower TINGE_MAX_HEAP",
               tinge_config.max_heap_bytes / TINGE_MIB);
    return false;
}

static bool attach(tinge_mutator *mutator)
{
    tinge_thread *t = &mutator->own->handle;
    tinge_fixed_agent *agent = calloc(1, sizeof *agent);

    if (!agent)
        return false;
    mutator->space_data = agent;
    tinge_mark_feed_init(&agent->feed, &tinge_fixed_marker, 0);
    tinge_free_lists_open(agent, t);
    t->address_mask_ = UINTPTR_MAX;
    tinge_handle_take_encoding(t);
    t->satb_buffer_ = NULL;
    t->satb_index_ = 0;
    return true;
}

static void detach(tinge_mutator *mutator)
{
    tinge_satb_flush(mutator);
    tinge_free_lists_close(tinge_fixed_agent_of(mutator));
    free(mutator->space_data);
}

static void refresh(tinge_mutator *mutator)
{
    tinge_mutator_context(mutator)->handle.guard_ = tinge_threads.epoch;
    tinge_free_lists_abandon(tinge_fixed_agent_of(mutator));
    tinge_satb_refresh(mutator);
    tinge_fixed_cards_refresh(&tinge_mutator_context(mutator)->handle);
    tinge_fixed_weak_refresh(tinge_mutator_context(mutator));
}

static uintptr_t encode(tinge_context *context, uintptr_t value)
{
    (void)context;
    return value;
}

static uintptr_t load(tinge_context *context, const tinge_ref *slot)
{
    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_fixed_verify_load(slot);
    return tinge_load_in_(TINGE_FIXED, 0, &context->handle, slot);
}

static void store(tinge_context *context, tinge_ref *slot, uintptr_t value)
{
    tinge_store_in_(TINGE_FIXED, tinge_config.encoding.tags, &context->handle, slot, value);
}

static void swapped(tinge_context *context, tinge_ref *slot, uintptr_t before, uintptr_t after)
{
    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_fixed_verify_swap(slot, before, after);
    tinge_satb_log(context, before);
    tinge_dirty_card_(&context->handle, slot);
}

/* Racing stores may all log the same value and none the others'. That loses nothing: each of those
 * was in a thread's hands, so it is new or the snapshot has another way to it. */
static void store_slow(tinge_context *context, tinge_ref *slot, uintptr_t value)
{
    if (TINGE_UNLIKELY(tinge_config.verify)) {
        swapped(context, slot, __atomic_exchange_n(&slot->bits_, value, __ATOMIC_ACQ_REL), value);
        return;
    }
    tinge_satb_log(context, tinge_slot_read(slot));
    /* Pairs with the load in tinge_load_in_(). */
    __atomic_store_n(&slot->bits_, value, __ATOMIC_RELEASE);
    tinge_dirty_card_(&context->handle, slot);
}

static bool cover(const void *start, const void *end)
{
    tinge_fixed_cards_dirty(start, end);
    return !tinge_fixed_is_marking() && !tinge_config.verify;
}

static void root_dropped(tinge_context *context, uintptr_t bits)
{
    tinge_satb_log(context, bits);
}

static void *local_of(tinge_addr object)
{
    return tinge_addr_pointer(object);
}

static void pin(tinge_context *context, tinge_addr object)
{
    (void)context, (void)object;
}

static void unpin(tinge_context *context, tinge_addr object)
{
    tinge_satb_log(context, object.at | tinge_layout.box);
}

static uint64_t hash(tinge_addr object)
{
    return tinge_mix(object.at);
}

typedef struct object_visitor {
    tinge_heap_object_fn *visit;
    void *argument;
} object_visitor;

static void visit_block(tinge_block_id block, void *argument)
{
    const object_visitor *visitor = argument;
    tinge_addr object;

    if (tinge_block_object(block, &object))
        visitor->visit(object, visitor->argument);
}

static void each_object(tinge_heap_object_fn *visit, void *argument)
{
    tinge_blocks_freeze();
    tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), visit_block,
                      &(object_visitor){ visit, argument });
    tinge_blocks_thaw();
}

static bool is_dead(tinge_generation_id generation, tinge_addr object)
{
    tinge_block_id block;

    (void)generation;
    return !tinge_block_find(object.at, &block) || tinge_block_is_doomed(block);
}

static tinge_addr peek(uintptr_t bits)
{
    return tinge_colored_strip((tinge_colored){ bits });
}

static tinge_outcome rest(tinge_cursor *cursor, tinge_step *step)
{
    return tinge_blocks_trim_some(TINGE_TRIM_ALL, &cursor->next, step);
}

/* A blocked thread may be taking blocks. */
static void before_fork(void)
{
    tinge_arenas_lock();
    tinge_slices_lock();
}

static void after_fork(bool in_child)
{
    tinge_slices_unlock();
    tinge_arenas_unlock(in_child);
    if (in_child)
        tinge_take_after_fork();
}

static void usage(size_t *used_bytes, size_t *young_bytes)
{
    size_t old_bytes = atomic_load_explicit(&tinge_ages.old_bytes, memory_order_relaxed);

    *used_bytes = tinge_blocks_used_bytes();
    *young_bytes = tinge_is_generational() ? *used_bytes - tinge_min(old_bytes, *used_bytes) : 0;
}

const tinge_space tinge_fixed_space = {
    .name = "fixed",
    .old_takes_young = true,
    .threads.attach = attach,
    .threads.detach = detach,
    .threads.refresh = refresh,
    .threads.heal = tinge_fixed_mark_locals,
    .weak = &tinge_fixed_weak_space,
    .init = init,
    .allocate = tinge_fixed_allocate,
    .encode = encode,
    .load = load,
    .store = store,
    .store_slow = store_slow,
    .cover = cover,
    .swapped = swapped,
    .root_dropped = root_dropped,
    .local_of = local_of,
    .pin = pin,
    .unpin = unpin,
    .hash = hash,
    .check = tinge_fixed_verify_object,
    .phases = tinge_fixed_phases,
    .marking = &tinge_fixed_marking,
    .rest = rest,
    .each_object = each_object,
    .is_dead = is_dead,
    .peek = peek,
    .locate = tinge_locate_plainly,
    .before_fork = before_fork,
    .after_fork = after_fork,
    .usage = usage,
};
