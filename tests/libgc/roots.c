/* roots.c: where pointers count, and which of them. */
#include "harness.h"

#include <dlfcn.h>

static void *zeroed_data[HERD];
static void *given_data[HERD] = { given_data };

TEST(variables_are_roots)
{
    herd *first = herd_in(zeroed_data), *second = herd_in(given_data);

    CHECK_KEPT(first);
    CHECK_KEPT(second);
    fill(zeroed_data, 0, sizeof zeroed_data);
    CHECK_RECLAIMED(first);
}

TEST(the_stack_is_a_root)
{
    void *locals[HERD];

    CHECK_KEPT(herd_in(locals));
    GC_reachable_here(locals);
}

TEST(memory_from_malloc_is_not_a_root)
{
    CHECK_RECLAIMED(herd_in(unscanned_words(HERD)));
}

TEST(a_loaded_library_is_a_root_until_it_is_closed)
{
    collect();
    void *library = GC_dlopen(PLUGIN, RTLD_NOW);
    CHECK(library && !GC_dlopen("/no/such/library.so", RTLD_NOW));
    herd *held = herd_in(dlsym(library, "plugin_slots"));
    CHECK_KEPT(held);
    CHECK(dlclose(library) == 0);
    CHECK_RECLAIMED(held);
}

TEST(a_library_from_plain_dlopen_is_a_root)
{
    collect();
    void *library = dlopen(PLUGIN, RTLD_NOW);
    CHECK(library);
    CHECK_KEPT(herd_in(dlsym(library, "plugin_slots")));
}

TEST(added_roots_count_until_removed)
{
    void **slots = unscanned_words(3 * HERD);
    herd *first = herd_in(slots), *between = herd_in(slots + HERD);
    herd *last = herd_in(slots + 2 * HERD);

    GC_add_roots(slots, slots + HERD);
    GC_add_roots(slots, slots + HERD);
    GC_add_roots(slots + 2 * HERD, slots + 3 * HERD);
    CHECK_KEPT(first);
    CHECK_RECLAIMED(between);
    GC_remove_roots(slots, slots + HERD);
    CHECK_RECLAIMED(first);
    CHECK_KEPT(last);
}

TEST(only_roots_wholly_inside_a_range_are_removed)
{
    void **slots = unscanned_words(HERD + 2);
    herd *held = herd_in(slots + 1);

    GC_add_roots((char *)slots + 3, (char *)(slots + HERD + 1) + 3);
    GC_remove_roots(slots, slots + HERD / 2);
    CHECK_KEPT(held);
    GC_remove_roots(slots, slots + HERD + 2);
    CHECK_RECLAIMED(held);
}

TEST(many_small_roots_can_be_added)
{
    void **slots = unscanned_words(2 * HERD);
    herd *held = herd_spread(slots, 2, 0);

    for (size_t i = 0; i < HERD; i++)
        GC_add_roots(slots + 2 * i, slots + 2 * i + 1);
    CHECK_KEPT(held);
    GC_remove_roots(slots, slots + 2 * HERD);
    CHECK_RECLAIMED(held);
}

TEST(roots_can_be_added_before_the_start, .uninitialized = true)
{
    void **slots = unscanned_words(HERD);

    GC_add_roots(slots, slots + HERD);
    CHECK_KEPT(herd_in(slots));
}

TEST(clearing_the_roots_forgets_those_added)
{
    void **before = unscanned_words(HERD), **after = unscanned_words(HERD);

    GC_add_roots(before, before + HERD);
    GC_clear_roots();
    GC_add_roots(after, after + HERD);
    CHECK_RECLAIMED(herd_in(before));
    CHECK_KEPT(herd_in(after));
}

TEST(excluded_variables_are_not_roots)
{
    static void *slots[3 * HERD];

    GC_exclude_static_roots(slots + HERD, slots + 2 * HERD);
    CHECK_KEPT(herd_in(slots));
    CHECK_RECLAIMED(herd_in(slots + HERD));
    CHECK_KEPT(herd_in(slots + 2 * HERD));
}

static void check_libraries_are_left_out(void)
{
    void *library = dlopen(PLUGIN, RTLD_NOW), *locals[HERD];

    GC_init();
    CHECK(library && GC_no_dls && GC_get_no_dls());
    CHECK_RECLAIMED(herd_in(dlsym(library, "plugin_slots")));
    CHECK_KEPT(herd_in(locals));
    GC_reachable_here(locals);
}

TEST(libraries_can_be_left_out_by_a_call, .uninitialized = true)
{
    GC_set_no_dls(1);
    check_libraries_are_left_out();
}

TEST(libraries_can_be_left_out_by_a_variable, .uninitialized = true)
{
    GC_no_dls = 1;
    check_libraries_are_left_out();
}
