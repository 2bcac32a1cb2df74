/* interior.c: pointers into objects, with and without the setting that accepts them all. */
#include "harness.h"

static void *in_data[HERD];

TEST(any_pointer_into_an_object_or_just_past_it_counts)
{
    static const size_t offsets[] = { 1, 8, sizeof(probe) - 1, sizeof(probe) };
    void **in_heap = GC_malloc(HERD * sizeof(void *));

    CHECK(GC_get_all_interior_pointers() == 1 && GC_all_interior_pointers == 1);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        CHECK_KEPT(herd_spread(in_heap, 1, offsets[i]));
        CHECK_KEPT(herd_spread(in_data, 1, offsets[i]));
    }
    GC_reachable_here(in_heap);
}

static probe *make_large_held_at_its_end(size_t index)
{
    size_t bytes = index % 40 ? 5 * KIB : 200 * KIB;
    char *object = GC_malloc_atomic(bytes);

    in_data[index] = object + bytes - 1;
    return probe_seal(object, index);
}

TEST(a_pointer_far_into_a_large_object_counts)
{
    CHECK_KEPT(herd_make(make_large_held_at_its_end));
    GC_reachable_here(in_data);
}

static void check_only_displacements_count(void)
{
    GC_init();
    GC_register_displacement(2);
    GC_register_displacement(16);
    CHECK(GC_get_all_interior_pointers() == 0 && GC_all_interior_pointers == 0);

    void **in_heap = GC_malloc(HERD * sizeof(void *)), *on_stack[HERD];
    CHECK_KEPT(herd_spread(in_heap, 1, 0));
    CHECK_KEPT(herd_spread(in_heap, 1, 2));
    CHECK_KEPT(herd_spread(in_heap, 1, 16));
    CHECK_KEPT(herd_spread(in_data, 1, 2));
    CHECK_KEPT(herd_spread(on_stack, 1, 27));
    CHECK_RECLAIMED(herd_spread(in_heap, 1, 24));
    GC_reachable_here(in_heap);
    GC_reachable_here(on_stack);
}

TEST(interior_pointers_can_be_limited_by_a_call, .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    check_only_displacements_count();
}

TEST(interior_pointers_can_be_limited_by_a_variable, .uninitialized = true)
{
    GC_all_interior_pointers = 0;
    check_only_displacements_count();
}

TEST(without_interior_pointers_no_byte_is_added, .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    for (size_t bytes = 16; bytes <= 128; bytes += 16)
        CHECK(GC_size(GC_malloc(bytes)) == bytes);
}
