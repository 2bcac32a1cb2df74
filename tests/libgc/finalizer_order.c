/* finalizer_order.c: finalizable objects that point to each other. */
#include "harness.h"

typedef void registrar(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);

static registrar *register_first, *register_second;
static size_t firsts, seconds;
static bool first_done[HERD];

static void note_first(void *object, void *unused)
{
    const probe *dead = object;

    CHECK(!unused && probe_is_intact(dead) && (!dead->next || probe_is_intact(dead->next)));
    first_done[dead->index] = true;
    firsts++;
}

static void note_second(void *object, void *ordered)
{
    const probe *dead = object;

    CHECK(probe_is_intact(dead) && (!ordered || first_done[dead->index]));
    seconds++;
}

/* first -> an ordinary object -> second */
static probe *make_chain(size_t index)
{
    probe *first = probe_create(index), *between = probe_create(index);
    probe *second = probe_create(index);
    bool ordered = register_second != GC_register_finalizer_no_order;

    first->next = between;
    between->next = second;
    register_second(second, note_second, ordered ? &seconds : NULL, NULL, NULL);
    register_first(first, note_first, NULL, NULL, NULL);
    return second;
}

static probe *make_ring(size_t index)
{
    probe *first = probe_create(index), *second = probe_create(index);

    first->next = second;
    second->next = first;
    register_first(first, note_first, NULL, NULL, NULL);
    register_second(second, note_second, NULL, NULL, NULL);
    return first;
}

static probe *make_loop(size_t index)
{
    probe *object = probe_create(index);

    object->next = object;
    register_first(object, note_first, NULL, NULL, NULL);
    return object;
}

/* Drops a herd, and runs exactly one collection and its finalizers. */
static void drop(probe *(*make)(size_t), registrar *first, registrar *second)
{
    register_first = first;
    register_second = second;
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_disable();
    herd_make(make);
    GC_enable();
    collect();
}

static void check_one_after_the_other(registrar *first, registrar *second)
{
    drop(make_chain, first, second);
    CHECK(firsts >= MOST && seconds == 0);
    collect();
    CHECK(seconds >= MOST);
}

TEST(in_order_the_referrer_is_finalized_a_collection_earlier)
{
    check_one_after_the_other(GC_register_finalizer, GC_register_finalizer);
}

TEST(ignoring_self_still_keeps_the_order)
{
    check_one_after_the_other(GC_register_finalizer_ignore_self, GC_register_finalizer_ignore_self);
}

TEST(an_unreachable_finalizer_waits_for_unordered_ones)
{
    check_one_after_the_other(GC_register_finalizer_no_order, GC_register_finalizer_unreachable);
}

TEST(an_ordered_referrer_holds_back_an_unordered_object)
{
    check_one_after_the_other(GC_register_finalizer, GC_register_finalizer_no_order);
}

TEST(without_order_a_chain_is_finalized_at_once)
{
    drop(make_chain, GC_register_finalizer_no_order, GC_register_finalizer_no_order);
    CHECK(firsts >= MOST && seconds >= MOST);
}

TEST(without_order_a_ring_is_finalized)
{
    drop(make_ring, GC_register_finalizer_no_order, GC_register_finalizer_no_order);
    CHECK(firsts >= MOST && seconds >= MOST);
}

static void check_never_finalized(probe *(*make)(size_t), registrar *both)
{
    drop(make, both, both);
    CHECK_RECLAIMED(herd_make(probe_create));
    CHECK(firsts == 0 && seconds == 0);
}

TEST(in_order_a_ring_is_never_finalized)
{
    check_never_finalized(make_ring, GC_register_finalizer);
}

TEST(ignoring_self_a_ring_is_never_finalized)
{
    check_never_finalized(make_ring, GC_register_finalizer_ignore_self);
}

TEST(in_order_an_object_that_points_to_itself_is_never_finalized)
{
    check_never_finalized(make_loop, GC_register_finalizer);
}

TEST(ignoring_self_an_object_that_points_to_itself_is_finalized)
{
    drop(make_loop, GC_register_finalizer_ignore_self, NULL);
    CHECK(firsts >= MOST);
}

static probe *make_ring_with_a_weak_side(size_t index)
{
    probe *first = make_ring(index);

    CHECK(GC_register_disappearing_link(&((probe *)first->next)->next) == GC_SUCCESS);
    return first;
}

TEST(a_disappearing_link_breaks_a_ring)
{
    drop(make_ring_with_a_weak_side, GC_register_finalizer, GC_register_finalizer);
    CHECK(firsts >= MOST && seconds == 0);
    collect();
    CHECK(seconds >= MOST);
}

TEST(what_an_unordered_object_points_to_waits_with_it)
{
    GC_set_java_finalization(1);
    GC_set_finalize_on_demand(1);
    drop(make_chain, GC_register_finalizer_no_order, GC_register_finalizer_no_order);
    churn(2 * MIB);
    CHECK((size_t)GC_invoke_finalizers() >= 2 * MOST);
}
