/* tables.c: hash tables keyed by identity. Threads that share one must lock it.
 *
 * A bucket is a list of entries. An entry is a pair, or in a weak table an ephemeron, so that a
 * value which refers to its own key does not keep it alive. Identity hashes survive moves, so a
 * collection never makes a table rehash. */
#include "scheme.h"

#define LEAST_BUCKETS 8

typedef struct table {
    tinge_ref buckets;
    size_t entries; /* dead ones included */
    bool weak;
} table;

static const tinge_type table_type = TINGE_TYPE(table, buckets);

/* NULL once the key is dead. */
static value key_of(vm *m, value entry)
{
    return is_a(entry, &pair_type) ? car(m, entry) : tinge_ephemeron_key(m->t, entry);
}

static value value_of(vm *m, value entry)
{
    return is_a(entry, &pair_type) ? cdr(m, entry) : tinge_ephemeron_value(m->t, entry);
}

/* Buckets end in NULL, so that a new vector is ready to use. */
static tinge_ref *bucket_for(vm *m, tinge_ref *buckets, value key)
{
    __uint128_t hash = tinge_identity_hash(m->t, key);
    return &buckets[(size_t)(hash * tinge_length(buckets) >> 64)];
}

/* The slot that holds the key's link of its bucket, or the NULL at the bucket's end. */
static tinge_ref *find(vm *m, value map, value key)
{
    table *self = expect(m, map, &table_type);
    tinge_ref *slot = bucket_for(m, tinge_load(m->t, &self->buckets), key);
    for (pair *link; (link = tinge_load(m->t, slot)) && key_of(m, car(m, link)) != key;)
        slot = &link->cdr;
    return slot;
}

/* Moves the live entries into new buckets. */
static void rebuild(vm *m, table *self, size_t bucket_count)
{
    tinge_thread *t = m->t;
    tinge_ref *old = tinge_load(t, &self->buckets);
    TINGE_FRAME(t, self, old);
    tinge_store(t, &self->buckets, make_vector(m, bucket_count));

    self->entries = 0;
    for (size_t i = 0; old && i < tinge_length(old); i++) {
        for (pair *link = tinge_load(t, &old[i]), *next; link; link = next) {
            next = cdr(m, link);
            value key = key_of(m, car(m, link));
            if (!key)
                continue;
            tinge_ref *bucket = bucket_for(m, tinge_load(t, &self->buckets), key);
            tinge_store(t, &link->cdr, tinge_load(t, bucket));
            tinge_store(t, bucket, link);
            self->entries++;
        }
        tinge_poll(t);
    }
}

static value make_table(vm *m, bool weak)
{
    table *fresh = allocated(m, tinge_alloc(m->t, &table_type));
    TINGE_FRAME(m->t, fresh);
    fresh->weak = weak;
    rebuild(m, fresh, LEAST_BUCKETS);
    return fresh;
}

PRIMITIVE(make_strong_table)
{
    return make_table(m, false);
}

PRIMITIVE(make_weak_table)
{
    return make_table(m, true);
}

PRIMITIVE(table_ref)
{
    value link = tinge_load(m->t, find(m, args[0], args[1]));
    if (link)
        return value_of(m, car(m, link));
    return count > 2 ? args[2] : FALSE;
}

PRIMITIVE(table_remove)
{
    tinge_ref *slot = find(m, args[0], args[1]);
    value link = tinge_load(m->t, slot);
    if (link) {
        tinge_store(m->t, slot, cdr(m, link));
        ((table *)args[0])->entries--;
    }
    return UNSPECIFIED;
}

/* A weak table that has filled up may hold mostly dead entries, and then it shrinks. */
static void make_room(vm *m, table *self)
{
    TINGE_FRAME(m->t, self);
    size_t bucket_count = tinge_length(tinge_load(m->t, &self->buckets));
    if (self->entries < 2 * bucket_count)
        return;
    if (self->weak)
        rebuild(m, self, bucket_count);
    rebuild(m, self, LEAST_BUCKETS + self->entries);
}

PRIMITIVE(table_set)
{
    tinge_thread *t = m->t;
    value link = tinge_load(t, find(m, args[0], args[1]));
    bool weak = ((table *)args[0])->weak;
    if (link && weak) {
        tinge_ephemeron_set_value(t, car(m, link), args[2]);
    } else if (link) {
        tinge_store(t, &((pair *)car(m, link))->cdr, args[2]);
    } else {
        make_room(m, args[0]);
        value entry = weak ? allocated(m, tinge_ephemeron_create(t, args[1], args[2]))
                           : cons(m, args[1], args[2]);
        tinge_store(t, find(m, args[0], args[1]), cons(m, entry, NULL));
        ((table *)args[0])->entries++;
    }
    return args[2];
}

/* A list of (key . value), in no set order. */
PRIMITIVE(table_to_list)
{
    tinge_ref *buckets = tinge_load(m->t, &((table *)expect(m, args[0], &table_type))->buckets);
    value link = NULL;
    value list = NIL;
    TINGE_FRAME(m->t, buckets, link, list);

    for (size_t i = 0; i < tinge_length(buckets); i++) {
        for (link = tinge_load(m->t, &buckets[i]); link; link = cdr(m, link)) {
            value key = key_of(m, car(m, link));
            if (!key)
                continue;
            value item = cons(m, key, value_of(m, car(m, link)));
            list = cons(m, item, list);
        }
        tinge_poll(m->t);
    }
    return list;
}

const primitive table_primitives[] = {
    { "make-hash-table", make_strong_table, 0, 1 },
    { "make-weak-key-hash-table", make_weak_table, 0, 1 },
    { "hashq-ref", table_ref, 2, 3 },
    { "hashq-set!", table_set, 3, 3 },
    { "hashq-remove!", table_remove, 2, 2 },
    { "hash-table->alist", table_to_list, 1, 1 },
    { 0 },
};
