#include "linked/moving/pins.h"

#include "base/owner.h"
#include "linked/moving/barrier.h"
#include "linked/moving/reuse.h"
#include "linked/moving/select.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"

#define PREFETCH_BYTES 1024

TINGE_OF_CYCLE static struct {
    /* The generation whose tables are made and whose relocation has yet to start, or NULL. For a
     * stack the contexts' locks order it: one that is parked after the scan has passed finds it. */
    _Atomic(tinge_generation *) settling;
    _Atomic bool pinned_since_mark; /* since the end of the mark */
    tinge_lock lock;                /* guards the tables' `staying_bytes`, and promotion */
    bool is_searching;              /* a page, for unmoving objects */
    tinge_forward_cursor searched;
} pins_;
#define pins TINGE_IN_HEAP(pins_)

/* While its holder is young, a weak slot keeps an old target alive (REF-ACROSS). */
static bool refers_weakly_to_old(const tinge_forwarding *table, tinge_addr object,
                                 tinge_shape shape)
{
    if (!tinge_shape_weak_bytes(shape))
        return false;

    uintptr_t bits = tinge_slot_read(tinge_addr_pointer(object));
    return table->promotes_all || ((bits & tinge_old->colors) && tinge_refers(bits));
}

/* Nothing holds an unmoving object, so it must come to be judged with the old references to it, or
 * with the old targets of its weak slots. One that lives on only for its finalizer is not worth it.
 * Relaxed: only these flags matter here. */
static bool awaits_old_judgment(tinge_addr object, tinge_shape shape)
{
    return (tinge_type_has_weak_slots(shape.type) ||
            (shape.header & (TINGE_HEADER_REFERENT | TINGE_HEADER_EPHEMERON_KEY))) &&
           (__atomic_fetch_or(tinge_header_of(object), TINGE_HEADER_STAYED, __ATOMIC_RELAXED) &
            TINGE_HEADER_STAYED);
}

/* Only unmoving objects fill the holes of their old pages. So the more of those there are, the
 * longer the next page waits, or a trickle of such objects would come to hold every granule. */
static bool unmoving_turns_old(const tinge_forwarding *table, tinge_addr object, tinge_shape shape)
{
    unsigned shares = (unsigned)tinge_min(tinge_reuse_old_apart_shares(), 7);

    if (awaits_old_judgment(object, shape) && table->page->stays >= 1U << 2 * shares)
        return true;
    return table->promotes_all || (table->promotes_staying && !shares);
}

/* A young page serves new objects better than an old one, for as long as it is mostly holes. */
static bool should_turn_old(const tinge_forwarding *table, tinge_addr object, tinge_shape shape)
{
    if (table->staying_bytes > table->page->bytes / 2)
        return true;
    if (shape.header & TINGE_HEADER_UNMOVING)
        return unmoving_turns_old(table, object, shape);
    return table->promotes_staying || refers_weakly_to_old(table, object, shape) ||
           (table->promotes_all && tinge_type_has_weak_slots(shape.type));
}

/* As the mark counted it, so that a page with nothing to copy shows itself. */
static size_t counted_bytes(const tinge_page *page, tinge_shape shape)
{
    size_t body_bytes = tinge_shape_body_bytes(shape);

    return page->kind == TINGE_PAGE_SMALL ? shape.prefix_bytes + body_bytes
                                          : tinge_page_footprint(page->kind, shape, body_bytes);
}

static void leave(tinge_forwarding *table, tinge_addr object)
{
    tinge_forward_rank rank = tinge_forward_rank_of(table, object);

    if (tinge_forward_read(table, rank).at)
        return;

    tinge_shape shape = tinge_shape_of(object);
    tinge_lock_acquire(&pins.lock);
    if (!tinge_forward_read(table, rank).at) {
        TINGE_ASSERT(table->progress.stage == TINGE_UNTOUCHED &&
                         tinge_generation_at(object)->phase == TINGE_PHASE_MARK_COMPLETED,
                     "PIN-STAYS, PIN-AGE: what stays is settled before anything moves");
        tinge_forward_publish(table, rank, object);
        table->staying_bytes += counted_bytes(table->page, shape);
        if (tinge_generation_at(object) == tinge_young && should_turn_old(table, object, shape))
            tinge_page_promote(table->page, TINGE_GRANULE_PROMOTING);
    }
    tinge_lock_release(&pins.lock);
}

static void leave_pinned(uintptr_t address, void *generation)
{
    tinge_addr object = { address };
    tinge_forwarding *table = tinge_forwarding_at(generation, object);

    if (table)
        leave(table, object);
}

/* Holds the last object at or before `probe`, if the word lies in it, its prefix or at its end. */
static void leave_near(const tinge_generation *generation, uintptr_t word, tinge_addr probe)
{
    tinge_forwarding *table =
        tinge_heap_contains(probe.at) ? tinge_forwarding_at(generation, probe) : NULL;
    tinge_addr object;

    if (!table || !tinge_forward_find_object(table, probe, &object))
        return;

    tinge_shape shape = tinge_shape_of(object);
    if (word >= object.at - shape.prefix_bytes && word <= object.at + shape.payload_bytes)
        leave(table, object);
}

/* A compiler may keep only a pointer to just before or after what it is working through. */
static void leave_for_word(uintptr_t word, void *generation)
{
    leave_near(generation, word, (tinge_addr){ word - 1 });
    leave_near(generation, word, (tinge_addr){ word });
    leave_near(generation, word, (tinge_addr){ word + 2 * TINGE_WORD_BYTES });
}

static void leave_for_stack(tinge_context *context, void *generation)
{
    tinge_context_each_stack_word(context, leave_for_word, generation);
}

/* These pair with the two in tinge_moving_pin(). A pin that missed the first may have yet to join
 * the set, and has by the time its thread answers. */
static tinge_outcome begin_settling(tinge_cycle *cycle, tinge_step *step)
{
    atomic_store(&pins.settling, tinge_generation_of(cycle));
    return atomic_load(&pins.pinned_since_mark) ? tinge_stage_await_threads(cycle, step)
                                                : TINGE_STEP_DONE;
}

static tinge_outcome settle_pins(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_root_set_step(&tinge_pinned, &cycle->cursor.left, step, leave_pinned,
                               tinge_generation_of(cycle));
}

static tinge_outcome leave_unmoving(tinge_forwarding *table, tinge_step *step)
{
    for (tinge_addr object; tinge_forward_seek(table, &pins.searched, &object);) {
        __builtin_prefetch((char *)tinge_addr_pointer(object) + PREFETCH_BYTES);
        if (tinge_shape_of(object).header & TINGE_HEADER_UNMOVING) {
            atomic_store_explicit(&table->page->has_unmoving, true, memory_order_relaxed);
            leave(table, object);
        }
        tinge_forward_pass(&pins.searched);
        if (tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

static tinge_outcome settle_unmoving(tinge_cycle *cycle, tinge_step *step)
{
    for (; cycle->cursor.next < tinge_selected.evacuated_count; cycle->cursor.next++) {
        tinge_forwarding *table = tinge_selected.evacuated[cycle->cursor.next];

        if (!pins.is_searching) {
            if (!atomic_exchange_explicit(&table->page->has_unmoving, false, memory_order_relaxed))
                continue;
            pins.searched = tinge_forward_first(table);
        }
        pins.is_searching = leave_unmoving(table, step) == TINGE_STEP_MORE;
        if (pins.is_searching)
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

static tinge_outcome settle_parked_stacks(tinge_cycle *cycle, tinge_step *step)
{
    if (!tinge_threads.conservative)
        return TINGE_STEP_DONE;
    return tinge_contexts_step_parked(&cycle->cursor.context, step, leave_for_stack,
                                      tinge_generation_of(cycle));
}

const tinge_stage tinge_pin_stages[] = {
    { .alone = settle_unmoving },
    { .alone = begin_settling },
    { .alone = settle_pins },
    { .alone = settle_parked_stacks },
    { 0 },
};

/* A conservative word cannot be updated, so what it points to must be known before anything moves.
 * This is the only scan of a stack in a pause. */
void tinge_pins_end_settling(void)
{
    for (tinge_mutator *mutator = tinge_threads.mutators; tinge_threads.conservative && mutator;
         mutator = mutator->next)
        leave_for_stack(tinge_mutator_context(mutator), atomic_load(&pins.settling));
    atomic_store(&pins.settling, NULL);
    atomic_store(&pins.pinned_since_mark, false);
}

void tinge_moving_pin(tinge_context *context, tinge_addr object)
{
    (void)context;
    if (tinge_generation_at(object)->phase != TINGE_PHASE_MARK_COMPLETED)
        return;

    atomic_store(&pins.pinned_since_mark, true);
    tinge_generation *generation = atomic_load(&pins.settling);
    if (generation)
        leave_pinned(object.at, generation);
}

/* A pinned address is used without the load barrier, so the mark may not have come to the object
 * yet, though the program has been able to read through it and may take it back as a local. */
void tinge_moving_unpin(tinge_context *context, tinge_addr object)
{
    tinge_have_marked(tinge_agent_of(context->carrier), tinge_generation_at(object), object);
}

void tinge_plain_parked(tinge_context *context)
{
    tinge_generation *generation = atomic_load(&pins.settling);

    if (generation)
        leave_for_stack(context, generation);
}
