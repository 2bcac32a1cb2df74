/* cache.c: a server's latency. Requests read and replace values in a large hash table. The same
 * table is the graph for the measures of pauses against live data and of marking speed. */
#include <string.h>

#include "bench/workloads/workloads.h"

#define PATTERN_BYTES 544

typedef struct value {
    rt_ref payload;
    uint64_t length;
} value;

typedef struct entry {
    rt_ref next, value;
    uint64_t key;
} entry;

typedef struct cache {
    rt_ref *buckets; /* in a frame of whoever owns the cache */
    uint64_t size;
    uint8_t pattern[PATTERN_BYTES];
} cache;

static const rt_type value_type = RT_TYPE(value, payload);
static const rt_type entry_type = RT_TYPE(entry, next, value);

static rt_ref *bucket_of(const cache *c, uint64_t key)
{
    return &c->buckets[((key * UINT64_C(0x9E3779B97F4A7C15)) >> 32) % c->size];
}

static value *make_value(mutator *m, const cache *c)
{
    rt_thread *t = m->t;
    uint64_t r = next_random(&m->random);
    uint64_t length = CACHE_SHORTEST + (r & 255);
    uint8_t *payload = rt_new_bytes(t, length);

    memcpy(payload, c->pattern + ((r >> 8) & 255), length);
    RT_FRAME(t, payload);

    value *v = rt_new(t, &value_type);
    v->length = length;
    rt_store(t, &v->payload, payload);
    return v;
}

static void build(mutator *m, cache *c)
{
    rt_thread *t = m->t;
    value *v = NULL;
    RT_FRAME(t, v);

    for (uint64_t i = 0; i < PATTERN_BYTES; i++)
        c->pattern[i] = cache_pattern(i);
    c->size = m->plan->size;
    c->buckets = rt_new_refs(t, c->size);

    for (uint64_t key = 0; key < c->size; key++) {
        v = make_value(m, c);

        entry *e = rt_new(t, &entry_type);
        rt_ref *bucket = bucket_of(c, key);
        e->key = key;
        rt_store(t, &e->value, v);
        rt_store(t, &e->next, rt_load(t, bucket));
        rt_store(t, bucket, e);
    }
}

static entry *find(mutator *m, const cache *c)
{
    uint64_t key = (next_random(&m->random) >> 1) % c->size;
    entry *e = rt_load(m->t, bucket_of(c, key));

    while (e->key != key)
        e = rt_load(m->t, &e->next);
    return e;
}

static void replace_value(mutator *m, const cache *c)
{
    rt_thread *t = m->t;
    entry *e = find(m, c);
    RT_FRAME(t, e);
    value *fresh = make_value(m, c);

    if (RT_FREES) {
        value *old = rt_load(t, &e->value);

        rt_free(rt_load(t, &old->payload));
        rt_free(old);
    }
    rt_store(t, &e->value, fresh);
}

static void request(mutator *m, void *state)
{
    const cache *c = state;

    for (int i = 0; i < CACHE_READS; i++) {
        value *v = rt_load(m->t, &find(m, c)->value);
        const uint8_t *payload = rt_load(m->t, &v->payload);

        m->sum += v->length + payload[0] + payload[v->length - 1];
    }
    replace_value(m, c);
    scratch_request(m, NULL);
}

void run_cache(mutator *m)
{
    cache c = { 0 };
    RT_FRAME(m->t, c.buckets);

    build(m, &c);
    serve_requests(m, request, &c);
}

void run_pauses(mutator *m)
{
    cache c = { 0 };
    RT_FRAME(m->t, c.buckets);

    build(m, &c);
    serve_during_collections(m, request, &c);
}

void run_mark(mutator *m)
{
    cache c = { 0 };
    RT_FRAME(m->t, c.buckets);

    build(m, &c);

    /* Sees out any cycle that the building began, so that the window holds whole ones. */
    collect_together(m);
    window_open(m);
    for (; m->index == 0 && mutator_continues(m, 1); m->operations++)
        rt_collect(m->t);
    window_close(m);

    m->operations = m->plan->operations;
    for (int i = 0; i < MARK_CHECK_REQUESTS; i++)
        request(m, &c);
}
