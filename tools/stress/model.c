/* model.c: records, and the comparison of one object with its record. */
#include "model.h"

#include "rng.h"

#include <inttypes.h>
#include <stdlib.h>

void model_init(model *self)
{
    /* Relaxed: it only has to give each model a range of stamps to itself (UNIQUE). */
    static _Atomic uint64_t models;
    uint64_t number = atomic_fetch_add_explicit(&models, 1, memory_order_relaxed) + 1;
    *self = (model){ .last_stamp = number << 48 | 1 };
}

/* A multiple of 8, so that a collector that mistook it for a slot would follow or change it. */
static uint64_t data_word(const record *owner, size_t index)
{
    return ((owner->pattern + index) * 0x9e3779b97f4a7c15U) & ~(uint64_t)7;
}

void model_restamp(model *self, tinge_thread *t, known value)
{
    uint64_t stamp = self->last_stamp += 2;
    value.record->stamp = stamp;
    if (value.record->shape == SHAPE_REFS)
        tinge_store(t, (tinge_ref *)value.object, (void *)stamp);
    else
        *(uint64_t *)value.object = stamp;
}

static record *record_create(model *self, shape kind, size_t words)
{
    size_t slot_count = progression_count(layouts[kind].slots, words);
    record *fresh = malloc(sizeof *fresh + slot_count * sizeof(record *));
    EXPECT(fresh, "no memory for the model");

    *fresh = (record){ .words = (uint32_t)words,
                       .slot_count = (uint32_t)slot_count,
                       .references = 1,
                       .last_audit = self->audits,
                       .shape = (uint8_t)kind,
                       .rank = LAST_RANK };
    self->live_bytes += shape_footprint_bytes(kind, words);
    self->live_objects++;
    return fresh;
}

record *model_adopt(model *self, tinge_thread *t, void *object, shape kind, size_t words)
{
    uint64_t *word = object;
    for (size_t i = 0; i < words; i++) {
        EXPECT(word[i] == 0, "word %zu of a new %s of %zu words at %p holds %#" PRIx64, i,
               layouts[kind].name, words, object, word[i]);
    }

    record *fresh = record_create(self, kind, words);
    for (size_t i = 0; i < fresh->slot_count; i++)
        fresh->edges[i] = NULL;
    model_restamp(self, t, (known){ object, fresh });
    fresh->pattern = (uint32_t)fresh->stamp;

    progression data = layouts[kind].data;
    for (size_t i = data.first; data.stride && i < words; i += data.stride)
        word[i] = data_word(fresh, i);
    return fresh;
}

record *model_adopt_clone(model *self, tinge_thread *t, void *clone, const record *original)
{
    record *copy = record_create(self, original->shape, original->words);
    copy->stamp = original->stamp;
    copy->pattern = original->pattern;
    copy->rank = original->rank;
    for (size_t i = 0; i < copy->slot_count; i++) {
        copy->edges[i] = original->edges[i];
        model_retain(copy->edges[i]);
    }

    known value = model_check(clone, copy, "clone");
    model_check_contents(t, value);
    model_restamp(self, t, value);
    return copy;
}

/* RANKED bounds the recursion. */
void model_free(model *self, record *dead)
{
    for (size_t i = 0; i < dead->slot_count; i++)
        model_release(self, dead->edges[i]);
    self->live_bytes -= shape_footprint_bytes(dead->shape, dead->words);
    self->live_objects--;
    free(dead);
}

void model_mismatch(known value, const char *where)
{
    const record *expected = value.record;
    EXPECT(is_record(expected), "a %s gave %p instead of the non-object %p", where, value.object,
           (const void *)expected);

    const char *name = layouts[expected->shape].name;
    EXPECT(is_record(value.object), "a %s gave %p instead of a %s", where, value.object, name);
    fault("a %s gave %p with stamp %#" PRIx64 " and header %#" PRIx64
          " instead of a %s of %u words with stamp %#" PRIx64,
          where, value.object, *(uint64_t *)value.object, ((uint64_t *)value.object)[-1], name,
          expected->words, expected->stamp);
}

void model_check_data(const void *object, const record *expected)
{
    const uint64_t *word = object;
    progression data = layouts[expected->shape].data;
    for (size_t i = data.first; data.stride && i < expected->words; i += data.stride) {
        EXPECT(word[i] == data_word(expected, i),
               "word %zu of the %s of %u words at %p holds %#" PRIx64 " instead of %#" PRIx64, i,
               layouts[expected->shape].name, expected->words, object, word[i],
               data_word(expected, i));
    }
}

void model_check_hash(tinge_thread *t, known value)
{
    uint64_t whole = tinge_identity_hash(t, value.object);
    uint32_t hash = (uint32_t)(whole ^ whole >> 32) | 1;
    EXPECT(!value.record->hash || value.record->hash == hash,
           "the identity hash of the %s of %u words at %p has changed",
           layouts[value.record->shape].name, value.record->words, value.object);
    value.record->hash = hash;
}

static void check_ring(tinge_thread *t, void *ring)
{
    tinge_ref *twin = tinge_load(t, (tinge_ref *)ring + RING_TWIN_WORD);
    EXPECT(twin && tinge_type_of(twin) == &twin_type, "the ring at %p has lost its twin", ring);
    void *back = tinge_load(t, twin);
    EXPECT(back == ring, "the twin of the ring at %p refers to %p", ring, back);
}

void model_check_contents(tinge_thread *t, known value)
{
    const record *expected = value.record;
    const layout *form = &layouts[expected->shape];

    EXPECT(tinge_type_of(value.object) == form->type, "the %s at %p has another type's header",
           form->name, value.object);
    EXPECT(tinge_length(value.object) == shape_length(expected->shape, expected->words),
           "the %s of %u words at %p has the length %zu", form->name, expected->words, value.object,
           tinge_length(value.object));
    EXPECT((uintptr_t)value.object % (expected->shape == SHAPE_ALIGNED ? 16 : 8) == 0,
           "the %s at %p is misaligned", form->name, value.object);

    model_check_data(value.object, expected);
    if (expected->hash)
        model_check_hash(t, value);
    if (expected->shape == SHAPE_RING)
        check_ring(t, value.object);
}
