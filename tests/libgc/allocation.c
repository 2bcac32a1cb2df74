/* allocation.c: the ordinary kinds of object, their sizes, and what is scanned in each. */
#include "harness.h"

static const size_t sizes[] = { 0,    1,    8,    15,    16,    17,    255,    256,
                                2047, 2048, 4096, 32767, 32768, 70000, 3 * MIB };

TEST(the_first_allocation_starts_the_collector, .uninitialized = true)
{
    CHECK(!GC_is_init_called());
    void **slots = GC_malloc(HERD * sizeof(void *));
    CHECK(GC_is_init_called());
    herd *held = herd_in(slots);
    GC_init();
    CHECK_KEPT(held);
    GC_reachable_here(slots);
}

TEST(the_first_collection_starts_the_collector, .uninitialized = true)
{
    GC_gcollect();
    CHECK(GC_is_init_called() && GC_get_gc_no() > 0);
}

TEST(the_macros_of_the_manual_work, .uninitialized = true)
{
    GC_INIT();
    probe *object = probe_seal(GC_NEW(probe), 1);
    object->next = GC_STRDUP("text");
    object = GC_REALLOC(object, 1000);
    collect();
    CHECK(strcmp(object->next, "text") == 0);
    GC_FREE(GC_MALLOC_ATOMIC(10));
    GC_PTR_STORE_AND_DIRTY(&object->next, object);
    CHECK(object->next == object);
}

TEST(reused_memory_is_zeroed_and_aligned)
{
    void *(*const allocators[])(size_t) = { GC_malloc, GC_malloc_uncollectable,
                                            GC_malloc_ignore_off_page };

    for (size_t round = 0; round < 4 * COUNT_OF(allocators); round++) {
        void *(*allocate)(size_t) = allocators[round % COUNT_OF(allocators)];
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            void *object = allocate(sizes[i]);
            CHECK(is_filled(object, 0, sizes[i]) && (uintptr_t)object % 16 == 0);
            fill(object, 0xff, sizes[i]);
            if (round % 2 || allocate == GC_malloc_uncollectable)
                GC_free(object);
        }
        collect();
    }
}

TEST(every_byte_of_an_object_leads_to_its_base)
{
    void *(*const allocators[])(size_t) = { GC_malloc, GC_malloc_atomic, GC_malloc_uncollectable,
                                            GC_malloc_atomic_uncollectable };

    for (size_t kind = 0; kind < COUNT_OF(allocators); kind++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            char *object = allocators[kind](sizes[i]);
            CHECK(object && GC_size(object) >= sizes[i] && GC_size(object) <= 2 * sizes[i] + 32);
            CHECK(GC_base(object) == object && GC_base(object + sizes[i] / 2) == object);
            CHECK(GC_base(object + GC_size(object) - 1) == object);
            CHECK(GC_is_heap_ptr(object + sizes[i] / 2) && GC_is_visible(object) == object);
            CHECK(object >= (char *)GC_least_plausible_heap_addr);
            CHECK(object + sizes[i] <= (char *)GC_greatest_plausible_heap_addr);
        }
}

TEST(other_memory_is_not_the_heap)
{
    static int in_data;
    int on_stack;
    void *others[] = { NULL, &in_data, &on_stack, unscanned_words(1), (void *)-16 };

    CHECK(GC_malloc(1));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK(!GC_base(others[i]) && !GC_is_heap_ptr(others[i]));
}

TEST(empty_objects_are_distinct)
{
    void *first = GC_malloc(0), *second = GC_malloc(0);

    CHECK(first && second && first != second);
}

TEST(normal_objects_are_scanned_to_their_last_word)
{
    for (size_t stride = 1; stride <= 1024; stride *= 32) {
        void **slots = GC_malloc(((HERD - 1) * stride + 1) * sizeof(void *));
        herd *held = herd_spread(slots, stride, 0);
        CHECK_KEPT(held);
        fill(slots, 0, HERD * stride * sizeof(void *) - (stride - 1) * sizeof(void *));
        CHECK_RECLAIMED(held);
    }
}

TEST(a_long_list_is_marked_to_its_end)
{
    void **list = GC_malloc(HERD * sizeof(void *));
    herd *held = herd_in(list);

    for (int i = 0; i < 300000; i++) {
        void **front = GC_malloc(sizeof(void *));
        *front = list;
        list = front;
    }
    CHECK_KEPT(held);
    GC_reachable_here(list);
}

TEST(atomic_objects_are_not_scanned)
{
    void *(*const allocators[])(size_t) = { GC_malloc_atomic, GC_malloc_atomic_ignore_off_page,
                                            GC_malloc_atomic_uncollectable };

    for (size_t kind = 0; kind < COUNT_OF(allocators); kind++)
        for (size_t stride = 1; stride <= 64; stride *= 64) {
            void **slots = allocators[kind](HERD * stride * sizeof(void *));
            CHECK_RECLAIMED(herd_spread(slots, stride, 0));
            CHECK(GC_base(slots) == slots && slots[0]);
        }
}

TEST(an_object_that_ignores_far_pointers_is_still_scanned)
{
    void **slots = GC_malloc_ignore_off_page(HERD * 64 * sizeof(void *));

    CHECK_KEPT(herd_spread(slots, 64, 0));
    GC_reachable_here(slots);
}

static probe *make_atomic_uncollectable(size_t index)
{
    return probe_seal(GC_malloc_atomic_uncollectable(sizeof(probe)), index);
}

TEST(atomic_uncollectable_objects_need_no_pointer)
{
    CHECK_KEPT(herd_make(make_atomic_uncollectable));
}

static GC_hidden_pointer holders[HERD];

static probe *make_held_by_uncollectable(size_t index)
{
    void **holder = GC_malloc_uncollectable(index % 50 ? 16 : 40 * KIB);

    holders[index] = GC_HIDE_POINTER(holder);
    holder[1] = probe_create(index);
    return holder[1];
}

TEST(uncollectable_objects_are_roots_until_freed)
{
    herd *held = herd_make(make_held_by_uncollectable);

    CHECK_KEPT(held);
    for (size_t i = 0; i < HERD; i++)
        GC_free(GC_REVEAL_POINTER(holders[i]));
    CHECK_RECLAIMED(held);
}

static probe *make_cycle(size_t index)
{
    probe *first = probe_create(index), *second = probe_create(index);

    first->next = second;
    second->next = first;
    return first;
}

TEST(cycles_are_reclaimed)
{
    CHECK_RECLAIMED(herd_make(make_cycle));
}

TEST(strings_are_copied_into_the_heap)
{
    char unterminated[3] = { 'a', 'b', 'c' };
    char *copy = GC_strdup("a string");

    CHECK(strcmp(copy, "a string") == 0 && GC_base(copy) == copy);
    CHECK(strcmp(GC_strdup(""), "") == 0 && !GC_strdup(NULL));
    CHECK(strcmp(GC_strndup(copy, 3), "a s") == 0 && strcmp(GC_strndup(copy, 99), copy) == 0);
    CHECK(strcmp(GC_strndup(unterminated, 2), "ab") == 0);
}

static void *aligned[HERD];

static probe *make_aligned(size_t index)
{
    size_t alignment = (size_t)8 << index % 10;
    void *object = NULL;

    if (index % 20 < 10)
        object = GC_memalign(alignment, sizeof(probe));
    else
        CHECK(GC_posix_memalign(&object, alignment, sizeof(probe)) == 0);
    aligned[index] = object;
    CHECK(is_filled(object, 0, sizeof(probe)) && (uintptr_t)aligned[index] % alignment == 0);
    return probe_seal(object, index);
}

TEST(aligned_objects_are_aligned_and_collected)
{
    herd *held = herd_make(make_aligned);
    void *untouched = NULL;

    CHECK_KEPT(held);
    fill(aligned, 0, sizeof aligned);
    CHECK_RECLAIMED(held);
    CHECK(GC_posix_memalign(&untouched, 24, 8) == EINVAL && !untouched);
}
