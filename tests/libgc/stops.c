/* stops.c: threads that the program stops itself, and what it hears of the collector's stops. */
#include "race.h"

#include <dlfcn.h>

#define WHILE_US 10000

typedef struct spinner {
    pthread_t thread;
    atomic_size_t turns;
    atomic_bool must_end;
    herd *_Atomic held; /* by its stack alone */
    void *(*wait)(void *self);
} spinner;

static void *spin(void *untyped)
{
    spinner *self = untyped;
    void *slots[HERD];

    self->held = herd_in(slots);
    if (self->wait)
        self->wait(self);
    while (!self->must_end) {
        CHECK(GC_malloc(8));
        self->turns++;
    }
    GC_reachable_here(slots);
    return NULL;
}

static void start_spinner(spinner *self)
{
    self->thread = start_thread(spin, self);
    while (!self->held)
        usleep(100);
}

static void await_turn(spinner *self)
{
    for (size_t before = self->turns; self->turns == before;)
        usleep(100);
}

static bool stands_still(spinner *self)
{
    size_t before = self->turns;

    usleep(WHILE_US);
    return self->turns == before;
}

static void end_spinner(spinner *self)
{
    await_turn(self);
    self->must_end = true;
    join_thread(self->thread);
}

static void check_suspended_and_resume(spinner *self)
{
    size_t turns = self->turns;

    CHECK(GC_is_thread_suspended(self->thread) && stands_still(self));
    CHECK_KEPT(self->held);
    CHECK(self->turns == turns);
    GC_resume_thread(self->thread);
    CHECK(!GC_is_thread_suspended(self->thread));
    end_spinner(self);
}

TEST(a_suspended_thread_stands_still_through_cycles_and_keeps_its_objects)
{
    static spinner other;

    start_spinner(&other);
    await_turn(&other);
    CHECK(!GC_is_thread_suspended(other.thread));
    GC_suspend_thread(other.thread);
    GC_suspend_thread(other.thread);
    check_suspended_and_resume(&other);
}

static sem_t is_blocked, may_go_on;

static void *wait_for_word(void *unused)
{
    sem_post(&is_blocked);
    await(&may_go_on);
    return unused;
}

static void *wait_blocked(void *unused)
{
    return GC_do_blocking(wait_for_word, unused);
}

TEST(a_thread_that_is_suspended_in_a_blocking_region_does_not_leave_it)
{
    static spinner other = { .wait = wait_blocked };

    start_spinner(&other);
    await(&is_blocked);
    GC_suspend_thread(other.thread);
    sem_post(&may_go_on);
    check_suspended_and_resume(&other);
}

static void *suspend_self(void *unused)
{
    GC_suspend_thread(pthread_self());
    return unused;
}

TEST(a_thread_can_suspend_itself)
{
    static spinner other = { .wait = suspend_self };

    start_spinner(&other);
    while (!GC_is_thread_suspended(other.thread))
        usleep(100);
    CHECK(other.turns == 0);
    check_suspended_and_resume(&other);
}

TEST(a_thread_that_is_not_registered_cannot_be_suspended)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, wait_for_word, NULL) == 0);
    GC_suspend_thread(thread);
    CHECK(!GC_is_thread_suspended(thread));
    sem_post(&may_go_on);
    CHECK(pthread_join(thread, NULL) == 0);
}

static spinner listened_to;
static atomic_size_t stopped, resumed;

static void count_event(GC_EventType event, void *thread)
{
    CHECK(pthread_equal((pthread_t)thread, listened_to.thread));
    CHECK(event == GC_EVENT_THREAD_SUSPENDED || event == GC_EVENT_THREAD_UNSUSPENDED);
    (*(event == GC_EVENT_THREAD_SUSPENDED ? &stopped : &resumed))++;
}

static void *idle(void *untyped)
{
    while (!((spinner *)untyped)->must_end)
        usleep(100);
    return NULL;
}

TEST(the_program_hears_of_each_thread_that_is_stopped_and_resumed)
{
    listened_to.wait = idle;
    start_spinner(&listened_to);
    GC_set_on_thread_event(count_event);
    CHECK(GC_get_on_thread_event() == count_event);
    GC_gcollect();
    CHECK(stopped >= 1 && resumed >= 1);
    stopped = resumed = 0;
    GC_stop_world_external();
    CHECK(stopped >= 1 && resumed == 0);
    GC_start_world_external();
    CHECK(resumed >= 1);
}

TEST(the_world_stays_stopped_until_it_is_started)
{
    static spinner others[2];

    for (size_t i = 0; i < COUNT_OF(others); i++)
        start_spinner(&others[i]);
    GC_stop_world_external();
    CHECK(stands_still(&others[0]) && stands_still(&others[1]));
    GC_start_world_external();
    CHECK_KEPT(others[0].held);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        end_spinner(&others[i]);
}

/* Boehm's handler for fork waits for the lock that its caller holds. */
TEST(a_child_can_be_forked_while_the_world_is_stopped, .tinge_only = true)
{
    static spinner other = { .wait = idle };

    start_spinner(&other);
    GC_stop_world_external();

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    GC_start_world_external();
    check_child(child);
    CHECK_KEPT(other.held);
}

TEST(only_the_thread_that_stopped_the_world_can_start_it, .tinge_only = true, .dies = true,
     .says = "has not stopped the world")
{
    GC_start_world_external();
}

static spinner victim;

static void interrupt(racer *self)
{
    size_t turns;

    if (self->number == 0) {
        GC_suspend_thread(victim.thread);
        turns = victim.turns;
        churn(KIB);
        CHECK(victim.turns == turns);
        GC_resume_thread(victim.thread);
    } else if (racer_pick(self, 16) == 0) {
        GC_stop_world_external();
        turns = victim.turns;
        sched_yield();
        CHECK(victim.turns == turns);
        GC_start_world_external();
    }
    usleep(1);
}

TEST(threads_are_suspended_and_the_world_is_stopped_during_cycles, SHORT_RACE)
{
    race_course();
    start_spinner(&victim);
    race(interrupt);
    CHECK_KEPT(victim.held);
    end_spinner(&victim);
}

typedef void corrector_fn(void **stack_pointer, void *thread);

static void **deep_slots;
static atomic_size_t corrections;

/* The call is newer than the oldest library that the suite runs on. */
static void set_corrector(corrector_fn *correct)
{
    void (*set)(corrector_fn *) =
        (void (*)(corrector_fn *))dlsym(RTLD_DEFAULT, "GC_set_sp_corrector");
    corrector_fn *(*get)(void) =
        (corrector_fn * (*)(void)) dlsym(RTLD_DEFAULT, "GC_get_sp_corrector");

    if (!set)
        test_skip("this libgc has no stack-pointer corrector");
    set(correct);
    CHECK(get() == correct);
}

static void reach_deep_slots(void **stack_pointer, void *thread)
{
    if (pthread_equal((pthread_t)thread, listened_to.thread)) {
        CHECK((void **)*stack_pointer > deep_slots + HERD &&
              (char *)*stack_pointer < (char *)deep_slots + MIB);
        *stack_pointer = deep_slots;
        corrections++;
    }
}

/* As the frames of a thread that has gone off to a coroutine, they lie below its stack pointer. */
static void *leave_objects_deep_down(void *self)
{
    deep_slots = (void **)((uintptr_t)__builtin_frame_address(0) - 256 * KIB);
    ((spinner *)self)->held = herd_in(deep_slots);
    sem_post(&is_blocked);
    return idle(self);
}

TEST(a_stack_is_scanned_from_its_corrected_pointer)
{
    set_corrector(NULL);
    GC_disable();
    listened_to.wait = leave_objects_deep_down;
    start_spinner(&listened_to);
    await(&is_blocked);
    set_corrector(reach_deep_slots);
    GC_enable();
    CHECK_KEPT(listened_to.held);
    CHECK(corrections > 0);
    set_corrector(NULL);
    CHECK_RECLAIMED(listened_to.held);
}

static void lower_every_pointer(void **stack_pointer, void *thread)
{
    if (pthread_equal((pthread_t)thread, pthread_self()))
        corrections++;
    *stack_pointer = (char *)*stack_pointer - 64 * KIB;
}

static void ***slots;

static void hold_on_stack(racer *self)
{
    size_t index = racer_pick_own(self);
    probe *volatile held = *slots[index] ? *slots[index] : probe_create(index);

    *slots[index] = NULL;
    churn(KIB);
    CHECK(probe_is_intact(held) && held->index == index);
    *slots[index] = held;
}

TEST(stack_pointers_are_corrected_during_cycles, SHORT_RACE)
{
    set_corrector(lower_every_pointer);
    slots = race_course();
    race(hold_on_stack);
    CHECK(corrections > 0);
}
