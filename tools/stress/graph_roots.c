/* graph_roots.c: the steps that hold a graph's objects from outside the heap. */
#include "walker.h"

#include <errno.h>
#include <string.h>

/* Cuts an edge and puts its target in a hand, so that a root may soon be all that holds it. */
static known *take_from_graph(walker *w)
{
    known *hand = walker_any_hand(w);
    place at = walker_find(w, (unsigned)rng_between(w->random, 1, 6));
    walker_hold(w, hand, model_follow(w->t, at.holder, at.index));
    if (rng_one_in(w->random, 2))
        walker_put(w, at, (known){ NULL, NULL });
    return hand;
}

static void drop(walker *w, known *hand)
{
    walker_hold(w, hand, (known){ NULL, NULL });
}

known anchor_get(tinge_thread *t, anchor *held)
{
    if (held->handle)
        return model_check(tinge_handle_get(t, held->handle), held->record, "handle");
    return model_check(tinge_load(t, &held->root), held->record, "root");
}

void anchor_set(walker *w, anchor *empty, known value)
{
    model_assign(w->model, &empty->record, value.record);
    if (rng_one_in(w->random, 3)) {
        empty->handle = tinge_handle_create(w->t, value.object);
        EXPECT(empty->handle, "cannot create a handle: %s", strerror(errno));
        return;
    }

    bool store_first = rng_one_in(w->random, 2);
    if (store_first)
        tinge_store(w->t, &empty->root, value.object);
    empty->root_adds = (unsigned)rng_between(w->random, 1, 2);
    for (unsigned i = 0; i < empty->root_adds; i++)
        tinge_root_add(w->t, &empty->root);
    if (!store_first)
        tinge_store(w->t, &empty->root, value.object);
}

void anchor_clear(tinge_thread *t, model *owner, anchor *held)
{
    tinge_handle_destroy(t, held->handle);
    for (unsigned i = 0; i < held->root_adds; i++)
        tinge_root_remove(t, &held->root);
    model_release(owner, held->record);
    memset(held, 0, sizeof *held);
}

void op_anchor(walker *w)
{
    anchor *held = &w->graph->anchors[rng_below(w->random, ANCHORS)];
    if (!held->record) {
        known *hand = take_from_graph(w);
        if (hand->record)
            anchor_set(w, held, *hand);
        drop(w, hand);
    } else if (held->root_adds > 1) {
        tinge_root_remove(w->t, &held->root);
        held->root_adds--;
    } else {
        walker_hold(w, walker_any_hand(w), anchor_get(w->t, held));
        anchor_clear(w->t, w->model, held);
    }
}

/* The range is a stack. The word above its top is left stale, for the collector to ignore. */
void op_range(walker *w)
{
    size_t height = (size_t)(w->range.end - w->range.begin);
    if (height < RANGE_WORDS && (height == 0 || rng_one_in(w->random, 2))) {
        known *hand = take_from_graph(w);
        *w->range.end++ = hand->object;
        model_assign(w->model, &w->range_records[height], hand->record);
        drop(w, hand);
        return;
    }

    record **top = &w->range_records[height - 1];
    walker_hold(w, walker_any_hand(w), model_check(*--w->range.end, *top, "root range"));
    model_assign(w->model, top, NULL);
}

static void pass_time(walker *w)
{
    for (int i = 0; i < 8; i++)
        op_garbage(w);
}

/* With conservative stacks the pointer's address is never taken, so it can stay in a register. */
__attribute__((noinline)) static char *hold_through_safepoints(walker *w, char *inside)
{
    if (this_run->plan.conservative) {
        pass_time(w);
        return inside;
    }

    char *framed = inside;
    TINGE_FRAME(w->t, framed);
    pass_time(w);
    return framed;
}

/* Holds an object by a pointer to any of its bytes, in the modes that allow it. */
void op_interior(walker *w)
{
    known *hand = take_from_graph(w);
    if (!is_record(hand->record))
        return;

    size_t offset =
        TINGE_MODE == TINGE_COLORED ? 0 : rng_below(w->random, hand->record->words * 8UL);
    char *inside = (char *)hand->object + offset;
    hand->object = NULL;
    hand->object = hold_through_safepoints(w, inside) - offset;
    model_check(hand->object, hand->record, "pointer into an object");
}

/* Without safepoints, a local needs no frame. */
void op_no_safepoints(walker *w)
{
    tinge_latch outer = tinge_safepoints_disable(w->t);
    place at = walker_find(w, 3);
    tinge_latch inner = tinge_safepoints_disable(w->t);
    tinge_poll(w->t);
    tinge_safepoints_restore(w->t, inner);

    EXPECT(tinge_alloc_bytes(w->t, 200) || errno == ENOMEM, "an allocation failed with errno %d",
           errno);
    tinge_poll(w->t);
    model_check(at.holder.object, at.holder.record, "local held without safepoints");
    model_follow(w->t, at.holder, at.index);
    tinge_safepoints_restore(w->t, outer);
}

void op_block(walker *w)
{
    bool sleeps = rng_one_in(w->random, 32);
    BLOCKING(w->actor, sleeps ? sleep_us(200) : (void)0);
    for (size_t i = 0; i < HANDS; i++)
        model_check(w->hands[i].object, w->hands[i].record, "frame variable after blocking");
}

known pin_get(tinge_thread *t, const pin *held)
{
    model_check(held->address, held->record, "pinned address");
    return model_check(tinge_pinned_object(t, held->address), held->record, "pinned object");
}

void pin_clear(tinge_thread *t, model *owner, pin *held)
{
    if (held->record)
        tinge_unpin(t, held->address);
    model_assign(owner, &held->record, NULL);
}

/* As a buffer for a system call would be: new, and with garbage on both sides. */
static known *take_new_buffer(walker *w)
{
    known *hand = walker_any_hand(w);
    size_t words = rng_between(w->random, 3, 128);

    if (walker_make_room(w, shape_footprint_bytes(SHAPE_BYTES, words))) {
        known fresh = walker_allocate(w, SHAPE_BYTES, words);
        walker_hold(w, hand, fresh);
        model_release(w->model, fresh.record);
    }
    return hand;
}

static void pin_something(walker *w, pin *empty)
{
    known *hand = rng_one_in(w->random, 3) ? take_new_buffer(w) : take_from_graph(w);
    if (!is_record(hand->record))
        return;
    empty->address = tinge_pin(w->t, hand->object);
    model_assign(w->model, &empty->record, hand->record);
    model_check(empty->address, empty->record, "new pin");
    if (w->graph->plan.pins_are_events)
        run_count_event();
    drop(w, hand);
}

/* Reads and writes a pinned object's bytes while cycles go by without this thread. */
static void use_while_blocking(walker *w, const pin *held)
{
    bool sleeps = rng_one_in(w->random, 64);
    tinge_blocking_begin(w->t);
    if (held->record->shape != SHAPE_REFS)
        model_restamp(w->model, NULL, (known){ held->address, held->record });
    if (sleeps)
        sleep_us(500);
    model_check_data(held->address, held->record);
    tinge_blocking_end(w->t);
}

static void use_slots_by_address(walker *w, const pin *held)
{
    if (!held->record->slot_count)
        return;
    place at = { { held->address, held->record }, rng_below(w->random, held->record->slot_count) };
    model_follow(w->t, at.holder, at.index);

    const known *hand = walker_any_hand(w);
    if (walker_may_link(held->record, hand->record)) {
        tinge_store(w->t, shape_slot(held->record->shape, held->address, at.index), hand->object);
        model_assign(w->model, &held->record->edges[at.index], hand->record);
    }
}

/* Half of the steps go to the few brief pins. The lasting ones are made at different times, and so
 * lie all over the heap, and every eighth of them is never undone. */
void op_pin(walker *w)
{
    size_t index =
        rng_below(w->random, rng_one_in(w->random, 2) ? BRIEF_PINS : w->graph->plan.pins);
    pin *held = &w->graph->pins[index];
    if (!held->record) {
        pin_something(w, held);
        return;
    }

    use_while_blocking(w, held);
    use_slots_by_address(w, held);
    known value = pin_get(w->t, held);
    void *again = tinge_pin(w->t, value.object);
    EXPECT(again == held->address, "an object pinned at %p was pinned again at %p", held->address,
           again);
    tinge_unpin(w->t, again);

    if (index < BRIEF_PINS ? rng_one_in(w->random, 4) : index % 8 && rng_one_in(w->random, 32)) {
        walker_hold(w, walker_any_hand(w), value);
        pin_clear(w->t, w->model, held);
    }
}
