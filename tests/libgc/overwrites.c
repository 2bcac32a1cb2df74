/* overwrites.c: the guards of GC_DEBUG objects. Both libraries call a changed guard "smashed". */
#include "race.h"

#define BYTES 21

static char *volatile object;

static void make_object(void)
{
    object = GC_debug_malloc(BYTES, "shop.c", 42);
    fill(object, 1, BYTES);
}

static void free_object(void)
{
    GC_debug_free(object);
}

static void resize_object(void)
{
    object = GC_debug_realloc(object, 100, "shop.c", 43);
}

static void check_noticed(ptrdiff_t offset, void (*notice)(void))
{
    make_object();
    CHECK(!*output_of(collect));
    object[offset] = 1;

    const char *report = output_of(notice);
    CHECK(strstr(report, "smashed") && strstr(report, "shop.c:42"));
}

/* Boehm's guard begins at the next whole word. */
TEST(a_cycle_notices_a_write_past_a_debug_object)
{
    check_noticed(24, collect);
}

TEST(a_cycle_notices_a_write_before_a_debug_object)
{
    check_noticed(-1, collect);
}

TEST(freeing_notices_an_overwrite)
{
    check_noticed(24, free_object);
}

TEST(resizing_notices_an_overwrite)
{
    check_noticed(24, resize_object);
    CHECK(is_filled(object, 1, BYTES));
}

TEST(an_overwrite_of_one_byte_is_reported_once, .tinge_only = true)
{
    check_noticed(BYTES, collect);
    CHECK(!*output_of(collect) && !*output_of(free_object));
}

TEST(a_header_that_was_overwritten_is_not_trusted, .tinge_only = true, .says = "header is smashed")
{
    make_object();
    fill(GC_base(object), 0x41, GC_get_debug_header_size());
    resize_object();
    CHECK(is_filled(object, 1, BYTES));
}

TEST(an_overwrite_can_stop_the_program, .settings = "GC_ABORT_ON_LEAK=1", .dies = true,
     .says = "smashed")
{
    make_object();
    object[24] = 1;
    collect();
}

static void describe(void *start, char *text)
{
    CHECK(start == GC_base(object));
    memcpy(text, "a basket", sizeof "a basket");
}

TEST(a_report_has_the_programs_own_description, .tinge_only = true)
{
    GC_register_describe_type_fn(GC_I_NORMAL, describe);
    make_object();
    object[BYTES] = 1;
    CHECK(strstr(output_of(collect), "a basket"));
}

TEST(debug_and_plain_calls_can_be_mixed, .tinge_only = true)
{
    make_object();
    object = GC_realloc(object, 1000);
    CHECK(is_filled(object, 1, BYTES) && GC_base(object) != object);
    GC_free(object);
    CHECK(!GC_base(object));
    GC_debug_free(GC_debug_realloc(GC_malloc(8), 100, __FILE__, __LINE__));
    collect();
}

TEST(every_debugging_allocation_has_a_header)
{
    void *objects[] = {
        GC_debug_malloc_ignore_off_page(BYTES, __FILE__, __LINE__),
        GC_debug_malloc_atomic_ignore_off_page(BYTES, __FILE__, __LINE__),
        GC_debug_malloc_atomic_uncollectable(BYTES, __FILE__, __LINE__),
        GC_debug_generic_or_special_malloc(BYTES, GC_I_PTRFREE, __FILE__, __LINE__),
        GC_debug_realloc_replacement(GC_debug_malloc_replacement(1), BYTES),
    };

    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        CHECK(GC_USR_PTR_FROM_BASE(GC_base(objects[i])) == objects[i]);
        CHECK(GC_base(objects[i]) != objects[i]);
        fill(objects[i], 1, BYTES);
    }
    collect();
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        GC_debug_free(objects[i]);
}

static probe *make_kept(size_t index)
{
    static char *volatile kept[HERD];
    probe *made = probe_seal(GC_debug_malloc(sizeof *made, __FILE__, __LINE__), index);

    kept[index] = (char *)made + index % 2 * 8;
    return (probe *)(kept[index] - index % 2 * 8);
}

TEST(debug_objects_are_kept_without_interior_pointers, .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    GC_init();
    GC_debug_register_displacement(8);
    CHECK_KEPT(herd_make(make_kept));
}

static void ***slots;

static void replace_debug_object(racer *self)
{
    size_t index = racer_pick_own(self), bytes = 1 + racer_pick(self, 200);
    char *old = *slots[index];

    if (racer_pick(self, 2)) {
        *slots[index] = GC_debug_realloc(old, bytes, __FILE__, __LINE__);
        CHECK(!old || *(unsigned char *)*slots[index] == index % 256);
    } else {
        *slots[index] = GC_debug_malloc_atomic(bytes, __FILE__, __LINE__);
    }
    fill(*slots[index], (int)(index % 256), bytes);
}

TEST(sound_debug_objects_get_no_report_during_cycles, SHORT_RACE)
{
    slots = race_course();
    race(replace_debug_object);
}
