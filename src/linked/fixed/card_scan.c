/* card_scan.c: from the shadow's dirty cards to the old objects on them.
 *
 * Steps claim the heap a slice at a time. Nothing is marked meanwhile (CYC-ONE), so the old blocks
 * are those of the mark's start. A slot that is overwritten before it is read here is logged
 * (SATB-SNAPSHOT). */
#include "linked/fixed/card_scan.h"

#include "blocks/eights.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/objects.h"
#include "linked/fixed/tracer.h"
#include "memory/granules.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"

#define SLICES_PER_LOOK 256
#define TARGETS_PER_BATCH 128

/* A step's. Most targets are old, and it takes two cache misses to tell. So they are looked up by
 * the batch, in which those overlap, and only the doomed ones go on a mark stack. */
typedef struct scanner {
    tinge_fixed_tracer *tracer;
    size_t count;
    tinge_addr targets[TARGETS_PER_BATCH];
} scanner;

static void judge_targets(scanner *self)
{
    for (size_t i = 0; i < self->count; i++) {
        tinge_block_id block = tinge_block_of(self->targets[i]);

        __builtin_prefetch(&block.span->states[block.index]);
    }
    for (size_t i = 0; i < self->count; i++) {
        tinge_block_id block = tinge_block_of(self->targets[i]);
        tinge_block_state state = tinge_block_read(block);

        /* Or the stacks would grow with the slots. Steps that race write the same state. */
        if (tinge_state_is_doomed(state) && !(state.both & TINGE_QUEUED_FLAG)) {
            tinge_block_write(block, state.both | TINGE_QUEUED_FLAG);
            tinge_mark_push(&self->tracer->feed, tinge_entry_for(self->targets[i]));
        }
    }
    self->count = 0;
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *argument)
{
    scanner *self = argument;
    uintptr_t bits = tinge_slot_read(slot);

    if (!tinge_refers(bits))
        return;
    self->targets[self->count++] = tinge_colored_strip((tinge_colored){ bits });
    if (self->count == TARGETS_PER_BATCH)
        judge_targets(self);
}

static void visit_strong_slot(tinge_ref *slot, void *self)
{
    visit_slot(slot, self);
}

/* A slot whose target is not doomed needs nothing more. */
static void visit_weak_slot(tinge_ref *slot, void *self)
{
    tinge_fixed_tracer *tracer = ((scanner *)self)->tracer;

    tinge_weak_slot_discover(&(tinge_weak_worker){ TINGE_YOUNG, tracer->worker, tracer }, slot);
}

/* Whether the card at `low` is the first of the object's that is dirty. */
static bool comes_first(tinge_addr object, uintptr_t low)
{
    for (; low > object.at; low -= TINGE_FIXED_CARD_BYTES)
        if (*tinge_fixed_card_at(tinge_fixed_cards.shadow, low - 1))
            return false;
    return true;
}

/* An old reference's referent is old too, and so is an old ephemeron's key, so all of their slots
 * count as strong. A trace function can only be asked for all of an object's slots. */
static void scan_object(scanner *self, tinge_block_id block, tinge_address_range run)
{
    tinge_addr object;
    bool is_object = tinge_block_object(block, &object);

    TINGE_ASSERT(is_object, "FIX-SPARE: no spare grows old");

    tinge_shape shape = tinge_shape_of(object);
    if (TINGE_UNLIKELY(tinge_type_has_weak_slots(shape.type)))
        tinge_object_visit_split(object, shape, run.start, run.end, visit_strong_slot,
                                 visit_weak_slot, self);
    else
        tinge_object_visit_range(object, shape, run.start, run.end, visit_slot, self);
    if (TINGE_UNLIKELY(shape.type->trace) && comes_first(object, run.start))
        tinge_object_visit_traced(object, shape, visit_strong_slot, self);
}

/* Adjacent dirty cards. Most often they have only young blocks, which were being filled in. */
static bool scan_run(scanner *self, tinge_span *span, tinge_address_range run)
{
    size_t first = tinge_span_block_at(span, run.start).index;
    size_t last = tinge_span_block_at(span, run.end - 1).index;
    bool has_old = false;

    for (size_t at = first & ~(size_t)7; at <= last; at += 8) {
        /* Relaxed, as every access to a state is. */
        uint64_t eight = __atomic_load_n(tinge_eight_at(span, at), __ATOMIC_RELAXED);
        uint64_t old = tinge_eight_with_use(eight, TINGE_BLOCK_IN_USE) &
                       ~tinge_eight_with_any(eight, TINGE_YOUNG_FLAGS);

        for (; old; old &= old - 1) {
            size_t index = at + (size_t)__builtin_ctzll(old) / 8;

            if (index >= first && index <= last) {
                scan_object(self, (tinge_block_id){ span, index }, run);
                has_old = true;
            }
        }
    }
    return has_old;
}

static uintptr_t slice_start(size_t slice)
{
    return tinge_blocks.base + slice * TINGE_SLICE_BYTES;
}

static void prefetch_card(uintptr_t start)
{
    for (size_t at = 0; at < TINGE_FIXED_CARD_BYTES; at += TINGE_CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(start + at));
}

/* Returns how many of its cards were in runs with old objects. */
static size_t scan_slice(scanner *self, uintptr_t start)
{
    tinge_span *span = tinge_span_at(start);
    size_t scanned = 0;

    /* The cycle that makes a block old sweeps its span. */
    if (!span || !span->is_swept)
        return 0;
    for (uint64_t dirty = tinge_fixed_cards_of_slice(start); dirty;) {
        uint64_t carried = dirty + (dirty & -dirty);
        size_t first = (size_t)__builtin_ctzll(dirty);
        size_t end = carried ? (size_t)__builtin_ctzll(carried) : TINGE_SLICE_CARDS;

        dirty &= carried;
        if (dirty)
            prefetch_card(start + (size_t)__builtin_ctzll(dirty) * TINGE_FIXED_CARD_BYTES);
        if (scan_run(self, span,
                     (tinge_address_range){ start + first * TINGE_FIXED_CARD_BYTES,
                                            start + end * TINGE_FIXED_CARD_BYTES }))
            scanned += end - first;
    }
    return scanned;
}

/* Relaxed: the cursor only divides the work. */
static tinge_outcome scan_some(tinge_cycle *cycle, tinge_step *step)
{
    scanner self = { .tracer = tinge_fixed_tracer_for(step->context) };
    size_t slices = tinge_granules_high_water().bytes >> TINGE_SLICE_SHIFT;
    size_t from = atomic_load_explicit(&cycle->cursor.next, memory_order_relaxed);
    size_t scanned = 0;

    while (from < slices) {
        size_t last = tinge_min(from + SLICES_PER_LOOK, slices) - 1;
        size_t slice = from;

        while (slice < last && !tinge_fixed_cards_of_slice(slice_start(slice)))
            slice++;
        if (!atomic_compare_exchange_weak_explicit(&cycle->cursor.next, &from, slice + 1,
                                                   memory_order_relaxed, memory_order_relaxed))
            continue;
        tinge_chaos_point();
        scanned += scan_slice(&self, slice_start(slice));
        from = slice + 1;
        if (tinge_step_is_over(step))
            break;
    }
    judge_targets(&self);
    tinge_count(&tinge_counts.generations[TINGE_OLD].cards_scanned, scanned);
    return from < slices ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static void end_scan(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_fixed_tracers_flush();
}

const tinge_stage tinge_fixed_card_stages[] = {
    { .share = scan_some, .action = end_scan },
    { 0 },
};
