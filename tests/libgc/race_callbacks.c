/* race_callbacks.c: clients count on running nothing between the start callback and the marking. */
#include "race.h"

#include <sched.h>
#include <sys/syscall.h>

#define COLLECTIONS 10

static void allocate_through_collections(void (*between)(void))
{
    for (GC_word end = GC_get_gc_no() + COLLECTIONS; GC_get_gc_no() < end; between())
        CHECK(GC_malloc_atomic(120 * KIB));
}

/* What Crystal does with several threads: nobody may switch stacks from one callback to the other.
 */
static GC_push_other_roots_proc push_earlier;
static bool is_locked;
static size_t pushes;

static void take_lock(void)
{
    CHECK(!is_locked);
    is_locked = true;
}

static void push_and_unlock(void)
{
    CHECK(is_locked);
    is_locked = false;
    pushes++;
    if (push_earlier)
        push_earlier();
}

static void check_unlocked(void)
{
    CHECK(!is_locked);
}

static void lock_around_stops(void)
{
    push_earlier = GC_get_push_other_roots();
    GC_set_push_other_roots(push_and_unlock);
    GC_set_start_callback(take_lock);
}

TEST(the_root_callback_unlocks_what_the_start_callback_locked, .races = true)
{
    lock_around_stops();
    race_course();
    allocate_through_collections(check_unlocked);
    CHECK(pushes >= COLLECTIONS);
}

static sem_t is_deaf;

/* As if it waited for a disk, for longer than a stop's patience. The C library would refuse. */
static void *answer_late(void *unused)
{
    uint64_t stop_signal = UINT64_C(1) << (GC_get_suspend_signal() - 1), pending = 0;

    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &stop_signal, NULL, sizeof stop_signal) == 0);
    sem_post(&is_deaf);
    for (; !(pending & stop_signal); usleep(1000))
        CHECK(syscall(SYS_rt_sigpending, &pending, sizeof pending) == 0);
    usleep(1300 * 1000);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &stop_signal, NULL, sizeof stop_signal) == 0);
    return unused;
}

TEST(a_thread_that_stops_late_does_not_part_the_callbacks, .tinge_only = true)
{
    CHECK(sem_init(&is_deaf, 0, 0) == 0);
    pthread_t late = start_thread(answer_late, NULL);

    await(&is_deaf);
    lock_around_stops();
    GC_gcollect();
    CHECK(!is_locked && pushes == 1);
    join_thread(late);
}

/* A cache that keeps nothing alive, and is emptied whenever something could die. */
static void **cache;
static void ***slots;
static size_t evicted;

static void empty_cache(void)
{
    memset(cache, 0, HERD * sizeof *cache);
}

/* The marker comes to the lowest slots last, so their objects are mostly unmarked. */
static void evict_one_to_the_cache(void)
{
    size_t index = evicted++ % HERD;

    for (size_t i = 0; i < HERD; i++)
        CHECK(!cache[i] || (GC_base(cache[i]) == cache[i] && probe_is_intact(cache[i])));
    cache[index] = *slots[index];
    *slots[index] = probe_create(index);
}

TEST(a_cache_that_the_start_callback_empties_never_dangles, .races = true)
{
    cache = unscanned_words(HERD);
    slots = race_course();
    for (size_t i = 0; i < HERD; i++)
        *slots[i] = probe_create(i);
    GC_set_start_callback(empty_cache);
    allocate_through_collections(evict_one_to_the_cache);
}

/* What Guile does as it moves a thread's stack: the change ends just after the lock is let go. */
static volatile bool is_half_changed[RACERS];
static size_t looks;

static void *begin_change(void *number)
{
    is_half_changed[(size_t)number] = true;
    usleep(20); /* so that a pause waits for the lock */
    return NULL;
}

static void change_around_the_lock(racer *self)
{
    size_t number = self->number;

    GC_call_with_alloc_lock(begin_change, (void *)number);
    is_half_changed[number] = false;
    usleep(20);
}

static void look_at_the_changes(void)
{
    for (size_t i = 0; i < RACERS; i++)
        CHECK(!is_half_changed[i]);
    looks++;
    if (push_earlier)
        push_earlier();
}

/* On one processor, the thread that waited for the lock tends to run as soon as it is woken. */
TEST(a_thread_is_not_stopped_on_its_way_out_of_the_lock, .races = true, .tinge_only = true)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    push_earlier = GC_get_push_other_roots();
    GC_set_push_other_roots(look_at_the_changes);
    race_course();
    race(change_around_the_lock);
    CHECK(looks > 0);
}
