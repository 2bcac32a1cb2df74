/* gcj.c: objects whose descriptor is in their type. */
#include "race.h"

#define SECOND_WORD ((GC_word)1 << 62 | GC_DS_BITMAP)

typedef struct type {
    void *name;
    GC_word descriptor;
} type;

typedef struct instance {
    type *type;
    void *seen, *unseen;
} instance;

static type by_bitmap = { NULL, SECOND_WORD }, by_procedure;
static instance *volatile holders[HERD];

static struct GC_ms_entry *mark_instance(GC_word *start, struct GC_ms_entry *top,
                                         struct GC_ms_entry *limit, GC_word has_header)
{
    instance *object = has_header ? GC_USR_PTR_FROM_BASE(start) : start;

    return GC_MARK_AND_PUSH(object->seen, top, limit, &object->seen);
}

static void start_with_procedure(int number)
{
    GC_init_gcj_malloc(number, (void *)mark_instance);
    by_procedure.descriptor = GC_MAKE_PROC(number, 0);
}

static probe *make_seen(size_t index)
{
    return holders[index]->seen = probe_create(index);
}

static probe *make_unseen(size_t index)
{
    return holders[index]->unseen = probe_create(index);
}

static void check_only_one_field_is_seen(void *(*make)(size_t, void *), type *of, int kind)
{
    for (size_t i = 0; i < HERD; i++) {
        holders[i] = make(sizeof(instance), of);
        CHECK(holders[i]->type == of && !holders[i]->seen && !holders[i]->unseen);
    }
    CHECK(GC_get_kind_and_size(GC_base(holders[0]), NULL) == kind);

    herd *seen = herd_make(make_seen);
    CHECK_RECLAIMED(herd_make(make_unseen));
    CHECK_KEPT(seen);
    fill((void *)holders, 0, sizeof holders);
    CHECK_RECLAIMED(seen);
}

TEST(gcj_objects_follow_their_types_bitmap)
{
    start_with_procedure(GC_GCJ_RESERVED_MARK_PROC_INDEX);
    check_only_one_field_is_seen(GC_gcj_malloc, &by_bitmap, GC_gcj_kind);
    check_only_one_field_is_seen(GC_gcj_malloc_ignore_off_page, &by_bitmap, GC_gcj_kind);
}

TEST(gcj_objects_follow_their_types_procedure)
{
    start_with_procedure(1);
    check_only_one_field_is_seen(GC_gcj_malloc, &by_procedure, GC_gcj_kind);
}

static void *make_for_debugging(size_t bytes, void *of)
{
    return GC_debug_gcj_malloc(bytes, of, __FILE__, __LINE__);
}

TEST(gcj_debug_objects_go_to_the_procedure_with_their_header)
{
    static type pointer_free;

    start_with_procedure(GC_GCJ_RESERVED_MARK_PROC_INDEX);
    CHECK(GC_gcj_debug_kind != GC_gcj_kind);
    check_only_one_field_is_seen(make_for_debugging, &pointer_free, GC_gcj_debug_kind);
}

TEST(gcj_objects_need_their_kind_made_first, .tinge_only = true, .dies = true,
     .says = "before GC_init_gcj_malloc")
{
    CHECK(GC_gcj_malloc(sizeof(instance), &by_bitmap));
}

static void ***slots;

static void rewrap(racer *self)
{
    size_t index = racer_pick_own(self);
    instance *old = *slots[index];
    instance *fresh = GC_gcj_malloc(sizeof *fresh, index % 3 ? &by_bitmap : &by_procedure);

    fresh->seen = old ? old->seen : probe_create(index);
    if (old)
        old->seen = NULL;
    *slots[index] = fresh;
    CHECK(probe_is_intact(fresh->seen) && ((probe *)fresh->seen)->index == index);
    fill(GC_malloc(sizeof(probe)), 0xdd, sizeof(probe));
}

TEST(pointers_move_between_gcj_objects_during_cycles, SHORT_RACE)
{
    start_with_procedure(GC_GCJ_RESERVED_MARK_PROC_INDEX);
    slots = race_course();
    race(rewrap);
}
