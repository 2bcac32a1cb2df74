#include "fixture.h"

#include "../../holding.h"
#include "linked/fixed/objects.h"
#include "linked/moving/page.h"
#include "linked/references/soft.h"

#include <stdlib.h>

#define DAY_SECONDS (24 * 60 * 60)

const tinge_type cell_type = TINGE_TYPE(cell, next);
tinge_thread *me;
tinge_ref roots[ROOTS];

static tinge_handle *handle;

static void start(tinge_switch verify, tinge_switch finalizer_thread)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.mode = TINGE_MODE;
    options.max_heap_bytes = HEAP_BYTES;
    options.workers = 2;
    options.verify = verify;
    options.finalizer_thread = finalizer_thread;
    if (tinge_init(&options) != 0)
        abort();
    set_cycles_automatic(false);
    me = tinge_attach();
    for (size_t i = 0; i < ROOTS; i++)
        tinge_root_add(me, &roots[i]);
    set(QUEUE, tinge_queue_create(me));
}

void start_heap(void)
{
    start(TINGE_ON, TINGE_OFF);
}

void start_heap_unverified(void)
{
    start(TINGE_OFF, TINGE_OFF);
}

void start_heap_with_finalizer_thread(void)
{
    start(TINGE_ON, TINGE_DEFAULT);
}

cell *new_cell(long value)
{
    cell *fresh = tinge_alloc(me, &cell_type);

    if (!fresh)
        cr_assert_fail("the heap is full");
    else
        fresh->value = value;
    return fresh;
}

cell *new_pair(long value)
{
    cell *pair = new_cell(value);

    TINGE_FRAME(me, pair);
    tinge_store(me, &pair->next, new_cell(~value));
    return pair;
}

void expect_pair(cell *pair, long value)
{
    cell *companion = pair && pair->value == value ? tinge_load(me, &pair->next) : NULL;

    cr_assert(companion && companion->value == ~value, "%p is not the pair %ld", (void *)pair,
              value);
}

tinge_reference *new_reference(tinge_reference_kind kind)
{
    return tinge_reference_create(me, kind, get(TARGET), get(QUEUE), NULL);
}

size_t drain_queue(void)
{
    size_t count = 0;

    while (tinge_queue_poll(me, get(QUEUE)))
        count++;
    return count;
}

void overwrite_free_memory(void)
{
    for (long i = 0; i < 2000; i++)
        new_cell(-1);
}

void age_soft_reference(tinge_reference *reference, unsigned seconds)
{
    atomic_store(&reference->read_at,
                 tinge_soft_clock() - (uint32_t)(seconds * TINGE_SECOND >> TINGE_SOFT_TICK_SHIFT));
}

void watch(watcher how)
{
    tinge_handle_destroy(me, handle);
    handle = how == BY_HANDLE ? tinge_handle_create_weak(me, get(TARGET)) : NULL;
    if (how == BY_HANDLE)
        set(HOLDER, NULL);
    else if (how == BY_EPHEMERON)
        set(HOLDER, tinge_ephemeron_create(me, get(TARGET), get(TARGET)));
    else
        set(HOLDER, new_reference(how == BY_WEAK ? TINGE_WEAK : TINGE_SOFT));
    if (how == BY_STALE_SOFT)
        age_soft_reference(get(HOLDER), DAY_SECONDS);
}

cell *watched(watcher how)
{
    if (how == BY_HANDLE)
        return tinge_handle_get(me, handle);
    if (how == BY_EPHEMERON) {
        cell *value = tinge_ephemeron_value(me, get(HOLDER));

        cr_assert_eq(tinge_ephemeron_key(me, get(HOLDER)), value);
        return value;
    }

    cell *referent = tinge_reference_get(me, get(HOLDER));
    if (how == BY_STALE_SOFT)
        age_soft_reference(get(HOLDER), DAY_SECONDS);
    return referent;
}

uintptr_t address_of(const void *object)
{
    return tinge_colored_strip((tinge_colored){ (uintptr_t)object }).at;
}

bool is_old(const void *object)
{
    tinge_addr at = { address_of(object) };

    return !tinge_is_generational() ||
           (TINGE_MODE == TINGE_FIXED ? !tinge_block_is_young(tinge_block_of(at))
                                      : tinge_generation_at(at) == tinge_old);
}

uint64_t marked_objects(tinge_generation_id generation)
{
    tinge_generation_stats stats;

    tinge_generation_stats_get(generation, &stats, sizeof stats);
    return stats.marked_objects;
}

tinge_reference_stats counts_of(tinge_reference_kind kind)
{
    tinge_reference_stats stats;

    tinge_reference_stats_get(kind, &stats, sizeof stats);
    return stats;
}

void join(pthread_t thread)
{
    tinge_blocking_begin(me);
    pthread_join(thread, NULL);
    tinge_blocking_end(me);
}
