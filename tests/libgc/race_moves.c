/* race_moves.c: an object's only pointer keeps moving, to where the marker has been already.
 *
 * Each probe hangs from a carrier, which is replaced now and then, so that new objects too must
 * be traced. Half of the carriers are on the course, and half in the place that a case is about. */
#include "race.h"

#include <sys/mman.h>

static void **places[HERD]; /* all but the course's are roots in any case */
static void ***course_slots;
static void *(*make_carrier)(size_t bytes) = GC_malloc;

static void **slot_of(size_t index)
{
    return index % 4 < 2 ? course_slots[index] : places[index];
}

static void *carry(void *cargo)
{
    void **carrier = make_carrier(3 * sizeof(void *));

    carrier[1] = cargo;
    return carrier;
}

static probe *make_carried(size_t index)
{
    probe *cargo = probe_create(index);

    *slot_of(index) = carry(cargo);
    return cargo;
}

static void swap_two(racer *self)
{
    void *volatile *first = slot_of(racer_pick_own(self));
    void *volatile *second = slot_of(racer_pick_own(self));
    void **moved = *first;

    CHECK(probe_is_intact(moved[1]));
    *first = *second;
    *second = racer_pick(self, 256) == 0 ? carry(moved[1]) : moved;
}

static void race_over_places(void (*step)(racer *))
{
    course_slots = race_course();
    herd *carried = herd_make(make_carried);
    race(step);
    CHECK_KEPT(carried);
}

static void spread_places(void **start, size_t stride)
{
    CHECK(start && start != MAP_FAILED);
    for (size_t i = 0; i < HERD; i++)
        places[i] = start + i * stride;
}

TEST(pointers_move_through_a_large_object, .races = true)
{
    spread_places(GC_malloc(HERD * 512 * sizeof(void *)), 512);
    race_over_places(swap_two);
}

TEST(pointers_move_through_variables, .races = true)
{
    static void *variables[HERD * 512];

    spread_places(variables, 512);
    race_over_places(swap_two);
}

TEST(pointers_move_through_added_roots, .races = true)
{
    void **mapped =
        mmap(NULL, HERD * 4 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    spread_places(mapped, 512);
    GC_add_roots(mapped, mapped + HERD * 512);
    race_over_places(swap_two);
}

TEST(pointers_move_through_uncollectable_objects, .races = true)
{
    for (size_t i = 0; i < HERD; i++)
        places[i] = GC_malloc_uncollectable(500);
    race_over_places(swap_two);
}

static GC_descr second_word;

static void *make_typed(size_t bytes)
{
    return GC_malloc_explicitly_typed(bytes, second_word);
}

TEST(pointers_move_through_typed_objects, .races = true)
{
    second_word = GC_make_descriptor(&(GC_word){ 2 }, 2);
    make_carrier = make_typed;
    for (size_t i = 0; i < HERD; i++)
        places[i] = (void **)make_typed(500) + 1;
    race_over_places(swap_two);
}

static GC_push_other_roots_proc push_earlier;

static void push_places(void)
{
    GC_push_all(places[0], places[HERD - 1] + 1);
    if (push_earlier)
        push_earlier();
}

TEST(pointers_move_through_pushed_memory, .races = true)
{
    spread_places(unscanned_words(HERD), 1);
    push_earlier = GC_get_push_other_roots();
    GC_set_push_other_roots(push_places);
    race_over_places(swap_two);
}

/* The writes go to memory outside the heap, so nothing says that the owner has changed. */
static struct GC_ms_entry *mark_outside(GC_word *owner, struct GC_ms_entry *top,
                                        struct GC_ms_entry *limit, GC_word unused)
{
    void **outside = (void **)owner[1];

    (void)unused;
    return outside ? GC_MARK_AND_PUSH(*outside, top, limit, NULL) : top;
}

TEST(pointers_move_through_memory_that_a_mark_procedure_reads, .races = true)
{
    static void **volatile owners[HERD];
    unsigned kind =
        GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_outside), 0U), 0, 1);

    spread_places(unscanned_words(HERD), 1);
    for (size_t i = 0; i < HERD; i++) {
        owners[i] = GC_generic_malloc(2 * sizeof(void *), (int)kind);
        owners[i][1] = places[i];
    }
    race_over_places(swap_two);
}

static void resize_or_replace_one(racer *self)
{
    void **slot = slot_of(racer_pick_own(self)), **old = *slot;
    size_t bytes = 16 + racer_pick(self, racer_pick(self, 100) ? 300 : 70000);

    swap_two(self);
    if (*slot != old || racer_pick(self, 16))
        return;
    if (racer_pick(self, 2)) {
        *slot = GC_realloc(old, bytes);
    } else {
        *slot = carry(old[1]);
        GC_free(old);
    }
}

TEST(carriers_are_resized_and_freed, .races = true)
{
    spread_places(GC_malloc(HERD * sizeof(void *)), 1);
    race_over_places(resize_or_replace_one);
}

static void hide_for_a_while(racer *self)
{
    void *volatile *slot = slot_of(racer_pick_own(self));
    volatile GC_hidden_pointer hidden = GC_HIDE_POINTER(*slot);

    *slot = NULL;
    usleep(20);
    *slot = GC_REVEAL_POINTER(hidden);
}

/* A cycle that has begun already must not end while the pointer is out of sight. */
static void hide_while_disabled(racer *self)
{
    swap_two(self);
    if (self->number == 0 && racer_pick(self, 100) == 0) {
        GC_disable();
        hide_for_a_while(self);
        GC_enable();
        usleep(500); /* or hardly a collection would begin */
    }
}

TEST(pointers_hide_while_collection_is_disabled, .races = true)
{
    spread_places(GC_malloc(HERD * sizeof(void *)), 1);
    race_over_places(hide_while_disabled);
}

static void hide_under_the_lock(racer *self)
{
    swap_two(self);
    if (racer_pick(self, 2000) == 0) {
        GC_alloc_lock();
        hide_for_a_while(self);
        GC_alloc_unlock();
    }
}

TEST(pointers_hide_under_the_allocation_lock, .races = true)
{
    spread_places(GC_malloc(HERD * sizeof(void *)), 1);
    race_over_places(hide_under_the_lock);
}
