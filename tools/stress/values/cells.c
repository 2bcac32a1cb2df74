/* cells.c: one word of the heap and of the model, by each of the calls that suit its role. */
#include "cells.h"

#include "shape.h"

#include <inttypes.h>

#define STAMP_BITS (UINT64_C(1) << 61 | 1)
#define STACK_HEADER_WORDS 16

entry *entry_create(form_id id, size_t length)
{
    size_t words = form_words(id, length);
    entry *fresh = must_calloc(1, sizeof *fresh + words * sizeof(cell));

    fresh->form = id;
    fresh->length = (uint32_t)length;
    fresh->words = fresh->used = (uint32_t)words;
    return fresh;
}

size_t entry_footprint_bytes(const entry *of)
{
    return shape_footprint_bytes(SHAPE_BYTES,
                                 of->words + (form_is_stack(of->form) ? STACK_HEADER_WORDS : 0));
}

held cells_adopt(machine *m, void *object, form_id id, size_t length, bool unmoving)
{
    held fresh = { must_fit(object, forms[id].name), entry_create(id, length) };
    entry *model = fresh.entry;

    model->next = m->entries;
    m->entries = model;
    m->entry_count++;
    m->fresh_bytes += entry_footprint_bytes(model);
    model->stamp = model->cells[0].bits = (m->last_stamp += 2) | STAMP_BITS;
    model->address = unmoving ? tinge_unmoving_address(m->t, object) : NULL;

    if (form_is_stack(id)) {
        tinge_stack *stack = object;

        model->used = 0;
        stack_open(m, fresh);
        model->used = forms[id].element_words;
        stack->end += model->used;
    }
    if (model->has_locals || form_role(id, 0) == ROLE_DATA)
        words_of(fresh)[0] = model->stamp;
    else
        m->d->store_value(m->t, object, model->stamp);
    return fresh;
}

held cells_check(machine *m, void *object, entry *expected, const char *where)
{
    held found = { object, expected };
    const char *name = forms[expected->form].name;

    EXPECT(object, "a %s gave no address instead of a %s", where, name);
    EXPECT(!expected->was_cleared, "a %s leads to the %s at %p, which a weak slot has lost", where,
           name, object);
    EXPECT(!expected->address || tinge_unmoving_address(m->t, object) == expected->address,
           "a %s gave %p for the unmoving %s at %p", where, object, name, expected->address);

    /* Relaxed: where it is a slot, a mark may be reading it too. */
    uint64_t stamp = __atomic_load_n(words_of(found), __ATOMIC_RELAXED);
    EXPECT(stamp == expected->stamp,
           "a %s gave %p with stamp %#" PRIx64 " instead of a %s of %u words with stamp %#" PRIx64,
           where, object, stamp, name, expected->words, expected->stamp);
    m->last_object = object;
    return found;
}

static uint64_t load_tagged(machine *m, held holder, size_t index, role kind)
{
    const void *at = words_of(holder) + index;
    tinge_tagged value = holder.entry->has_locals ? *(const tinge_tagged *)at
                         : kind == ROLE_TAGGED    ? m->d->load_tagged(m->t, at)
                                                  : m->d->weak_load_tagged(m->t, at);

    EXPECT(tinge_tagged_bits(value) == holder.entry->cells[index + 1].bits,
           "the second word of a tagged value in a %s has changed", forms[holder.entry->form].name);
    EXPECT(kind != ROLE_TAGGED ||
               tinge_tagged_tag(tinge_peek_tagged(at)) == tinge_tagged_tag(value),
           "a tagged value in a %s shows another tag without a barrier",
           forms[holder.entry->form].name);
    return (uintptr_t)value.word;
}

static uint64_t load(machine *m, held holder, size_t index, role kind)
{
    const void *at = words_of(holder) + index;

    if (kind == ROLE_TAGGED || kind == ROLE_WEAK_TAGGED)
        return load_tagged(m, holder, index, kind);
    if (kind == ROLE_DATA || holder.entry->has_locals)
        return *(const any_word *)at;

    bool by_call = rng_one_in(m->random, 16);
    if (kind == ROLE_POINTER)
        return (uintptr_t)(by_call ? tinge_load_call : m->d->load)(m->t, at);
    if (kind == ROLE_WEAK)
        return (by_call ? tinge_weak_load_call : m->d->weak_load_value)(m->t, at);
    return (by_call ? tinge_load_value_call : m->d->load_value)(m->t, at);
}

static held check_word(machine *m, held holder, size_t index, uint64_t word)
{
    cell *expected = &holder.entry->cells[index];
    const char *name = forms[holder.entry->form].name;

    if (expected->target && word == expected->bits &&
        role_is_weak(form_role(holder.entry->form, index))) {
        expected->target->was_cleared = true;
        expected->target = NULL;
        if (m->plan.clearings_are_events)
            run_count_event();
    }

    uint64_t bits = expected->target ? word & dialect_tag_mask(m->d) : word;
    EXPECT(bits == expected->bits,
           "word %zu of the %s at %p holds %#" PRIx64 " instead of %s%#" PRIx64, index, name,
           holder.object, word, expected->target ? "a reference with the tags " : "",
           expected->bits);
    return expected->target ? cells_check(m, (void *)(word ^ bits), expected->target, name)
                            : (held){ NULL, NULL };
}

held cell_read(machine *m, held holder, size_t index)
{
    return check_word(m, holder, index,
                      load(m, holder, index, form_role(holder.entry->form, index)));
}

static void store_value(machine *m, held holder, size_t index, tinge_value value)
{
    tinge_ref *slot = (void *)(words_of(holder) + index);

    switch (rng_below(m->random, 16)) {
    case 0:
        check_word(m, holder, index, tinge_exchange_value(m->t, slot, value));
        break;
    case 1: {
        tinge_value old = m->d->load_value(m->t, slot);

        EXPECT(!tinge_compare_exchange_value(m->t, slot, STAMP_BITS, value) &&
                   tinge_compare_exchange_value(m->t, slot, old, value),
               "a compare-and-exchange misjudged a slot that held %#" PRIx64, old);
        break;
    }
    case 2:
        tinge_store_value_call(m->t, slot, value);
        break;
    default:
        m->d->store_value(m->t, slot, value);
    }
}

/* The bits beside a tag may be anything, even a reference. */
static uint64_t any_bits(machine *m)
{
    return (uintptr_t)m->last_object | dialect_tags(m->d, rng_next(m->random));
}

static uint64_t write_tagged(machine *m, held holder, size_t index, role kind, void *object)
{
    void *at = words_of(holder) + index;
    unsigned tag = (unsigned)rng_below(m->random, TINGE_MAX_TAG + 1);

    if (!object && rng_one_in(m->random, 4))
        object = outside_address(m->random);

    tinge_tagged value = object ? tinge_tag_object(tag, object) : tinge_tag_bits(tag, any_bits(m));
    EXPECT(tinge_tagged_tag(value) == tag && tinge_tagged_is_object(value) == (object != NULL),
           "a value with the tag %u does not say so", tag);
    if (holder.entry->has_locals)
        *(tinge_tagged *)at = value;
    else if (kind == ROLE_TAGGED)
        m->d->store_tagged(m->t, at, value);
    else
        m->d->weak_store_tagged(m->t, at, value);
    holder.entry->cells[index + 1].bits = tinge_tagged_bits(value);
    return (uintptr_t)value.word;
}

static uint64_t write_word(machine *m, held holder, size_t index, role kind, void *object)
{
    void *at = words_of(holder) + index;
    uint64_t word = (uintptr_t)object;

    if (kind == ROLE_DATA)
        word = any_bits(m);
    else if (kind != ROLE_POINTER)
        word = object ? word | dialect_tags(m->d, rng_next(m->random))
                      : dialect_decoy(m->d, m->random, m->last_object);
    else if (!object && rng_one_in(m->random, 2))
        word = (uintptr_t)outside_address(m->random);

    if (kind == ROLE_DATA || holder.entry->has_locals)
        *(any_word *)at = word;
    else if (kind == ROLE_POINTER)
        m->d->store(m->t, at, (void *)word);
    else if (kind == ROLE_WEAK)
        m->d->weak_store_value(m->t, at, word);
    else
        store_value(m, holder, index, word);
    return word;
}

void cell_write(machine *m, held holder, size_t index, held value)
{
    role kind = form_role(holder.entry->form, index);

    if (kind == ROLE_DATA)
        value = (held){ NULL, NULL };

    uint64_t word = kind == ROLE_TAGGED || kind == ROLE_WEAK_TAGGED
                        ? write_tagged(m, holder, index, kind, value.object)
                        : write_word(m, holder, index, kind, value.object);
    holder.entry->cells[index] = (cell){ value.entry, word ^ (uintptr_t)value.object };
}

void stack_open(machine *m, held stack)
{
    entry **place = &m->open[rng_below(m->random, OPEN_STACKS)];
    entry *model = stack.entry;

    if (*place)
        stack_close(m, *place);
    tinge_stack_open(m->t, stack.object);
    if (model->opener && model->opener != m->actor->index + 1)
        atomic_fetch_add_explicit(&this_run->stack_migrations, 1, memory_order_relaxed);
    model->opener = m->actor->index + 1;
    model->has_locals = true;
    *place = model;
}

/* Being open may be all that has kept it alive. */
void stack_close(machine *m, entry *open)
{
    tinge_stack_close(m->t, tinge_unmoving_object(m->t, open->address));
    open->has_locals = false;
    for (size_t i = 0; i < OPEN_STACKS; i++) {
        if (m->open[i] == open)
            m->open[i] = NULL;
    }
}
