/* race_forks.c: a child inherits a cycle that is marking or sweeping, and must do without it. */
#include "race.h"

#define CHILDREN 8

static void ***slots;
static herd *on_course;
static atomic_bool has_resumed;
static atomic_uint children;

static probe *make_on_course(size_t index)
{
    *slots[index] = probe_create(index);
    return *slots[index];
}

static void note_resumption(GC_EventType event)
{
    if (event == GC_EVENT_POST_START_WORLD)
        has_resumed = true;
}

static bool enough_children(void)
{
    return children >= CHILDREN;
}

static void fork_after_a_pause(racer *self)
{
    churn(256);
    if (self->number != 0 || enough_children() || !atomic_exchange(&has_resumed, false))
        return;

    pid_t child = fork();
    if (child == 0) {
        churn(256 * KIB);
        CHECK_KEPT(on_course);
        _exit(0);
    }
    check_child(child);
    children++;
    has_resumed = false;
}

TEST(children_are_forked_in_the_middle_of_cycles, .races = true, .uninitialized = true)
{
    GC_set_handle_fork(1);
    slots = race_course();
    on_course = herd_make(make_on_course);
    GC_set_on_collection_event(note_resumption);
    race_until(fork_after_a_pause, enough_children);
    CHECK_KEPT(on_course);
}
