/* remap.c: the pass follows the start maps, which the last old mark has just made. So a slot that
 * has that mark's color was healed by it, and its target is in a table or has stayed (MAP-STARTS).
 * No cycle runs meanwhile, so pages and colors hold still. */
#include "linked/moving/remap.h"

#include "base/log.h"
#include "base/owner.h"
#include "linked/moving/barrier.h"
#include "testing/chaos.h"
#include "work/crew.h"

/* The pass is due once stale pointers have cost the barriers 1 for each this much of live data. */
#define LIVE_BYTES_PER_COST 512
#define LEAST_COST (16 * TINGE_REMAP_REPORTED_COST)

#define BATCH_SLOTS 32
#define PREFETCH_BYTES (2 * TINGE_KIB)

TINGE_OF_HEAP static struct {
    _Atomic bool offered; /* sequentially consistent */
    tinge_offset next;
    tinge_offset end;
    /* Relaxed: they only choose a moment. */
    _Atomic size_t cost;
    _Atomic size_t enough_cost;
} pass_;
#define pass TINGE_IN_HEAP(pass_)

/* Slots whose tables are on their way into the cache. */
typedef struct batch {
    uintptr_t stale_color;
    uintptr_t good_color;
    size_t count;
    struct stale_slot {
        tinge_ref *slot;
        tinge_colored seen;
        tinge_forwarding *table;
        tinge_forward_rank rank;
    } slots[BATCH_SLOTS];
} batch;

void tinge_remap_report_cost(void)
{
    size_t before =
        atomic_fetch_add_explicit(&pass.cost, TINGE_REMAP_REPORTED_COST, memory_order_relaxed);
    size_t enough = atomic_load_explicit(&pass.enough_cost, memory_order_relaxed);

    if (before < enough && before + TINGE_REMAP_REPORTED_COST >= enough)
        tinge_crew_announce();
}

void tinge_remap_cancel(void)
{
    pass.offered = false;
    atomic_store_explicit(&pass.cost, 0, memory_order_relaxed);
}

void tinge_remap_offer(size_t live_bytes)
{
    pass.offered = true;
    pass.next = (tinge_offset){ 0 };
    pass.end = tinge_granules_high_water();
    atomic_store_explicit(&pass.enough_cost,
                          tinge_max(live_bytes / LIVE_BYTES_PER_COST, LEAST_COST),
                          memory_order_relaxed);

    /* Chaos leaves no time between cycles. */
    while (tinge_chaos(TINGE_CHAOS_EAGER_REMAP) && tinge_old->sequence % 3 == 0 && pass.offered)
        tinge_remap_some(&TINGE_ENDLESS_STEP);
}

bool tinge_remap_is_due(void)
{
    return pass.offered && atomic_load_explicit(&pass.cost, memory_order_relaxed) >=
                               atomic_load_explicit(&pass.enough_cost, memory_order_relaxed);
}

/* A failure to heal means that the program has got to the slot first. */
static void heal_batch(batch *self)
{
    for (struct stale_slot *it = self->slots; it < self->slots + self->count; it++) {
        it->rank = tinge_forward_rank_of(it->table, tinge_colored_strip(it->seen));
        tinge_forward_prefetch(it->table, it->rank);
    }
    for (struct stale_slot *it = self->slots; it < self->slots + self->count; it++)
        tinge_slot_heal(
            it->slot, &it->seen,
            tinge_addr_color(tinge_forward_read(it->table, it->rank), self->good_color));
    self->count = 0;
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *argument)
{
    batch *self = argument;
    tinge_colored seen = { tinge_slot_read(slot) };

    if ((seen.bits & tinge_layout.all_colors) != self->stale_color || !tinge_refers(seen.bits))
        return;

    tinge_addr from = tinge_colored_strip(seen);
    tinge_forwarding *table = tinge_forwarding_at(tinge_old, from);
    if (!table) {
        tinge_slot_heal(slot, &seen, tinge_addr_color(from, self->good_color));
        return;
    }
    __builtin_prefetch(tinge_forward_group_of(table, from));
    self->slots[self->count++] = (struct stale_slot){ .slot = slot, .seen = seen, .table = table };
    if (self->count == BATCH_SLOTS)
        heal_batch(self);
}

/* References are left to their own barriers. So is what a large object's trace function would find,
 * since that work cannot be divided. */
TINGE_ALWAYS_INLINE void remap_part(tinge_addr object, tinge_addr low, tinge_addr high, void *stale)
{
    tinge_shape shape = tinge_shape_of(object);

    __builtin_prefetch((char *)tinge_addr_pointer(object) + PREFETCH_BYTES);
    if (TINGE_UNLIKELY(shape.type->flags & TINGE_TYPE_REFERENCE_))
        return;
    tinge_object_visit_range(object, shape, low.at, high.at, visit_slot, stale);
    if (object.at >= low.at && shape.payload_bytes <= TINGE_UNIT_BYTES)
        tinge_object_visit_traced(object, shape, visit_slot, stale);
}

void tinge_remap_some(tinge_step *step)
{
    batch stale = { .stale_color = tinge_old->marked, .good_color = tinge_old->good };

    while (pass.next.bytes < pass.end.bytes) {
        tinge_addr low = tinge_offset_to_addr(pass.next);

        if (tinge_generation_at(low) != tinge_old || !tinge_page_of(low)->settled) {
            pass.next.bytes = tinge_round_up(pass.next.bytes + 1, TINGE_GRANULE_BYTES);
            continue;
        }
        pass.next.bytes += TINGE_UNIT_BYTES;
        tinge_starts_each_within(tinge_page_of(low), low, tinge_addr_plus(low, TINGE_UNIT_BYTES),
                                 remap_part, &stale);
        heal_batch(&stale);
        if (tinge_step_is_over(step))
            return;
    }
    pass.offered = false;
    tinge_log("the old generation's slots have been remapped");
}
