/* walker.c: finding, writing and allocating in a graph and its model at once. */
#include "walker.h"

#include <errno.h>

#define SPARSE_SLOTS 2048
#define MAX_CUTS 100000

/* A big table is used at scattered slots and at both ends, so that most of its cards stay clean
 * and a walk still finds what earlier ones stored. */
static size_t pick_slot(walker *w, const record *holder, bool sparse)
{
    if (!sparse)
        return rng_below(w->random, holder->slot_count);

    size_t choice = rng_below(w->random, SPARSE_SLOTS);
    if (choice < 16)
        return choice < 8 ? choice : holder->slot_count - 1 - (choice - 8);
    return scramble(choice + holder->pattern) % holder->slot_count;
}

static size_t pick_table(walker *w)
{
    const graph *g = w->graph;
    if (rng_below(w->random, 100) >= g->plan.big_table_percent)
        return 0;

    size_t table = rng_between(w->random, 1, BIG_TABLES);
    return g->tables[table].record && g->tables[table].record->slot_count ? table : 0;
}

place walker_find(walker *w, unsigned depth)
{
    size_t table = pick_table(w);
    place at = { anchor_get(w->t, &w->graph->tables[table]), 0 };
    at.index = pick_slot(w, at.holder.record, table != 0);

    for (; depth > 0; depth--) {
        known next = model_follow(w->t, at.holder, at.index);
        if (!is_record(next.record) || !next.record->slot_count || next.record->rank >= LAST_RANK)
            break;
        at = (place){ next, pick_slot(w, next.record, false) };
    }
    return at;
}

static void put_by_compare_exchange(walker *w, place at, tinge_ref *slot, void *object)
{
    /* RANKED: no slot refers to its own holder. */
    EXPECT(!tinge_compare_exchange(w->t, slot, at.holder.object, object),
           "a compare-and-exchange succeeded on a slot that held something else");

    /* A hand may supply the expected value, so that the slot itself can still be stale. */
    const record *old = at.holder.record->edges[at.index];
    const known *hand = w->hands;
    while (hand < w->hands + HANDS && hand->record != old)
        hand++;
    void *expected =
        hand < w->hands + HANDS ? hand->object : model_follow(w->t, at.holder, at.index).object;
    EXPECT(tinge_compare_exchange(w->t, slot, expected, object),
           "a compare-and-exchange failed on a slot that held %p as expected", expected);
}

void walker_put(walker *w, place at, known value)
{
    record **edge = &at.holder.record->edges[at.index];
    tinge_ref *slot = shape_slot(at.holder.record->shape, at.holder.object, at.index);

    switch (rng_below(w->random, 16)) {
    case 0:
        model_check(tinge_exchange(w->t, slot, value.object), *edge, "tinge_exchange");
        break;
    case 1:
        put_by_compare_exchange(w, at, slot, value.object);
        break;
    default:
        tinge_store(w->t, slot, value.object);
    }
    model_assign(w->model, edge, value.record);
}

bool walker_make_room(walker *w, size_t bytes)
{
    size_t budget_bytes = w->graph->plan.budget_bytes;
    for (unsigned cuts = 0; w->model->live_bytes + bytes > budget_bytes; cuts++) {
        if (cuts == MAX_CUTS)
            return false;
        if (cuts % 64 == 63) {
            walker_hold(w, walker_any_hand(w), (known){ NULL, NULL });
            tinge_poll(w->t);
        }
        walker_put(w, walker_find(w, (unsigned)rng_below(w->random, 4)), (known){ NULL, NULL });
    }
    return true;
}

void *walker_allocated(const walker *w, void *object, const char *what)
{
    if (!w->graph->plan.may_run_out)
        return must_fit(object, what);
    EXPECT(object || errno == ENOMEM, "allocating %s failed with errno %d", what, errno);
    return object;
}

static bool add_twin(walker *w, known *ring)
{
    FRAME(w->actor, ring->object);
    tinge_ref *twin = walker_allocated(w, tinge_alloc(w->t, &twin_type), "twin");
    if (!twin)
        return false;
    tinge_store(w->t, twin, ring->object);
    tinge_store(w->t, (tinge_ref *)ring->object + RING_TWIN_WORD, twin);
    return true;
}

known walker_allocate(walker *w, shape kind, size_t words)
{
    void *object = walker_allocated(w, shape_allocate(w->t, kind, words), layouts[kind].name);
    if (!object)
        return (known){ NULL, NULL };

    known fresh = { object, model_adopt(w->model, w->t, object, kind, words) };
    if (kind == SHAPE_RING && !add_twin(w, &fresh)) {
        model_release(w->model, fresh.record);
        return (known){ NULL, NULL };
    }
    return fresh;
}
