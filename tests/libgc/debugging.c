/* debugging.c: the calls that a client makes when compiled with GC_DEBUG, and the checks. */
#include "harness.h"

#define HERE __FILE__, __LINE__

TEST(debug_objects_are_zeroed_scanned_and_resized)
{
    void **slots = GC_debug_malloc(HERD * sizeof(void *), HERE);

    CHECK(is_filled(slots, 0, HERD * sizeof(void *)));
    CHECK(GC_USR_PTR_FROM_BASE(GC_base(slots)) == slots);
    herd *held = herd_in(slots);
    CHECK_KEPT(held);
    slots = GC_debug_realloc(slots, 100 * KIB, HERE);
    CHECK_KEPT(held);
    CHECK(is_filled(slots + HERD, 0, KIB));
    GC_debug_free(slots);
    GC_debug_free(NULL);
}

TEST(debug_atomic_objects_are_not_scanned)
{
    void **slots = GC_debug_malloc_atomic(HERD * sizeof(void *), HERE);

    CHECK_RECLAIMED(herd_in(slots));
    GC_reachable_here(slots);
}

static probe *make_held_by_debug_uncollectable(size_t index)
{
    void **holder = GC_debug_malloc_uncollectable(sizeof(void *), HERE);

    *holder = probe_create(index);
    return *holder;
}

TEST(debug_uncollectable_objects_are_roots)
{
    CHECK_KEPT(herd_make(make_held_by_debug_uncollectable));
}

TEST(debug_strings_are_copied)
{
    CHECK(strcmp(GC_debug_strdup("a string", HERE), "a string") == 0);
    CHECK(strcmp(GC_debug_strndup("a string", 3, HERE), "a s") == 0);
}

static size_t finalized;

static void count_finalized(void *object, void *data)
{
    CHECK(probe_is_intact(object) && data == &finalized);
    finalized++;
}

static probe *make_debug_finalizable(size_t index)
{
    void (*const registrars[])(void *, GC_finalization_proc, void *, GC_finalization_proc *,
                               void **) = { GC_debug_register_finalizer,
                                            GC_debug_register_finalizer_ignore_self,
                                            GC_debug_register_finalizer_no_order };
    probe *object = probe_seal(GC_debug_malloc(sizeof(probe), HERE), index);

    registrars[index % COUNT_OF(registrars)](object, count_finalized, &finalized, NULL, NULL);
    return object;
}

TEST(debug_finalizers_get_the_address_that_the_client_knows)
{
    CHECK_RECLAIMED(herd_make(make_debug_finalizable));
    CHECK(finalized >= MOST && finalized <= HERD);
}

TEST(checked_arithmetic_passes_within_an_object)
{
    char *object = GC_malloc(64);
    void *cursor = object;

    CHECK(GC_same_obj(object + 8, object) == object + 8);
    CHECK(GC_is_valid_displacement(object + 8) == object + 8);
    CHECK(GC_pre_incr(&cursor, 8) == object + 8);
    CHECK(GC_post_incr(&cursor, 8) == object + 8 && cursor == object + 16);
}

TEST(checked_arithmetic_stops_between_objects, .dies = true, .says = "GC_same_obj")
{
    GC_same_obj(GC_malloc(64), GC_malloc(64));
}

TEST(a_dump_is_printed, .says = SOMETHING)
{
    CHECK(GC_malloc(64));
    GC_dump();
}
