/* graph_edits.c: the steps that read and change a graph's objects. */
#include "walker.h"

#define MAX_COPIED_SLOTS 24

static shape pick_shape(walker *w)
{
    return rng_one_in(w->random, 3) ? SHAPE_NODE : (shape)rng_below(w->random, SHAPE_COUNT);
}

/* Mostly tiny, with a tail that ends at the largest object of a small page. */
static size_t pick_words(walker *w)
{
    if (!rng_one_in(w->random, 128))
        return rng_between(w->random, 3, 8);
    if (!rng_one_in(w->random, 256))
        return rng_between(w->random, 9, 200);

    size_t most_bytes = w->graph->plan.budget_bytes / 16;
    if (most_bytes >= SMALL_LIMIT_BYTES && rng_one_in(w->random, 4))
        return SMALL_LIMIT_BYTES / 8 - rng_below(w->random, 4);
    return rng_below(w->random,
                     (most_bytes < SMALL_LIMIT_BYTES ? most_bytes : SMALL_LIMIT_BYTES) / 8);
}

void op_grow(walker *w)
{
    shape kind = pick_shape(w);
    size_t words = shape_round_words(kind, pick_words(w));
    if (!walker_make_room(w, shape_footprint_bytes(kind, words)))
        return;
    known fresh = walker_allocate(w, kind, words);
    if (!fresh.object)
        return;

    place at = walker_find(w, LAST_RANK);
    if (fresh.record->slot_count) {
        fresh.record->rank = (uint8_t)(at.holder.record->rank + 1);
        const known *hand = walker_any_hand(w);
        if (rng_one_in(w->random, 8) && walker_may_link(fresh.record, hand->record))
            walker_put(w, (place){ fresh, 0 }, *hand);
    }
    walker_put(w, at, fresh);
    if (rng_one_in(w->random, 8))
        walker_hold(w, walker_any_hand(w), fresh);
    model_release(w->model, fresh.record);
}

/* Objects that die at once, empty ones among them. They are written to, so that memory which is
 * reused without being cleared shows. */
void op_garbage(walker *w)
{
    for (uint64_t dice = rng_next(w->random) >> 48; dice; dice >>= 4) {
        size_t count = dice & 15;
        tinge_ref *litter = walker_allocated(w, tinge_alloc_refs(w->t, count), "garbage");
        if (!litter || !count)
            continue;
        EXPECT(!tinge_load(w->t, &litter[count - 1]), "the new array at %p is not zeroed",
               (void *)litter);
        tinge_store(w->t, &litter[count - 1], w->hands[dice % HANDS].object);
    }
}

void op_visit(walker *w)
{
    place at = walker_find(w, (unsigned)rng_below(w->random, 6));
    known value = model_follow(w->t, at.holder, at.index);
    if (!is_record(value.record))
        return;
    if (value.record->words < 256)
        model_check_contents(w->t, value);
    walker_hold(w, walker_any_hand(w), value);
}

static known checked_hand(walker *w)
{
    const known *hand = walker_any_hand(w);
    return model_check(hand->object, hand->record, "frame variable");
}

void op_write(walker *w)
{
    known hand = checked_hand(w);
    if (is_record(hand.record))
        model_restamp(w->model, w->t, hand);
}

void op_hash(walker *w)
{
    known hand = checked_hand(w);
    if (is_record(hand.record))
        model_check_hash(w->t, hand);
}

static void link_if_allowed(walker *w, known value)
{
    place at = walker_find(w, (unsigned)rng_between(w->random, 1, 8));
    if (walker_may_link(at.holder.record, value.record))
        walker_put(w, at, value);
}

void op_link(walker *w)
{
    link_if_allowed(w, checked_hand(w));
}

void op_immediate(walker *w)
{
    /* Half are a live object's address but for the tag. */
    uintptr_t bits =
        rng_one_in(w->random, 2) ? rng_next(w->random) : (uintptr_t)walker_any_hand(w)->object;
    bits = (bits & ~TINGE_IMMEDIATE_MASK) | rng_between(w->random, 1, 7);
    known value = { (void *)bits, (record *)bits };
    link_if_allowed(w, value);
    if (rng_one_in(w->random, 8))
        walker_hold(w, walker_any_hand(w), value);
}

/* Moves what may be the only reference to each of two subgraphs, behind the marker's back. */
void op_swap(walker *w)
{
    unsigned depth = (unsigned)rng_below(w->random, 3);
    place a = walker_find(w, depth);
    place b = walker_find(w, depth);
    known from_a = model_follow(w->t, a.holder, a.index);
    known from_b = model_follow(w->t, b.holder, b.index);
    if (!walker_may_link(a.holder.record, from_b.record) ||
        !walker_may_link(b.holder.record, from_a.record))
        return;

    /* Between the two writes, only a local holds it. */
    model_retain(from_a.record);
    walker_put(w, a, from_b);
    walker_put(w, b, from_a);
    model_release(w->model, from_a.record);
}

void op_clone(walker *w)
{
    known *hand = walker_any_hand(w);
    const record *original = hand->record;
    if (!is_record(original) || original->shape == SHAPE_RING ||
        !walker_make_room(w, shape_footprint_bytes(original->shape, original->words)) ||
        !hand->record)
        return;

    void *object = walker_allocated(w, tinge_clone(w->t, hand->object), "clone");
    if (!object)
        return;
    known copy = { object, model_adopt_clone(w->model, w->t, object, hand->record) };
    link_if_allowed(w, copy);
    walker_hold(w, hand, copy);
    model_release(w->model, copy.record);
}

static size_t slots_from(place at)
{
    return layouts[at.holder.record->shape].slots.stride == 1
               ? at.holder.record->slot_count - at.index
               : 1;
}

static size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Within one object, where the ranges overlap, or between two. */
void op_copy(walker *w)
{
    place from = walker_find(w, (unsigned)rng_below(w->random, 8));
    place to = walker_find(w, (unsigned)rng_below(w->random, 8));
    if (to.holder.record->rank > from.holder.record->rank || rng_one_in(w->random, 3)) {
        size_t near = from.index + rng_below(w->random, 9);
        to = from;
        to.index = min_size(near < 4 ? 0 : near - 4, from.holder.record->slot_count - 1);
    }
    size_t count = min_size(rng_below(w->random, MAX_COPIED_SLOTS + 1),
                            min_size(slots_from(from), slots_from(to)));

    tinge_copy_refs(w->t, shape_slot(to.holder.record->shape, to.holder.object, to.index),
                    shape_slot(from.holder.record->shape, from.holder.object, from.index), count);

    record *copied[MAX_COPIED_SLOTS];
    for (size_t i = 0; i < count; i++) {
        copied[i] = from.holder.record->edges[from.index + i];
        model_retain(copied[i]);
    }
    for (size_t i = 0; i < count; i++) {
        model_assign(w->model, &to.holder.record->edges[to.index + i], copied[i]);
        model_release(w->model, copied[i]);
    }
}
