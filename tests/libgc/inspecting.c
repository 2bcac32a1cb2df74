/* inspecting.c: marks, walks and dumps, and the variables of inline allocation. */
#include "race.h"

#include <dlfcn.h>
#include <stdio.h>

static void *toggle_mark(void *object)
{
    CHECK(GC_is_marked(object));
    GC_clear_mark_bit(object);
    CHECK(!GC_is_marked(object));
    GC_set_mark_bit(object);
    CHECK(GC_is_marked(object));
    return NULL;
}

static void *clear_mark(void *object)
{
    GC_clear_mark_bit(object);
    return NULL;
}

TEST(a_mark_can_be_cleared_and_set_again)
{
    probe *object = probe_create(0);

    collect();
    GC_call_with_alloc_lock(toggle_mark, object);
    churn(256 * KIB);
    CHECK(probe_is_intact(object));
}

TEST(a_cleared_mark_frees_nothing_and_lasts_until_the_next_cycle, .tinge_only = true)
{
    probe *object = probe_create(0);

    collect();
    GC_call_with_alloc_lock(clear_mark, object);
    churn(256 * KIB);
    CHECK(!GC_is_marked(object));
    collect();
    CHECK(GC_is_marked(object) && probe_is_intact(object));
}

typedef struct tally {
    size_t count;
    bool seen[HERD];
} tally;

static int own_kind;

static void count_object(void *start, size_t bytes, void *context)
{
    tally *sum = context;

    CHECK(GC_base(start) == start && GC_size(start) == bytes);
    if (GC_get_kind_and_size(start, NULL) == own_kind && probe_is_intact(start)) {
        sum->seen[((probe *)start)->index] = true;
        sum->count++;
    }
}

static void *walk(void *sum)
{
    GC_enumerate_reachable_objects_inner(count_object, sum);
    return NULL;
}

static size_t count_with_all_indexes(void)
{
    tally sum = { 0 };

    GC_call_with_alloc_lock(walk, &sum);
    CHECK(is_filled(sum.seen, true, sizeof sum.seen));
    return sum.count;
}

static probe *make_of_own_kind(size_t index)
{
    if (!own_kind)
        own_kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
    return probe_seal(GC_generic_malloc(sizeof(probe), own_kind), index);
}

TEST(a_walk_meets_every_reachable_object_and_few_others)
{
    static probe *volatile kept[HERD];

    for (size_t i = 0; i < HERD; i++)
        kept[i] = make_of_own_kind(i);
    CHECK_RECLAIMED(herd_make(make_of_own_kind));
    CHECK(count_with_all_indexes() <= 2 * HERD - MOST && kept[0]);
}

static void ***slots;

static void walk_or_allocate(racer *self)
{
    if (racer_pick(self, 400) == 0)
        CHECK(count_with_all_indexes() == HERD);
    churn(256);
}

TEST(walks_meet_every_reachable_object_during_cycles, SHORT_RACE)
{
    slots = race_course();
    for (size_t i = 0; i < HERD; i++)
        *slots[i] = make_of_own_kind(i);
    collect();
    race(walk_or_allocate);
}

TEST(static_data_is_a_temporary_root_and_a_registered_range_is_not)
{
    void **range = unscanned_words(HERD);

    GC_add_roots(range, range + HERD);
    collect();
    CHECK(GC_is_tmp_root(&own_kind) && GC_is_tmp_root(stdout));
    CHECK(!GC_is_tmp_root(range) && !GC_is_tmp_root(GC_malloc(8)) && !GC_is_tmp_root(&range));
}

static probe *make_uncollectable(size_t index)
{
    int kind = GC_get_kind_and_size(GC_malloc_uncollectable(8), NULL);
    probe *holder = probe_seal(GC_generic_malloc_uncollectable(sizeof(probe), kind), index);

    return holder->next = probe_create(index);
}

TEST(generic_uncollectable_objects_are_roots)
{
    CHECK_KEPT(herd_make(make_uncollectable));
}

static bool mentions(const char *text, const void *address)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%p", address);
    return strstr(text, digits) != NULL;
}

static void ignore(void *object, void *data)
{
    (void)object;
    (void)data;
}

TEST(the_dump_of_finalization_names_links_and_finalizable_objects)
{
    void **links = unscanned_words(2);
    probe *finalizable = probe_create(0), *target = probe_create(1), *other = probe_create(2);

    GC_register_finalizer(finalizable, ignore, NULL, NULL, NULL);
    CHECK(GC_general_register_disappearing_link(&links[0], target) == GC_SUCCESS);
    CHECK(GC_register_long_link(&links[1], target) == GC_SUCCESS);

    const char *dump = output_of(GC_dump_finalization);
    CHECK(mentions(dump, finalizable) && mentions(dump, target) && !mentions(dump, other));
    CHECK(mentions(dump, &links[0]) && mentions(dump, &links[1]));
}

TEST(the_dump_of_regions_names_a_large_object)
{
    void *large = GC_malloc(MIB);

    CHECK(mentions(output_of(GC_dump_regions), large));
}

static void print_free_cells(void)
{
    GC_print_free_list(own_kind, 4);
}

TEST(a_printed_free_list_has_the_freed_object_and_not_the_live_one)
{
    probe *live = make_of_own_kind(0), *freed = make_of_own_kind(1);
    GC_hidden_pointer hidden = GC_HIDE_POINTER(freed);

    CHECK(GC_size(live) == (size_t)4 * GC_GRANULE_BYTES);
    GC_free(freed);

    const char *list = output_of(print_free_cells);
    CHECK(mentions(list, GC_REVEAL_POINTER(hidden)) && !mentions(list, live));
}

/* No installed header declares these. */
extern void **const GC_objfreelist_ptr, **const GC_aobjfreelist_ptr;
extern void **const GC_uobjfreelist_ptr, **const GC_auobjfreelist_ptr;

static void *pop(void *list)
{
    void **first = *(void **)list;

    if (first)
        *(void **)list = *first;
    return first;
}

static probe *make_inline(size_t index)
{
    int kind = index % 2 ? GC_I_NORMAL : GC_I_PTRFREE;
    void **list = &(kind == GC_I_NORMAL ? GC_objfreelist_ptr : GC_aobjfreelist_ptr)[4];
    void *object;

    while (!(object = GC_call_with_alloc_lock(pop, list)))
        GC_generic_malloc_many((size_t)4 * GC_GRANULE_BYTES, kind, list);
    if (index % 100 < 2)
        collect();
    return probe_seal(object, index);
}

static probe *make_inline_and_keep(size_t index)
{
    static probe *volatile kept[HERD];

    return kept[index] = make_inline(index);
}

TEST(a_program_can_allocate_from_the_exported_free_lists)
{
    CHECK(GC_uobjfreelist_ptr && GC_auobjfreelist_ptr &&
          GC_uobjfreelist_ptr != GC_auobjfreelist_ptr);
    CHECK(dlsym(RTLD_DEFAULT, "GC_arrays"));
    CHECK_KEPT(herd_make(make_inline_and_keep));
    CHECK_RECLAIMED(herd_make(make_inline));
}
