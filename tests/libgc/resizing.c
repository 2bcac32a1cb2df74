/* resizing.c: GC_realloc and GC_free. */
#include "harness.h"

TEST(realloc_keeps_the_contents_and_zeroes_the_rest)
{
    size_t bytes = 1;
    char *object = GC_realloc(NULL, bytes);

    CHECK(is_filled(object, 0, bytes));
    for (size_t larger = 2; larger < 4 * MIB; bytes = larger, larger += larger / 3 + 1) {
        fill(object, 0x5a, bytes);
        object = GC_realloc(object, larger);
        CHECK(is_filled(object, 0x5a, bytes) && is_filled(object + bytes, 0, larger - bytes));
    }
    fill(object, 0x5a, bytes);
    for (; bytes > 0; bytes = bytes * 2 / 3) {
        object = GC_realloc(object, bytes);
        CHECK(is_filled(object, 0x5a, bytes));
    }
    CHECK(!GC_realloc(object, 0));
}

TEST(what_realloc_cut_off_comes_back_zeroed)
{
    for (size_t bytes = 64; bytes <= MIB; bytes *= 4) {
        size_t kept = bytes * 7 / 8;
        char *object = GC_malloc(bytes);
        fill(object, 0x5a, bytes);
        object = GC_realloc(GC_realloc(object, kept), bytes);
        CHECK(is_filled(object, 0x5a, kept) && is_filled(object + kept, 0, bytes - kept));
    }
}

TEST(realloc_keeps_an_object_scanned)
{
    void **slots = GC_realloc(GC_malloc(8), HERD * sizeof(void *));
    herd *held = herd_in(slots);

    slots = GC_realloc(slots, MIB);
    CHECK_KEPT(held);
    GC_reachable_here(slots);
}

TEST(realloc_keeps_an_object_atomic)
{
    void **slots = GC_realloc(GC_malloc_atomic(8), HERD * sizeof(void *));

    CHECK_RECLAIMED(herd_in(slots));
    GC_reachable_here(slots);
}

static probe *make_grown_uncollectable(size_t index)
{
    return probe_seal(GC_realloc(GC_malloc_uncollectable(8), 300), index);
}

TEST(realloc_keeps_an_object_uncollectable)
{
    CHECK_KEPT(herd_make(make_grown_uncollectable));
}

TEST(a_failed_realloc_leaves_the_object)
{
    probe *object = probe_create(7);
    volatile size_t too_much = SIZE_MAX / 2;

    GC_set_warn_proc(GC_ignore_warn_proc);
    CHECK(!GC_realloc(object, too_much));
    churn(MIB);
    CHECK(probe_is_intact(object));
}

TEST(freed_memory_is_reused_without_a_collection)
{
    GC_disable();
    GC_free(NULL);
    for (int i = 0; i < 200000; i++)
        GC_free(GC_malloc_atomic(1000));
    for (int i = 0; i < 200; i++)
        GC_free(GC_malloc_atomic(MIB));
    CHECK(GC_get_heap_size() < 64 * MIB);
}

static void *free_all(void *objects)
{
    for (size_t i = 0; i < HERD; i++)
        GC_free(((void **)objects)[i]);
    return NULL;
}

/* The stale pointers mark the freed objects, which must not then be handed out twice. */
TEST(objects_freed_by_another_thread_are_handed_out_once)
{
    void **stale = GC_malloc(HERD * sizeof(void *));
    static probe *fresh[20000];

    for (size_t i = 0; i < HERD; i++)
        stale[i] = probe_create(i);
    join_thread(start_thread(free_all, stale));
    for (size_t i = 0; i < COUNT_OF(fresh); i++) {
        if (i % 5000 == 0)
            collect();
        fresh[i] = probe_create(i);
    }
    for (size_t i = 0; i < COUNT_OF(fresh); i++)
        CHECK(probe_is_intact(fresh[i]) && fresh[i]->index == i);
    GC_reachable_here(stale);
}

#define FREED_OBJECTS ((size_t)100000)

static atomic_uint pauses;

static void count_pauses(GC_EventType event)
{
    pauses += event == GC_EVENT_POST_START_WORLD;
}

/* GC_free hosts no pause, so the marking cannot end meanwhile. */
TEST(of_what_is_freed_during_a_marking_only_a_little_waits, .tinge_only = true, .once = true,
     .settings = "TINGE_COLLECT_EVERY=1G")
{
    void **objects = GC_malloc(FREED_OBJECTS * sizeof *objects);
    size_t waiting_bytes = 0;

    for (size_t i = 0; i < FREED_OBJECTS; i++)
        objects[i] = probe_create(i);
    collect();
    GC_set_on_collection_event(count_pauses);
    GC_enable_incremental();
    GC_start_incremental_collection();
    while (!pauses) {
        usleep(1000); /* so that it never allocates enough to wait for the cycle's end */
        CHECK(GC_malloc_many(16));
    }

    for (size_t i = 0; i < FREED_OBJECTS; i++)
        GC_free(objects[i]);
    for (size_t i = 0; i < FREED_OBJECTS; i++)
        waiting_bytes += GC_size(objects[i]);
    CHECK(pauses == 1 && waiting_bytes > 0 && waiting_bytes <= MIB);

    fill(objects, 0, FREED_OBJECTS * sizeof *objects);
    collect();
    CHECK_KEPT(herd_in(objects));
    GC_reachable_here(objects);
}

static void *volatile doomed;
static size_t size_after_free = SIZE_MAX;

static struct GC_ms_entry *free_the_doomed(GC_word *object, struct GC_ms_entry *top,
                                           struct GC_ms_entry *limit, GC_word argument)
{
    (void)object, (void)limit, (void)argument;
    for (void **next; doomed; doomed = next) {
        next = *(void **)doomed;
        GC_free(doomed);
        size_after_free = GC_size(doomed);
    }
    return top;
}

TEST(a_mark_procedure_may_free_without_waiting_for_itself, .tinge_only = true)
{
    unsigned kind =
        GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(free_the_doomed), 0), 0, 1);

    for (size_t bytes = 0; bytes < 2 * MIB; bytes += 1000) {
        void **cell = GC_malloc(1000);

        *cell = doomed;
        doomed = cell;
    }

    void *volatile owner = GC_generic_malloc(16, (int)kind);
    collect();
    CHECK(owner && !doomed && size_after_free == 0);
}

TEST(a_list_of_uncollectable_objects_is_counted, .tinge_only = true)
{
    size_t before = GC_get_non_gc_bytes();
    void *list = NULL;

    GC_generic_malloc_many(32, 2, &list);
    CHECK(GC_get_non_gc_bytes() > before);
    for (void *next; list; list = next) {
        next = GC_NEXT(list);
        GC_free(list);
    }
    CHECK(GC_get_non_gc_bytes() == before);
}
