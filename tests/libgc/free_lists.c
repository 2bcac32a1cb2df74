/* free_lists.c: many objects at a time, which the client hands out itself. */
#include "harness.h"

static size_t check_fresh_list(void *list, size_t bytes, bool zeroed)
{
    size_t count = 0;

    for (; list; list = GC_NEXT(list), count++) {
        CHECK(GC_base(list) == list && GC_size(list) >= bytes);
        CHECK(!zeroed || is_filled((void **)list + 1, 0, bytes - sizeof(void *)));
    }
    return count;
}

TEST(a_list_holds_zeroed_objects_of_the_size)
{
    for (size_t bytes = 8; bytes <= 100 * KIB; bytes *= 3) {
        churn(64 * KIB);
        collect();
        CHECK(check_fresh_list(GC_malloc_many(bytes), bytes, true) > 0);
    }
    CHECK(check_fresh_list(GC_malloc_many(200), 200, true) > 1);
}

TEST(a_list_of_any_kind_has_that_kind)
{
    int kinds[] = { GC_I_PTRFREE, GC_I_NORMAL,
                    (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1) };

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t granules = 1; granules < GC_TINY_FREELISTS; granules++) {
            void *list = NULL;
            GC_generic_malloc_many(granules * GC_GRANULE_BYTES, kinds[i], &list);
            CHECK(check_fresh_list(list, granules * GC_GRANULE_BYTES, i > 0) > 0);
            CHECK(GC_get_kind_and_size(list, NULL) == kinds[i]);
        }
}

TEST(the_head_keeps_a_whole_list)
{
    void *list = GC_malloc_many(sizeof(probe));
    size_t count = check_fresh_list(list, sizeof(probe), true);

    collect();
    churn(2 * MIB);
    collect();
    CHECK(check_fresh_list(list, sizeof(probe), true) == count);
}

static void *lists[GC_TINY_FREELISTS], *kept[HERD];

static probe *make_inline(size_t index)
{
    void *object;

    GC_MALLOC_WORDS(object, sizeof(probe) / sizeof(void *) + 2, lists);
    CHECK(is_filled(object, 0, sizeof(probe)));
    if (index % 50 == 0) {
        collect();
        churn(64 * KIB);
    }
    return probe_seal(kept[index] = object, index);
}

TEST(inline_objects_live_and_die_like_others)
{
    herd *held = herd_make(make_inline);

    CHECK_KEPT(held);
    fill(kept, 0, sizeof kept);
    CHECK_RECLAIMED(held);
}

/* Inline allocation asks for whole granules, so even the last word may hold a pointer. */
TEST(both_words_of_an_inline_pair_are_scanned, .uninitialized = true)
{
    void *list = NULL;

    GC_set_all_interior_pointers(0);
    GC_init();
    herd *held = herd_in(kept);
    for (size_t i = 0; i < HERD; i++) {
        void *pair;
        GC_CONS(pair, kept[i], list, lists);
        list = pair;
        kept[i] = NULL;
    }
    CHECK_KEPT(held);
    GC_reachable_here(list);
}

TEST(lists_alone_start_collections_and_are_counted)
{
    GC_word before = GC_get_gc_no();
    size_t bytes = 0;

    while (bytes < 128 * MIB)
        for (void *list = GC_malloc_many(360), *next; list; list = next, bytes += 360) {
            next = GC_NEXT(list);
            GC_NEXT(list) = NULL;
        }
    CHECK(GC_get_gc_no() > before && GC_get_heap_size() < 96 * MIB);
    CHECK(GC_get_total_bytes() > 120 * MIB);
}
