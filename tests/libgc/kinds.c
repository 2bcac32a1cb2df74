/* kinds.c: kinds that the client defines, by a descriptor or by a mark procedure. */
#include "harness.h"

#define RECORD_WORDS 6

static void **volatile records[HERD];
static size_t chosen_word;

static int new_kind(GC_word descriptor, int add_size)
{
    return (int)GC_new_kind(GC_new_free_list(), descriptor, add_size, 1);
}

static void make_records(int kind, size_t words)
{
    for (size_t i = 0; i < HERD; i++) {
        records[i] = GC_generic_malloc(words * sizeof(void *), kind);
        CHECK(is_filled(records[i], 0, words * sizeof(void *)));
    }
}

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

static void check_only_word_is_scanned(size_t scanned, size_t skipped)
{
    herd *held = herd_in_word(scanned);

    CHECK_RECLAIMED(herd_in_word(skipped));
    CHECK_KEPT(held);
    fill((void *)records, 0, sizeof records);
    CHECK_RECLAIMED(held);
}

static GC_word bitmap_of_word(unsigned word)
{
    return (GC_word)1 << (63 - word) | GC_DS_BITMAP;
}

TEST(the_built_in_kinds_have_their_numbers)
{
    size_t bytes;

    CHECK(GC_get_kind_and_size(GC_malloc(100), &bytes) == GC_I_NORMAL && bytes >= 100);
    CHECK(GC_get_kind_and_size(GC_malloc_atomic(100), NULL) == GC_I_PTRFREE);
    make_records(GC_I_NORMAL, RECORD_WORDS);
    CHECK_KEPT(herd_in_word(RECORD_WORDS - 1));
    for (size_t i = 0; i < HERD; i++)
        records[i] = GC_malloc_kind(sizeof(void *), GC_I_PTRFREE);
    CHECK_RECLAIMED(herd_in_word(0));
}

TEST(a_length_limits_the_scan)
{
    make_records(new_kind(2 * sizeof(void *) | GC_DS_LENGTH, 0), RECORD_WORDS);
    check_only_word_is_scanned(1, 2);
}

TEST(a_length_may_be_the_size_of_each_object)
{
    int kind = new_kind(GC_DS_LENGTH, 1);

    for (size_t words = 2; words <= 2000; words *= 10) {
        make_records(kind, words);
        CHECK_KEPT(herd_in_word(words - 1));
    }
}

TEST(a_bitmap_chooses_the_words)
{
    make_records(new_kind(bitmap_of_word(3), 0), RECORD_WORDS);
    check_only_word_is_scanned(3, 2);
}

TEST(an_object_may_hold_its_own_descriptor)
{
    make_records(new_kind(sizeof(void *) | GC_DS_PER_OBJECT, 0), RECORD_WORDS);
    for (size_t i = 0; i < HERD; i++)
        records[i][1] = (void *)bitmap_of_word(4);
    check_only_word_is_scanned(4, 3);
}

TEST(an_object_may_point_to_its_descriptor)
{
    static GC_word type[2];
    GC_word indirect = -(GC_word)(sizeof(GC_word) + GC_INDIR_PER_OBJ_BIAS) | GC_DS_PER_OBJECT;

    type[1] = bitmap_of_word(4);
    make_records(new_kind(indirect, 0), RECORD_WORDS);
    for (size_t i = 0; i < HERD; i++)
        records[i][0] = type;
    check_only_word_is_scanned(4, 3);
}

static struct GC_ms_entry *mark_word(GC_word *object, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, GC_word word)
{
    return GC_MARK_AND_PUSH((void *)object[word], top, limit, (void **)&object[word]);
}

TEST(a_mark_procedure_is_given_its_environment)
{
    GC_word procedure = GC_new_proc(mark_word);

    CHECK(procedure >= GC_RESERVED_MARK_PROCS && procedure != GC_new_proc(mark_word));
    make_records(new_kind(GC_MAKE_PROC(procedure, 2UL), 0), RECORD_WORDS);
    check_only_word_is_scanned(2, 3);
    make_records(new_kind(GC_MAKE_PROC(procedure, 900UL), 0), 1000);
    check_only_word_is_scanned(900, 2);
}

TEST(a_long_list_of_such_objects_is_marked_to_its_end)
{
    int kind = new_kind(GC_MAKE_PROC(GC_new_proc(mark_word), 1U), 0);
    void **list = GC_malloc(HERD * sizeof(void *));
    herd *held = herd_in(list);

    for (int i = 0; i < 100000; i++) {
        void **front = GC_generic_malloc(2 * sizeof(void *), kind);
        front[1] = list;
        list = front;
    }
    CHECK_KEPT(held);
    GC_reachable_here(list);
}

/* As for one of Guile's foreign objects, word 1 points to memory that only the client can read. */
static struct GC_ms_entry *mark_outside(GC_word *object, struct GC_ms_entry *top,
                                        struct GC_ms_entry *limit, GC_word count)
{
    void **outside = (void **)object[1];

    for (size_t i = 0; outside && i < count; i++)
        top = GC_mark_and_push(outside[i], top, limit, NULL);
    return top;
}

TEST(a_mark_procedure_may_push_much_from_elsewhere)
{
    int kind = new_kind(GC_MAKE_PROC(GC_new_proc(mark_outside), HERD), 0);
    void **owner = GC_generic_malloc(2 * sizeof(void *), kind), **outside = unscanned_words(HERD);
    herd *held = herd_in(outside);

    owner[1] = outside;
    CHECK_KEPT(held);
    GC_reachable_here(owner);
}

static size_t finalized;

static void check_child_of(void *record, void *unused)
{
    CHECK(!unused && probe_is_intact(((void **)record)[2]));
    finalized++;
}

TEST(a_mark_procedure_keeps_what_a_finalizer_needs)
{
    GC_set_finalize_on_demand(1);
    make_records(new_kind(GC_MAKE_PROC(GC_new_proc(mark_word), 2U), 0), RECORD_WORDS);
    herd_in_word(2);
    for (size_t i = 0; i < HERD; i++)
        GC_register_finalizer_no_order(records[i], check_child_of, NULL, NULL, NULL);
    fill((void *)records, 0, sizeof records);
    collect();
    churn(2 * MIB);
    GC_invoke_finalizers();
    CHECK(finalized >= MOST);
}

TEST(realloc_keeps_a_custom_kind)
{
    int kind = new_kind(bitmap_of_word(1), 0);

    make_records(kind, 2);
    for (size_t i = 0; i < HERD; i++) {
        records[i] = GC_realloc(records[i], 500);
        CHECK(GC_get_kind_and_size(records[i], NULL) == kind);
    }
    check_only_word_is_scanned(1, 2);
}

TEST(kinds_of_one_size_do_not_mix)
{
    int kinds[8];

    for (unsigned i = 0; i < COUNT_OF(kinds); i++)
        kinds[i] = new_kind(bitmap_of_word(i), 0);
    for (size_t i = 0; i < 40000; i++) {
        void *object = GC_generic_malloc(64, kinds[i % COUNT_OF(kinds)]);
        CHECK(is_filled(object, 0, 64));
        CHECK(GC_get_kind_and_size(object, NULL) == kinds[i % COUNT_OF(kinds)]);
        fill(object, 0xff, 64);
        if (i % 3 == 0)
            GC_free(object);
        if (i % 10000 == 0)
            collect();
    }
}
