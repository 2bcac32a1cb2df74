/* locals.c: thread-local variables, on every thread and from every module. */
#include "harness.h"

#include <dlfcn.h>

static _Thread_local void *own_slots[HERD];

static void **find_own_slots(void)
{
    return own_slots;
}

static void **find_plugins_slots(void)
{
    void **slots = dlsym(dlopen(PLUGIN, RTLD_NOW), "plugin_local_slots");

    CHECK(slots);
    return slots;
}

typedef struct holder {
    void **(*find_slots)(void);
    bool blocks;
    herd *held;
    sem_t has_filled, may_end;
} holder;

static void *wait_for_the_end(void *untyped)
{
    holder *self = untyped;

    sem_post(&self->has_filled);
    await(&self->may_end);
    return NULL;
}

static void *hold(void *untyped)
{
    holder *self = untyped;

    self->held = herd_in(self->find_slots());
    return self->blocks ? GC_do_blocking(wait_for_the_end, self) : wait_for_the_end(self);
}

static void *check_kept_elsewhere(void *held)
{
    CHECK_KEPT(held);
    return NULL;
}

static void check_every_thread(void **(*find_slots)(void))
{
    herd *first = herd_in(find_slots());

    CHECK_KEPT(first);
    join_thread(start_thread(check_kept_elsewhere, first));
    fill(find_slots(), 0, HERD * sizeof(void *));
    CHECK_RECLAIMED(first);

    for (int blocks = 0; blocks < 2; blocks++) {
        holder other = { .find_slots = find_slots, .blocks = blocks };

        CHECK(sem_init(&other.has_filled, 0, 0) == 0 && sem_init(&other.may_end, 0, 0) == 0);
        pthread_t thread = start_thread(hold, &other);
        await(&other.has_filled);
        CHECK_KEPT(other.held);
        sem_post(&other.may_end);
        join_thread(thread);
        CHECK_RECLAIMED(other.held);
    }
}

TEST(the_programs_thread_local_variables_are_roots, .tinge_only = true)
{
    check_every_thread(find_own_slots);
}

TEST(so_are_those_of_a_loaded_library, .tinge_only = true)
{
    check_every_thread(find_plugins_slots);
}

TEST(and_they_are_in_concurrent_cycles, .tinge_only = true, .races = true,
     .settings = "TINGE_COLLECT_EVERY=4M")
{
    check_every_thread(find_plugins_slots);
}
