/* finalizers.c: registering finalizers, and when and where they run. */
#include "harness.h"

#include <setjmp.h>
#include <unwind.h>

static size_t finalized, notices;
static unsigned char runs[HERD];

static void note(void *object, void *data)
{
    const probe *dead = object;

    CHECK(probe_is_intact(dead) && runs[dead->index]++ == 0);
    CHECK(!data || (probe_is_intact(data) && ((probe *)data)->index == dead->index));
    CHECK(!dead->next || probe_is_intact(dead->next));
    CHECK(gettid() == getpid());
    finalized++;
}

static void forbidden(void *object, void *data)
{
    CHECK(!object && !data);
}

static probe *make_finalizable(size_t index)
{
    probe *object = probe_create(index);

    object->next = probe_create(index);
    GC_register_finalizer(object, note, probe_create(index), NULL, NULL);
    return object;
}

TEST(a_collection_runs_each_finalizer_once)
{
    herd_make(make_finalizable);
    collect();
    CHECK(finalized >= MOST && !GC_should_invoke_finalizers());
    churn(MIB);
    collect();
}

TEST(allocation_alone_runs_finalizers_on_the_allocating_thread)
{
    herd_make(make_finalizable);
    for (GC_word before = GC_get_gc_no(); finalized < MOST; churn(64 * KIB))
        CHECK(GC_get_gc_no() < before + 20);
}

static void *slots[HERD];

static probe *make_held_with_data(size_t index)
{
    probe *data = probe_create(index);

    slots[index] = probe_create(index);
    GC_register_finalizer(slots[index], note, data, NULL, NULL);
    return data;
}

TEST(a_reachable_object_is_not_finalized_and_its_data_is_kept)
{
    herd *data = herd_make(make_held_with_data);

    CHECK_KEPT(data);
    CHECK(finalized == 0);
    fill(slots, 0, sizeof slots);
    collect();
    CHECK(finalized >= MOST);
    CHECK_RECLAIMED(data);
}

static probe *make_with_second_thoughts(size_t index)
{
    probe *object = probe_create(index);
    GC_finalization_proc earlier = note;
    void *earlier_data = &earlier;

    GC_register_finalizer(object, forbidden, &notices, &earlier, &earlier_data);
    CHECK(!earlier && !earlier_data);
    GC_register_finalizer_no_order(object, index % 2 ? note : NULL, NULL, &earlier, &earlier_data);
    CHECK(earlier == forbidden && earlier_data == &notices);
    return object;
}

TEST(a_finalizer_can_be_replaced_or_removed)
{
    CHECK_RECLAIMED(herd_make(make_with_second_thoughts));
    CHECK(finalized >= MOST - HERD / 2 && finalized <= HERD / 2);
}

TEST(a_finalizer_for_other_memory_is_ignored)
{
    GC_finalization_proc earlier = note;
    void *earlier_data = &earlier;

    GC_register_finalizer(&notices, forbidden, NULL, NULL, NULL);
    GC_register_finalizer(&notices, forbidden, NULL, &earlier, &earlier_data);
    CHECK(!earlier && !earlier_data);
    CHECK_RECLAIMED(herd_make(probe_create));
}

static void count_notice(void)
{
    notices++;
}

TEST(on_demand_the_client_is_told_and_objects_wait_intact)
{
    GC_set_finalize_on_demand(1);
    GC_set_finalizer_notifier(count_notice);
    collect();
    CHECK(notices == 0 && GC_invoke_finalizers() == 0);

    herd_make(make_finalizable);
    collect();
    CHECK(notices > 0 && GC_should_invoke_finalizers());
    for (int i = 0; i < 3; i++) {
        churn(MIB);
        collect();
    }
    CHECK(finalized == 0);
    size_t invoked = (size_t)GC_invoke_finalizers();
    CHECK(invoked == finalized && invoked >= MOST && !GC_should_invoke_finalizers());
}

/* Guile's notifier allocates, so it must be called by a client's thread, without the lock. */
static void finalize_at_once(void)
{
    CHECK(gettid() == getpid() && GC_malloc(100));
    notices++;
    GC_invoke_finalizers();
}

TEST(allocation_alone_calls_the_notifier)
{
    GC_set_finalize_on_demand(1);
    GC_set_finalizer_notifier(finalize_at_once);
    herd_make(make_finalizable);
    for (GC_word before = GC_get_gc_no(); finalized < MOST; churn(64 * KIB))
        CHECK(GC_get_gc_no() < before + 20);
    CHECK(notices > 0);
}

static void allocate_and_collect(void *object, void *data)
{
    churn(4 * KIB);
    if (((probe *)object)->index % 100 == 0) {
        collect();
        churn(256 * KIB);
    }
    note(object, data);
}

static probe *make_demanding(size_t index)
{
    probe *object = make_finalizable(index);

    GC_register_finalizer(object, allocate_and_collect, probe_create(index), NULL, NULL);
    return object;
}

TEST(a_finalizer_may_allocate_and_collect)
{
    herd_make(make_demanding);
    collect();
    GC_invoke_finalizers();
    CHECK(finalized >= MOST);
}

static jmp_buf landing;
static void (*leave)(void);

static void jump(void)
{
    longjmp(landing, 1);
}

static _Unwind_Reason_Code land_at_the_top(int version, _Unwind_Action actions,
                                           _Unwind_Exception_Class class,
                                           struct _Unwind_Exception *exception,
                                           struct _Unwind_Context *context, void *top)
{
    (void)version, (void)actions, (void)class, (void)exception;
    if (_Unwind_GetCFA(context) >= (uintptr_t)top)
        jump();
    return _URC_NO_REASON;
}

static void *catching_frame;

/* It passes through the library's frames as a C++ exception would. */
static void unwind(void)
{
    static struct _Unwind_Exception exception;

    _Unwind_ForcedUnwind(&exception, land_at_the_top, catching_frame);
}

static void leave_once(void *object, void *data)
{
    void (*way)(void) = leave;

    (void)object, (void)data;
    leave = NULL;
    if (way)
        way();
}

static probe *make_leaver(size_t index)
{
    probe *object = probe_create(index);

    GC_register_finalizer(object, leave_once, NULL, NULL, NULL);
    return object;
}

static NOINLINE void collect_deeper(int cycles)
{
    char frame[4 * KIB];

    herd_make(make_finalizable);
    while (cycles--)
        collect();
    GC_reachable_here(frame);
}

static void check_leaving(void (*way)(void), int cycles)
{
    leave = way;
    catching_frame = __builtin_frame_address(0);
    if (!setjmp(landing)) {
        herd_make(make_leaver);
        collect();
        CHECK(!"a finalizer left");
    }
    collect_deeper(cycles);
    CHECK(finalized >= MOST);
}

TEST(finalizers_go_on_after_one_has_left_by_longjmp)
{
    check_leaving(jump, 3);
}

TEST(and_at_once_after_an_exception, .tinge_only = true)
{
    check_leaving(unwind, 1);
}

static void collect_and_note_depth(void *object, void *data)
{
    static unsigned depth;

    CHECK(++depth <= 4);
    if (((probe *)object)->index % 40 == 0)
        for (int i = 0; i < 3; i++)
            GC_gcollect();
    note(object, data);
    depth--;
}

static probe *make_slow(size_t index)
{
    probe *object = probe_create(index);

    GC_register_finalizer(object, collect_and_note_depth, NULL, NULL, NULL);
    return object;
}

TEST(finalizers_that_outlast_cycles_nest_only_a_little, .tinge_only = true)
{
    herd_make(make_slow);
    collect();
    CHECK(finalized >= MOST);
}

static void resurrect(void *object, void *data)
{
    slots[((probe *)object)->index] = object;
    GC_register_finalizer(object, note, data, NULL, NULL);
    notices++;
}

static probe *make_phoenix(size_t index)
{
    probe *object = make_finalizable(index);

    GC_register_finalizer(object, resurrect, NULL, NULL, NULL);
    return object;
}

TEST(a_resurrected_object_lives_on_and_can_be_finalized_again)
{
    CHECK_RECLAIMED(herd_make(make_phoenix));
    churn(MIB);
    collect();
    CHECK(notices >= MOST && finalized == 0);
    fill(slots, 0, sizeof slots);
    collect();
    CHECK(finalized >= MOST);
}
