/* race_visits.c: an object's only pointer leaves the heap for a root that comes and goes. */
#include "race.h"

#include <dlfcn.h>
#include <sys/mman.h>

static void ***slots;

/* Takes the pointer away from `slot`, and gives it back. */
static void (*visit)(void **slot);

static probe *make_on_course(size_t index)
{
    *slots[index] = probe_create(index);
    return *slots[index];
}

static void send_one_visiting(racer *self)
{
    void **slot = slots[racer_pick_own(self)];

    visit(slot);
    CHECK(probe_is_intact(*slot));
}

static void race_with(void (*how)(void **slot))
{
    visit = how;
    slots = race_course();
    herd *visitors = herd_make(make_on_course);
    race(send_one_visiting);
    CHECK_KEPT(visitors);
}

static NOINLINE void *take(void **slot)
{
    void *object = *slot;

    *(void *volatile *)slot = NULL;
    return object;
}

static NOINLINE void move(void **to, void **from)
{
    *(void *volatile *)to = take(from);
}

static void *hand_back(void *object)
{
    CHECK(probe_is_intact(object));
    return object;
}

static NOINLINE pthread_t start_with(void **slot)
{
    return start_thread(hand_back, take(slot));
}

static void visit_a_thread(void **slot)
{
    pthread_t thread = start_with(slot);

    usleep(50);
    *slot = join_thread(thread);
}

TEST(objects_pass_as_the_arguments_and_results_of_threads, .races = true)
{
    race_with(visit_a_thread);
}

static void *nap(void *unused)
{
    usleep(20);
    return unused;
}

static void *take_and_nap(void *slot)
{
    void *object = take(slot);

    GC_do_blocking(nap, NULL);
    *(void **)slot = object;
    return NULL;
}

static void *become_active(void *slot)
{
    nap(NULL);
    return GC_call_with_gc_active(take_and_nap, slot);
}

static void visit_a_blocked_thread(void **slot)
{
    take_and_nap(slot);
    GC_do_blocking(become_active, slot);
}

TEST(objects_wait_in_the_registers_of_blocked_threads, .races = true)
{
    race_with(visit_a_blocked_thread);
}

static void visit_a_mapping(void **slot)
{
    size_t words = 256 * KIB;
    void **mapped = mmap(NULL, words * sizeof(void *), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(mapped != MAP_FAILED);
    GC_add_roots(mapped, mapped + words);
    move(&mapped[words - 1], slot);
    nap(NULL);
    move(slot, &mapped[words - 1]);
    GC_remove_roots(mapped, mapped + words);
    CHECK(munmap(mapped, words * sizeof(void *)) == 0);
}

TEST(objects_wait_in_roots_that_are_then_unmapped, .races = true)
{
    race_with(visit_a_mapping);
}

static void visit_an_uncollectable(void **slot)
{
    void **holder = GC_malloc_uncollectable(sizeof(void *));
    volatile GC_hidden_pointer hidden = GC_HIDE_POINTER(holder);

    move(holder, slot);
    nap(NULL);
    move(slot, GC_REVEAL_POINTER(hidden));
    GC_free(GC_REVEAL_POINTER(hidden));
}

TEST(objects_wait_in_uncollectable_objects_that_are_then_freed, .races = true)
{
    race_with(visit_an_uncollectable);
}

static atomic_size_t grown_in_place;

static void visit_a_growing_object(void **slot)
{
    size_t words = 5 * KIB;
    void **vector = GC_malloc(words * sizeof(void *));

    move(&vector[words - 1], slot);
    for (size_t more = KIB; more <= 16 * KIB; words += more, more *= 4) {
        GC_hidden_pointer before = GC_HIDE_POINTER(vector);

        vector = GC_realloc(vector, (words + more) * sizeof(void *));
        CHECK(vector && is_filled(&vector[words], 0, more * sizeof(void *)));
        grown_in_place += GC_HIDE_POINTER(vector) == before;
        move(&vector[words + more - 1], &vector[words - 1]);
        nap(NULL);
    }
    move(slot, &vector[words - 1]);
    GC_free(vector);
}

TEST(objects_wait_in_what_was_added_to_an_object_in_place, .races = true, .tinge_only = true)
{
    race_with(visit_a_growing_object);
    CHECK(grown_in_place > 0);
}

static void visit_a_library(void **slot)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&turn);
    void *library = GC_dlopen(PLUGIN, RTLD_NOW);
    CHECK(library);
    void **variable = dlsym(library, "plugin_slots");
    move(variable, slot);
    nap(NULL);
    move(slot, variable);
    CHECK(dlclose(library) == 0);
    pthread_mutex_unlock(&turn);
    nap(NULL);
}

/* Boehm's collector may scan a library that is being closed. */
TEST(objects_wait_in_a_library_that_is_then_closed, .races = true, .tinge_only = true)
{
    race_with(visit_a_library);
}
