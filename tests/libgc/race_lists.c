/* race_lists.c: inline free lists are popped while the marker follows them. */
#include "race.h"

#define GRANULES (sizeof(probe) / GC_GRANULE_BYTES)

typedef struct thread_lists {
    void *unused; /* a mark procedure may see a link of the collector's here */
    void *normal[GC_TINY_FREELISTS];
    void *volatile atomic;
} thread_lists;

static thread_lists *volatile lists[RACERS];
static void ***slots;

/* An object that was handed out twice ends up with the wrong index, or with none. */
static void replace(size_t index, void *fresh)
{
    const probe *old = *slots[index];

    CHECK(!old || (probe_is_intact(old) && old->index == index));
    *slots[index] = probe_seal(fresh, index);
}

static void pop_normal(racer *self)
{
    void *fresh;

    GC_MALLOC_WORDS(fresh, sizeof(probe) / sizeof(void *), lists[self->number]->normal);
    CHECK(is_filled(fresh, 0, sizeof(probe)));
    replace(racer_pick_own(self), fresh);
}

/* Slowly, so that a list lasts from one cycle into the next. */
static void pop_normal_unevenly(racer *self)
{
    pop_normal(self);
    if (self->number == 0)
        usleep(50);
    else if (racer_pick(self, 8) == 0)
        replace(racer_pick_own(self), GC_malloc(sizeof(probe) - 1));
}

TEST(lists_of_normal_objects_are_popped, .races = true, .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    slots = race_course();
    for (size_t i = 0; i < RACERS; i++)
        lists[i] = GC_malloc(sizeof(thread_lists));
    race(pop_normal_unevenly);
}

/* What Guile does. Nothing else leads along a list of atomic objects, and the walk is safe only
 * while its owner stands still: the first word of a popped object is no longer a link. */
static struct GC_ms_entry *mark_atomic_list(GC_word *owner, struct GC_ms_entry *top,
                                            struct GC_ms_entry *limit, GC_word unused)
{
    (void)unused;
    for (void *each = ((thread_lists *)owner)->atomic; each; each = GC_NEXT(each)) {
        CHECK((uintptr_t)each % GC_GRANULE_BYTES == 0);
        top = GC_mark_and_push(each, top, limit, NULL);
    }
    return top;
}

static void pop_atomic_unevenly(racer *self)
{
    thread_lists *own = lists[self->number];
    size_t index = racer_pick_own(self);

    if (!own->atomic)
        GC_generic_malloc_many(GRANULES * GC_GRANULE_BYTES, GC_I_PTRFREE, (void **)&own->atomic);
    probe *fresh = own->atomic;
    CHECK(fresh && (uintptr_t)fresh->next % GC_GRANULE_BYTES == 0);
    own->atomic = fresh->next;
    replace(index, fresh);
    fresh->next = (void *)0x1235;
    if (self->number == 0)
        usleep(50);
    else if (racer_pick(self, 8) == 0)
        fill(GC_malloc_atomic(sizeof(probe)), 0xdd, sizeof(probe));
}

TEST(lists_of_atomic_objects_are_popped_under_a_mark_procedure, .races = true,
     .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    slots = race_course();
    GC_word descriptor = GC_MAKE_PROC(GC_new_proc(mark_atomic_list), 0U);
    unsigned kind = GC_new_kind(GC_new_free_list(), descriptor, 0, 1);
    for (size_t i = 0; i < RACERS; i++)
        lists[i] = GC_generic_malloc(sizeof(thread_lists), (int)kind);
    race(pop_atomic_unevenly);
}
