/* space.c: the colored and plain modes as spaces. They differ in what a local looks like and
 * in the memory behind the heap, and share everything else. */
#include "linked/moving/space.h"

#include "base/log.h"
#include "linked/cycle/space.h"
#include "linked/moving/allocate.h"
#include "linked/moving/holes.h"
#include "linked/moving/locals.h"
#include "linked/moving/mark.h"
#include "linked/moving/phases.h"
#include "linked/moving/pins.h"
#include "linked/moving/remap.h"
#include "linked/moving/residence.h"
#include "linked/moving/reuse.h"
#include "linked/moving/select.h"
#include "linked/moving/targets.h"
#include "linked/moving/tracer.h"
#include "linked/moving/verify.h"
#include "linked/moving/weak.h"
#include "memory/reserve.h"
#include "settings/settings.h"
#include "testing/chaos.h"

#include <tingegc/access.h>

_Static_assert(TINGE_GRANULE_SHIFT == TINGE_GRANULE_SHIFT_, "the inline barrier knows the granule");

/* Few enough that cards overlap in any heap worth testing. */
#define CHAOS_CARDS ((size_t)1 << 14)

static bool init(tinge_backing backing)
{
    if (!tinge_reserve_heap(backing, tinge_config.generational))
        return false;
    if (tinge_chaos(TINGE_CHAOS_OVERLAP_CARDS))
        tinge_card.most = CHAOS_CARDS;

    tinge_generations_init();
    if (tinge_granules_init(TINGE_COMMIT_EAGER) && tinge_page_table_init() && tinge_cards_init() &&
        tinge_forward_init() && tinge_select_init() && tinge_reuse_init() && tinge_tracers_init())
        return true;
    tinge_warn("there is no address space for the tables of a %zu MiB heap: lower TINGE_MAX_HEAP",
               tinge_config.max_heap_bytes / TINGE_MIB);
    return false;
}

static bool init_colored(void)
{
    return init(TINGE_BACKING_VIEWS);
}

static bool init_plain(void)
{
    return init(TINGE_BACKING_PRIVATE);
}

/* Taking off a stray color spares the next load this path. Release, as a heal: it passes on what
 * the store published. */
static uintptr_t load_foreign(const tinge_ref *slot, uintptr_t bits)
{
    uintptr_t value = tinge_foreign_value(bits);

    if (value != bits)
        __atomic_compare_exchange_n((uintptr_t *)(uintptr_t)slot, &bits, value, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return value;
}

uintptr_t tinge_moving_load_slow(tinge_context *context, const tinge_ref *slot, tinge_colored seen)
{
    tinge_colored good = seen;

    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_verify_load(context, slot, seen);
    if (TINGE_UNLIKELY(!tinge_refers(seen.bits)))
        return load_foreign(slot, seen.bits);
    if (TINGE_LIKELY(seen.bits & tinge_mask.bad)) {
        tinge_agent *agent = tinge_agent_of(context->carrier);

        good = tinge_heal(agent, seen);
        good.bits |= tinge_tags_of(seen.bits);
        tinge_remap_note_load(agent, seen, good);
        /* A failure means that the slot was recolored or overwritten, and either will do. */
        tinge_slot_replace(slot, &seen, good);
    }
    return good.bits & context->handle.address_mask_;
}

static uintptr_t load_colored(tinge_context *context, const tinge_ref *slot)
{
    return tinge_load_in_(TINGE_COLORED, tinge_config.encoding.tags, &context->handle, slot);
}

static uintptr_t load_plain(tinge_context *context, const tinge_ref *slot)
{
    return tinge_load_in_(TINGE_PLAIN, tinge_config.encoding.tags, &context->handle, slot);
}

static void store_colored(tinge_context *context, tinge_ref *slot, uintptr_t value)
{
    tinge_store_in_(TINGE_COLORED, tinge_config.encoding.tags, &context->handle, slot, value);
}

static void store_plain(tinge_context *context, tinge_ref *slot, uintptr_t value)
{
    tinge_store_in_(TINGE_PLAIN, tinge_config.encoding.tags, &context->handle, slot, value);
}

static uintptr_t encode_colored(tinge_context *context, uintptr_t value)
{
    (void)context;
    return value;
}

static uintptr_t encode_plain(tinge_context *context, uintptr_t value)
{
    return tinge_refers(value) ? value | tinge_color_at_(&context->handle, value) : value;
}

static void store_slow(tinge_context *context, tinge_ref *slot, uintptr_t value)
{
    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_verify_store(context, slot, value);
    tinge_remember(&context->handle.cards_, slot,
                   (tinge_colored){ tinge_active_space->encode(context, value) });
}

static void swapped(tinge_context *context, tinge_ref *slot, uintptr_t before, uintptr_t after)
{
    (void)before;
    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_verify_store(context, slot,
                           tinge_refers(after) ? after & context->handle.address_mask_ : after);
    tinge_remember(&context->handle.cards_, slot, (tinge_colored){ after });
}

/* Whatever was read from the root was marked by the load barrier. */
static void root_dropped(tinge_context *context, uintptr_t bits)
{
    (void)context;
    (void)bits;
}

/* Relaxed: the flag is read by a thread that copies the object, which a pause comes before. */
static uint64_t hash(tinge_addr object)
{
    tinge_shape shape = tinge_shape_of(object);

    if (shape.header & TINGE_HEADER_HASH_STORED)
        return *(const uint64_t *)(object.at + shape.payload_bytes);
    if (!(shape.header & TINGE_HEADER_HASHED))
        __atomic_fetch_or(tinge_header_of(object), TINGE_HEADER_HASHED, __ATOMIC_RELAXED);
    return tinge_page_hash(tinge_page_of(object), object);
}

static void each_object(tinge_heap_object_fn *visit, void *argument)
{
    for (const tinge_page *page = NULL; (page = tinge_page_next(page, NULL));)
        tinge_page_each_object(page, visit, argument);
}

static bool is_dead(tinge_generation_id id, tinge_addr object)
{
    const tinge_generation *generation = tinge_generation_at(object);

    return !generation || (generation->id == id && !tinge_is_marked(generation, object));
}

static tinge_addr peek(uintptr_t bits)
{
    return tinge_resolve_settled((tinge_colored){ bits });
}

/* A colored local has exactly one color. */
static tinge_addr locate_colored(uintptr_t local)
{
    uintptr_t color = local & tinge_layout.all_colors;

    return tinge_locate_plainly(color && !(color & (color - 1)) ? local & ~color : 0);
}

static tinge_outcome rest(tinge_cursor *cursor, tinge_step *step)
{
    if (tinge_reuse_rest(&cursor->left, step) == TINGE_STEP_MORE ||
        tinge_forward_trim(tinge_young, step) == TINGE_STEP_MORE ||
        tinge_forward_trim(tinge_old, step) == TINGE_STEP_MORE)
        return TINGE_STEP_MORE;

    tinge_outcome outcome =
        tinge_residence_drop((tinge_view_set){ tinge_layout.all_colors, true }, cursor, step);
    if (outcome == TINGE_STEP_DONE)
        tinge_targets_rest();
    return outcome;
}

/* The copy has filled the holes in both processes, and they count as discarded (HOLE-LENT). */
static void discard_after_copy(bool in_child)
{
    (void)in_child;
    for (tinge_page *page = NULL; (page = tinge_page_next(page, NULL));)
        if (page->holes.discarded_bytes)
            tinge_holes_discard(page);
}

/* The counts are read one after the other, and may not agree. */
static size_t less_holes(size_t page_bytes, size_t hole_bytes)
{
    return page_bytes - tinge_min(hole_bytes, page_bytes);
}

static void usage(size_t *used_bytes, size_t *young_bytes)
{
    size_t young_hole_bytes = tinge_reuse_free_bytes(tinge_young);

    *young_bytes = less_holes(tinge_generation_bytes(tinge_young), young_hole_bytes);
    *used_bytes = less_holes(tinge_granules_used_bytes(),
                             young_hole_bytes + tinge_reuse_free_bytes(tinge_old));
}

#define MOVING_SPACE                                                                               \
    .threads.attach = tinge_moving_attach, .threads.detach = tinge_moving_detach,                  \
    .threads.refresh = tinge_moving_refresh, .allocate = tinge_moving_allocate,                    \
    .store_slow = store_slow, .swapped = swapped, .root_dropped = root_dropped,                    \
    .local_of = tinge_moving_local_of, .pin = tinge_moving_pin, .unpin = tinge_moving_unpin,       \
    .hash = hash, .check = tinge_verify_object, .phases = tinge_moving_phases,                     \
    .marking = &tinge_moving_marking, .rest = rest, .each_object = each_object, .peek = peek,      \
    .usage = usage, .has_chore = tinge_remap_is_due, .do_chore = tinge_remap_some,                 \
    .weak = &tinge_moving_weak_space, .is_dead = is_dead, .allocates_old = true

const tinge_space tinge_colored_space = {
    MOVING_SPACE,           .name = "colored",        .threads.heal = tinge_colored_heal_locals,
    .init = init_colored,   .encode = encode_colored, .load = load_colored,
    .store = store_colored, .locate = locate_colored, .after_fork = discard_after_copy,
};

const tinge_space tinge_plain_space = {
    MOVING_SPACE,
    .name = "plain",
    .threads.heal = tinge_plain_heal_locals,
    .threads.parked = tinge_plain_parked,
    .init = init_plain,
    .encode = encode_plain,
    .load = load_plain,
    .store = store_plain,
    .locate = tinge_locate_plainly,
};
