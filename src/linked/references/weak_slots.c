/* weak_slots.c: the slots wait on mark stacks, as offsets, under a marker of their own. */
#include "linked/references/weak_slots.h"

#include "base/owner.h"
#include "linked/cycle/space.h"
#include "settings/settings.h"
#include "work/marker.h"

typedef struct shelf {
    tinge_marker marker;
    bool all_strong;
    _Atomic size_t array_bytes;               /* relaxed: it only counts */
    tinge_mark_feed feeds[TINGE_MAX_WORKERS]; /* by context */
} shelf;

TINGE_OF_HEAP static shelf shelves_[2];
#define shelves TINGE_IN_HEAP(shelves_)

void tinge_weak_slots_begin(tinge_generation_id generation, bool all_strong)
{
    shelf *self = &shelves[generation];

    self->all_strong = all_strong;
    atomic_store_explicit(&self->array_bytes, 0, memory_order_relaxed);
    if (self->feeds[0].marker)
        return;
    tinge_marker_init(&self->marker, 1);
    for (unsigned context = 0; context < tinge_config.workers; context++)
        tinge_mark_feed_init(&self->feeds[context], &self->marker, context);
}

bool tinge_weak_slot_discover(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    shelf *self = &shelves[worker->generation];

    if (self->all_strong || !tinge_active_space->weak->unmarked(worker->generation, slot).at)
        return false;
    tinge_mark_push(&self->feeds[worker->index],
                    tinge_addr_to_offset((tinge_addr){ (uintptr_t)slot }).bytes);
    return true;
}

static void scan_strong(tinge_ref *slot, void *worker)
{
    tinge_active_space->weak->trace(worker, slot);
}

static void scan_weak(tinge_ref *slot, void *worker)
{
    if (!tinge_weak_slot_discover(worker, slot))
        scan_strong(slot, worker);
}

void tinge_weak_slots_scan(const tinge_weak_worker *worker, tinge_addr object, tinge_shape shape,
                           uintptr_t low, uintptr_t high)
{
    tinge_weak_worker copy = *worker;

    if (low == object.at && shape.type->weak_element_fields)
        atomic_fetch_add_explicit(&shelves[worker->generation].array_bytes, shape.payload_bytes,
                                  memory_order_relaxed);
    tinge_object_visit_split(object, shape, low, high, scan_strong, scan_weak, &copy);
}

size_t tinge_weak_arrays_bytes(tinge_generation_id generation)
{
    return atomic_load_explicit(&shelves[generation].array_bytes, memory_order_relaxed);
}

bool tinge_weak_slots_gather(tinge_generation_id generation)
{
    shelf *self = &shelves[generation];

    for (unsigned context = 0; context < tinge_config.workers; context++)
        tinge_mark_feed_flush(&self->feeds[context]);
    return tinge_marker_has_work(&self->marker);
}

/* The exchange fails if the program has stored meanwhile. Relaxed: it publishes nothing. */
static void settle(const tinge_weak_worker *worker, tinge_ref *slot)
{
    const tinge_weak_space *space = tinge_active_space->weak;
    tinge_ref seen = { tinge_slot_read(slot) };

    if (space->unmarked(worker->generation, &seen).at)
        __atomic_compare_exchange_n(&slot->bits_, &seen.bits_, tinge_tags_of(seen.bits_), false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    else if (space->heal)
        space->heal(worker, slot);
}

tinge_outcome tinge_weak_slots_settle(const tinge_weak_worker *worker, tinge_step *step)
{
    tinge_mark_feed *feed = &shelves[worker->generation].feeds[worker->index];

    tinge_mark_feed_open(feed);
    for (tinge_mark_entry entry;
         (entry = tinge_mark_pop(feed) ?: tinge_mark_feed_underflow(feed));) {
        settle(worker, tinge_addr_pointer(tinge_offset_to_addr((tinge_offset){ entry })));
        if (tinge_step_is_over_after_item(step))
            break;
    }
    return tinge_mark_feed_close(feed);
}
