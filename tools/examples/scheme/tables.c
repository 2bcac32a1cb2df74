/* tables.c: hash tables keyed by identity. Threads that share one must lock it.
 *
 * Identity hashes survive moves, so a collection never makes a table rehash. A weak table binds
 * with ephemerons, so that a value which refers to its own key does not keep it alive. Reading a
 * key would keep it for the current cycle, so searching and sweeping only ask about it. */
#include "scheme.h"

#define LEAST_BUCKETS 8

typedef struct entry {
    tinge_ref next;
    tinge_ref binding; /* a pair or an ephemeron */
    uint64_t hash;
} entry;

typedef struct table {
    tinge_ref buckets;
    size_t entries; /* dead ones included */
    bool weak;
} table;

static const tinge_type entry_type = TINGE_TYPE(entry, next, binding);
static const tinge_type table_type = TINGE_TYPE(table, buckets);

/* A dead key is NULL. */
static bool has_key(vm *m, entry *link, value key)
{
    value binding = tinge_load(m->t, &link->binding);
    if (is_a(binding, &pair_type))
        return car(m, binding) == key;
    return tinge_ephemeron_has_key(m->t, binding, key);
}

static value key_of(vm *m, entry *link)
{
    value binding = tinge_load(m->t, &link->binding);
    return is_a(binding, &pair_type) ? car(m, binding) : tinge_ephemeron_key(m->t, binding);
}

static value value_of(vm *m, entry *link)
{
    value binding = tinge_load(m->t, &link->binding);
    return is_a(binding, &pair_type) ? cdr(m, binding) : tinge_ephemeron_value(m->t, binding);
}

static tinge_ref *bucket_for(vm *m, table *self, uint64_t hash)
{
    tinge_ref *buckets = tinge_load(m->t, &self->buckets);
    return &buckets[(size_t)((__uint128_t)hash * tinge_length(buckets) >> 64)];
}

/* The slot that holds the key's entry, or the NULL at the end of its bucket. */
static tinge_ref *find(vm *m, value map, value key)
{
    tinge_ref *slot = bucket_for(m, expect(m, map, &table_type), tinge_identity_hash(m->t, key));
    for (entry *link; (link = tinge_load(m->t, slot)) && !has_key(m, link, key);)
        slot = &link->next;
    return slot;
}

static void insert(vm *m, table *self, entry *link)
{
    tinge_ref *bucket = bucket_for(m, self, link->hash);
    tinge_store(m->t, &link->next, tinge_load(m->t, bucket));
    tinge_store(m->t, bucket, link);
    self->entries++;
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
        for (entry *link = tinge_load(t, &old[i]), *next; link; link = next) {
            next = tinge_load(t, &link->next);
            if (!has_key(m, link, NULL))
                insert(m, self, link);
        }
        tinge_poll(t);
    }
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

static void add(vm *m, table *self, value key, value datum)
{
    entry *link = NULL;
    TINGE_FRAME(m->t, self, key, datum, link);
    make_room(m, self);
    link = allocated(m, tinge_alloc(m->t, &entry_type));
    link->hash = tinge_identity_hash(m->t, key);
    tinge_store(m->t, &link->binding,
                self->weak ? allocated(m, tinge_ephemeron_create(m->t, key, datum))
                           : cons(m, key, datum));
    insert(m, self, link);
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
    entry *link = tinge_load(m->t, find(m, args[0], args[1]));
    if (link)
        return value_of(m, link);
    return count > 2 ? args[2] : FALSE;
}

PRIMITIVE(table_set)
{
    entry *link = tinge_load(m->t, find(m, args[0], args[1]));
    value binding = link ? tinge_load(m->t, &link->binding) : NULL;
    if (!binding)
        add(m, args[0], args[1], args[2]);
    else if (is_a(binding, &pair_type))
        tinge_store(m->t, &((pair *)binding)->cdr, args[2]);
    else
        tinge_ephemeron_set_value(m->t, binding, args[2]);
    return args[2];
}

PRIMITIVE(table_remove)
{
    tinge_ref *slot = find(m, args[0], args[1]);
    entry *link = tinge_load(m->t, slot);
    if (link) {
        tinge_store(m->t, slot, tinge_load(m->t, &link->next));
        ((table *)args[0])->entries--;
    }
    return UNSPECIFIED;
}

/* A list of (key . value), in no set order. */
PRIMITIVE(table_to_list)
{
    tinge_ref *buckets = tinge_load(m->t, &((table *)expect(m, args[0], &table_type))->buckets);
    entry *link = NULL;
    value list = NIL;
    TINGE_FRAME(m->t, buckets, link, list);

    for (size_t i = 0; i < tinge_length(buckets); i++) {
        for (link = tinge_load(m->t, &buckets[i]); link; link = tinge_load(m->t, &link->next)) {
            value key = key_of(m, link);
            if (!key)
                continue;
            value item = cons(m, key, value_of(m, link));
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
