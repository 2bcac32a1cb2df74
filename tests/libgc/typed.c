/* typed.c: objects whose layout the client describes with a bitmap. */
#include "harness.h"

/* Every third word holds a pointer, from word 1. */
static GC_descr describe_thirds(size_t words)
{
    GC_word bitmap[3 * HERD / GC_WORDSZ + 1] = { 0 };

    for (size_t word = 1; word < words; word += 3)
        GC_set_bit(bitmap, word);
    return GC_make_descriptor(bitmap, words);
}

static void check_thirds(void **words)
{
    CHECK(is_filled(words, 0, 3 * HERD * sizeof(void *)));
    herd *before = herd_spread(words, 3, 0), *held = herd_spread(words + 1, 3, 0);
    herd *after = herd_spread(words + 2, 3, 0);

    CHECK_KEPT(held);
    CHECK_RECLAIMED(before);
    CHECK_RECLAIMED(after);
    GC_reachable_here(words);
}

TEST(a_long_bitmap_is_followed_exactly)
{
    check_thirds(GC_malloc_explicitly_typed(3 * HERD * sizeof(void *), describe_thirds(3 * HERD)));
}

TEST(a_large_typed_object_is_followed_exactly)
{
    check_thirds(GC_malloc_explicitly_typed_ignore_off_page(MIB, describe_thirds(3 * HERD)));
}

TEST(a_typed_array_repeats_its_bitmap)
{
    check_thirds(GC_calloc_explicitly_typed(HERD, 3 * sizeof(void *), describe_thirds(3)));
}

static void **volatile records[HERD];
static size_t chosen_word;

static probe *make_in_record(size_t index)
{
    records[index][chosen_word] = probe_create(index);
    return records[index][chosen_word];
}

static herd *herd_in_word(size_t word)
{
    chosen_word = word;
    return herd_make(make_in_record);
}

/* The lengths lie on both sides of what fits in one word. */
TEST(short_bitmaps_are_followed_exactly)
{
    static const size_t lengths[] = { 2, 5, 59, 62, 65, 128 };

    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        size_t words = lengths[i];
        GC_descr layout = describe_thirds(words);
        for (size_t j = 0; j < HERD; j++)
            records[j] = GC_malloc_explicitly_typed((words + 1) * sizeof(void *), layout);
        CHECK_KEPT(herd_in_word(words - 1));
        CHECK_RECLAIMED(herd_in_word(words - 2));
        CHECK_RECLAIMED(herd_in_word(words));
    }
}

TEST(an_empty_bitmap_scans_nothing)
{
    GC_word none = 0;
    void **slots = GC_malloc_explicitly_typed(HERD * sizeof(void *), GC_make_descriptor(&none, 8));

    CHECK_RECLAIMED(herd_in(slots));
    GC_reachable_here(slots);
}

static probe *make_typed(size_t index)
{
    GC_word first = 1;

    return probe_seal(GC_malloc_explicitly_typed(sizeof(probe), GC_make_descriptor(&first, 1)),
                      index);
}

TEST(typed_objects_are_reclaimed)
{
    CHECK_RECLAIMED(herd_make(make_typed));
}
