/* steps.c: the random operations of a machine. An object lasts past a safepoint in the frame. */
#include "cells.h"
#include "helpers.h"
#include "shape.h"

#include <inttypes.h>
#include <string.h>

#define FRAME_WORDS 6
#define MOST_COPIED 40
#define LARGE_PAGE_BYTES (2 * MIB)

static const held nothing = { NULL, NULL };

/* A word of an object or of a set of roots, until the next safepoint. */
typedef struct spot {
    held holder;
    size_t index;
} spot;

static spot spot_in(machine *m, held holder)
{
    size_t index = rng_between(m->random, 1, holder.entry->used - 1);

    return (spot){ holder, index - (form_role(holder.entry->form, index) == ROLE_REST) };
}

static held table(machine *m, size_t index)
{
    return cell_read(m, root_set(m, FORM_TABLES), index);
}

static held look(machine *m, spot at)
{
    return cell_read(m, at.holder, at.index);
}

static void put(machine *m, spot at, held value)
{
    cell_write(m, at.holder, at.index, value);
}

/* An open stack is used as its runtime would use it, at the address that never changes. */
static held any_start(machine *m)
{
    size_t choice = rng_below(m->random, 16);
    entry *open = m->open[rng_below(m->random, OPEN_STACKS)];

    if (choice < 3)
        return root_set(m, (form_id)rng_between(m->random, FORM_FRAME, FORM_ROOTS));
    if (choice < 5 && open && open->used > 1)
        return (held){ open->address, open };
    return table(m, choice < 12 ? TABLE_STRONG : choice < 15 ? TABLE_MAP : TABLE_WEAK);
}

/* Walks from a root or a table, through strong and weak slots alike. */
static spot any_spot(machine *m)
{
    spot at = spot_in(m, any_start(m));

    for (size_t depth = rng_below(m->random, 5); depth > 0; depth--) {
        held next = look(m, at);

        if (!next.entry || next.entry->used < 2)
            break;
        at = spot_in(m, next);
    }
    return at;
}

static held any_object(machine *m)
{
    spot at = any_spot(m);
    held found = look(m, at);

    /* The first holder may be a set of roots, or a stack by its address. */
    return found.entry ? found : look(m, spot_in(m, root_set(m, FORM_FRAME)));
}

static spot keep(machine *m, held value)
{
    spot at = { root_set(m, FORM_FRAME), rng_between(m->random, 1, FRAME_WORDS - 1) };

    put(m, at, value);
    return at;
}

size_t table_length(machine *m, form_id id)
{
    size_t most = m->plan.budget_bytes / 128 / forms[id].element_words;

    return rng_between(m->random, most / 4, most);
}

/* A few are big enough for a medium or a large page, if the budget allows. */
static size_t any_length(machine *m, form_id id)
{
    size_t big_bytes = m->plan.budget_bytes / 3;

    if (big_bytes < LARGE_PAGE_BYTES && big_bytes > medium_limit_bytes() - KIB)
        big_bytes = medium_limit_bytes() - KIB;

    size_t big_words = big_bytes / sizeof(any_word);
    if (!forms[id].element_words)
        return 0;
    if (rng_one_in(m->random, big_words))
        return rng_between(m->random, big_words / 2, big_words) / forms[id].element_words;
    return rng_between(m->random, 1, rng_one_in(m->random, 32) ? 128 : 6);
}

held allocate_object(machine *m, form_id id, size_t length)
{
    bool unmoving = form_is_stack(id) || rng_one_in(m->random, 16);
    const tinge_type *type = forms[id].type;
    void *object =
        type ? (unmoving ? m->d->allocate_unmoving : m->d->allocate)(m->t, type, length)
             : tinge_stack_create(m->t, id == FORM_CALL_STACK ? &call_record : NULL, length);

    return cells_adopt(m, object, id, length, unmoving);
}

/* Some are held only weakly, or only by an old table that is weak. */
static void op_create(machine *m)
{
    form_id id =
        rng_one_in(m->random, 4) ? FORM_NODE : (form_id)rng_below(m->random, FORM_BYTES + 1);
    held fresh = allocate_object(m, id, any_length(m, id));

    for (size_t left = rng_below(m->random, 3); left > 0 && fresh.entry->used > 1; left--)
        put(m, spot_in(m, fresh), rng_one_in(m->random, 2) ? any_object(m) : nothing);
    if (rng_one_in(m->random, 2))
        put(m, spot_in(m, table(m, TABLE_WEAK)), fresh);
    if (!rng_one_in(m->random, 4))
        put(m, any_spot(m), fresh);
}

static void op_garbage(machine *m)
{
    const tinge_type *type = forms[FORM_BYTES].type;

    for (size_t left = rng_between(m->random, 1, 8); left > 0; left--) {
        size_t words = rng_between(m->random, 1, 64);

        must_fit((rng_one_in(m->random, 32) ? m->d->allocate_unmoving : m->d->allocate)(m->t, type,
                                                                                        words),
                 "garbage");
    }
}

static void op_link(machine *m)
{
    held value = any_object(m);

    put(m, any_spot(m), value);
}

/* An unmoving object is found by its address, so that no barrier sees the slot that keeps it. */
static held look_by_address(machine *m, spot at)
{
    entry *target = at.holder.entry->cells[at.index].target;

    if (!target || !target->address || role_is_weak(form_role(at.holder.entry->form, at.index)))
        return look(m, at);
    return cells_check(m, tinge_unmoving_object(m->t, target->address), target, "kept address");
}

/* The object's only reference may pass behind a mark's back. */
static void op_move(machine *m)
{
    spot from = any_spot(m);
    held value = look_by_address(m, from);

    put(m, from, nothing);
    put(m, any_spot(m), value);
}

static void op_decoy(machine *m)
{
    put(m, any_spot(m), nothing);
}

static void op_copy(machine *m)
{
    held from = any_spot(m).holder;
    held to = any_spot(m).holder;

    if (from.entry->form != FORM_VECTOR || to.entry->form != FORM_VECTOR)
        return;

    spot source = spot_in(m, from);
    spot target = spot_in(m, to);
    size_t count = rng_below(m->random, MOST_COPIED);
    while (source.index + count > from.entry->used || target.index + count > to.entry->used)
        count /= 2;
    tinge_copy_refs(m->t, (tinge_ref *)to.object + target.index,
                    (tinge_ref *)from.object + source.index, count);
    memmove(&to.entry->cells[target.index], &from.entry->cells[source.index], count * sizeof(cell));
}

static held resized(machine *m, held original, size_t length)
{
    const entry *model = original.entry;
    spot kept = keep(m, original);
    void *object = length == model->length ? tinge_clone(m->t, original.object)
                                           : tinge_resize(m->t, original.object, length);
    held copy = cells_adopt(m, object, model->form, length, model->address != NULL);
    size_t words = copy.entry->words < model->words ? copy.entry->words : model->words;

    memcpy(&copy.entry->cells[1], &model->cells[1], (words - 1) * sizeof(cell));
    look(m, kept);
    return copy;
}

static void op_resize(machine *m)
{
    held original = any_object(m);

    if (original.entry && !form_is_stack(original.entry->form)) {
        held copy = resized(m, original, any_length(m, original.entry->form));

        put(m, any_spot(m), copy);
    }
}

static void op_resize_table(machine *m)
{
    size_t index = rng_between(m->random, TABLE_STRONG, TABLE_MAP);

    if (!rng_one_in(m->random, m->plan.budget_bytes / 2048))
        return;

    held original = table(m, index);
    held copy = resized(m, original, table_length(m, original.entry->form));
    cell_write(m, root_set(m, FORM_TABLES), index, copy);
}

/* What is popped stays where it was, and grows stale. */
static void move_end(machine *m, held stack)
{
    entry *model = stack.entry;
    tinge_stack *bounds = stack.object;
    size_t used = form_words(model->form, rng_between(m->random, 1, model->length));

    for (size_t i = used; i < model->used; i++)
        model->cells[i] = (cell){ NULL, 0 };
    for (size_t i = model->used; i < used; i++) {
        if (form_role(model->form, i) != ROLE_REST)
            cell_write(m, stack, i, rng_one_in(m->random, 4) ? any_object(m) : nothing);
    }
    model->used = (uint32_t)used;
    bounds->end = bounds->begin + used;
}

static void op_stack(machine *m)
{
    held stack = look(m, spot_in(m, table(m, TABLE_STACKS)));

    if (!stack.entry || !form_is_stack(stack.entry->form) || rng_one_in(m->random, 16)) {
        form_id id = rng_one_in(m->random, 2) ? FORM_VALUE_STACK : FORM_CALL_STACK;

        stack = allocate_object(m, id, any_length(m, id));
        put(m, spot_in(m, table(m, TABLE_STACKS)), stack);
        put(m, any_spot(m), stack);
    }
    if (!stack.entry->has_locals && stack.entry->used > 1 && rng_one_in(m->random, 2)) {
        put(m, spot_in(m, stack), any_object(m));
        return;
    }
    if (!stack.entry->has_locals)
        stack_open(m, stack);
    if (rng_one_in(m->random, 1 + stack.entry->words / 64))
        move_end(m, stack);
    if (rng_one_in(m->random, 2))
        stack_close(m, stack.entry);
}

static void op_safepoint(machine *m)
{
    size_t choice = rng_below(m->random, 1024);

    if (choice == 0)
        tinge_collect_young(m->t);
    else if (choice < 4)
        BLOCKING(m->actor, sleep_us((unsigned)rng_below(m->random, 500)));
    else if (choice < 8 && m->plan.interlude)
        m->plan.interlude(m->actor);
    else if (choice < 32 && this_run->plan.helpers)
        helpers_offer(m->actor);
    else
        op_garbage(m);
}

static void hold_by_handle(machine *m, held value)
{
    tinge_handle *handle = must_fit(tinge_handle_create(m->t, value.object), "a handle");

    op_safepoint(m);
    keep(m, cells_check(m, tinge_handle_get(m->t, handle), value.entry, "handle"));
    tinge_handle_destroy(m->t, handle);
}

static void hold_by_pin(machine *m, held value)
{
    void *address = tinge_pin(m->t, value.object);

    op_safepoint(m);
    keep(m, cells_check(m, tinge_pinned_object(m->t, address), value.entry, "pin"));
    tinge_unpin(m->t, address);
}

static void hold_by_interior(machine *m, held value)
{
    size_t offset = rng_below(m->random, value.entry->words * sizeof(any_word));
    char *inside = (char *)value.object + offset;
    FRAME(m->actor, inside);

    op_safepoint(m);
    keep(m, cells_check(m, inside - offset, value.entry, "pointer to char"));
}

/* The key dies with the ephemeron, which therefore keeps nothing for long. */
static void hold_by_ephemeron(machine *m, held value)
{
    spot kept = keep(m, value);
    void *key = must_fit(m->d->allocate(m->t, forms[FORM_BYTES].type, 1), "a key");
    tinge_ephemeron *link = NULL;
    FRAME(m->actor, key, link);
    uint64_t tags = dialect_tags(m->d, rng_next(m->random));

    link = rng_one_in(m->random, 2) ? tinge_ephemeron_create(m->t, key, NULL)
                                    : tinge_ephemeron_create_lasting(m->t, key, NULL);
    must_fit(link, "an ephemeron");
    EXPECT(tinge_ephemeron_store_value(m->t, link, (uintptr_t)look(m, kept).object | tags),
           "an ephemeron has lost a live key");
    put(m, kept, nothing);
    op_safepoint(m);

    tinge_value word = tinge_ephemeron_load_value(m->t, link);
    EXPECT((word & dialect_tag_mask(m->d)) == tags && tinge_ephemeron_key(m->t, link) == key,
           "an ephemeron has lost its key, or the tags %#" PRIx64 " of %#" PRIx64, tags, word);
    keep(m, cells_check(m, (void *)(word ^ tags), value.entry, "ephemeron"));
}

/* The calls that take bare objects, as perhaps the only thing that keeps one. */
static void op_hold(machine *m)
{
    spot from = any_spot(m);
    held value = look(m, from);
    size_t way = rng_below(m->random, 4);

    if (!value.entry)
        return;
    put(m, from, nothing);
    if (!value.entry->hash && rng_one_in(m->random, 2))
        value.entry->hash = tinge_identity_hash(m->t, value.object);

    if (way == 0)
        hold_by_pin(m, value);
    else if (way == 1)
        hold_by_ephemeron(m, value);
    else if (way == 2 && m->d->mode != TINGE_COLORED)
        hold_by_interior(m, value);
    else
        hold_by_handle(m, value);
}

void take_step(machine *m)
{
    static void (*const wheel[])(machine * m) = {
        op_create, op_create,       op_create, op_create, op_garbage, op_garbage,
        op_link,   op_link,         op_move,   op_move,   op_decoy,   op_copy,
        op_resize, op_resize_table, op_stack,  op_stack,  op_hold,    op_safepoint,
    };

    wheel[rng_below(m->random, COUNT_OF(wheel))](m);
}
