/* toggles.c: toggle references, and the calls that watch or empty the finalizers' queue. */
#include "race.h"

static GC_ToggleRefStatus answer;
static size_t asked;

static GC_ToggleRefStatus give_answer(void *object)
{
    CHECK(probe_is_intact(object));
    asked++;
    return answer;
}

static probe *make_toggled(size_t index)
{
    probe *object = probe_create(index);

    CHECK(GC_toggleref_add(object, 1) == GC_SUCCESS);
    return object;
}

static herd *make_strong_herd(void)
{
    GC_set_toggleref_func(give_answer);
    CHECK(GC_get_toggleref_func() == give_answer);
    answer = GC_TOGGLE_REF_STRONG;
    return herd_make(make_toggled);
}

TEST(a_toggle_reference_keeps_its_object_only_while_strong)
{
    herd *held = make_strong_herd();

    CHECK_KEPT(held);
    CHECK(asked >= HERD);
    answer = GC_TOGGLE_REF_WEAK;
    CHECK_RECLAIMED(held);
    churn(256 * KIB);
    asked = 0;
    collect();
    CHECK(asked < HERD);
}

TEST(a_dropped_toggle_reference_is_not_asked_about_again)
{
    herd *held = make_strong_herd();

    asked = 0;
    answer = GC_TOGGLE_REF_DROP;
    CHECK_RECLAIMED(held);
    CHECK(asked == HERD);
}

TEST(a_toggle_reference_needs_a_callback)
{
    CHECK(!GC_get_toggleref_func());
    CHECK_RECLAIMED(herd_make(make_toggled));
}

static void ***slots;
static GC_hidden_pointer peers[HERD];
static atomic_bool is_wanted[HERD];
static GC_word wanted_since[HERD];

static GC_ToggleRefStatus ask_peer(void *object)
{
    CHECK(probe_is_intact(object));
    return is_wanted[((probe *)object)->index] ? GC_TOGGLE_REF_STRONG : GC_TOGGLE_REF_WEAK;
}

static void *hand_to_peer(void *index)
{
    is_wanted[(size_t)index] = true;
    *slots[(size_t)index] = NULL;
    return NULL;
}

/* The lock keeps the change from coming between the question and the stop. */
static void pass_between_heap_and_peer(racer *self)
{
    size_t index = racer_pick_own(self);

    fill(GC_malloc(sizeof(probe)), 0xdd, sizeof(probe));
    if (!is_wanted[index]) {
        wanted_since[index] = GC_get_gc_no();
        GC_call_with_alloc_lock(hand_to_peer, (void *)index);
    } else if (GC_get_gc_no() > wanted_since[index] && racer_pick(self, 8) == 0) {
        *slots[index] = GC_REVEAL_POINTER(peers[index]);
        CHECK(probe_is_intact(*slots[index]));
        is_wanted[index] = false;
    }
}

TEST(toggle_references_change_during_cycles, SHORT_RACE)
{
    GC_set_toggleref_func(ask_peer);
    slots = race_course();
    for (size_t i = 0; i < HERD; i++) {
        *slots[i] = make_toggled(i);
        peers[i] = GC_HIDE_POINTER(*slots[i]);
    }
    race(pass_between_heap_and_peer);
}

static size_t awaited, finalized;

static void note_awaited(void *object)
{
    CHECK(probe_is_intact(object) && !((probe *)object)->next);
    ((probe *)object)->next = &awaited;
    awaited++;
}

static void finalize(void *object, void *sign)
{
    CHECK(probe_is_intact(object) && ((probe *)object)->next == sign);
    finalized++;
}

static probe *make_awaited(size_t index)
{
    probe *object = probe_create(index);

    GC_register_finalizer(object, finalize, &awaited, NULL, NULL);
    return object;
}

TEST(the_program_hears_of_each_object_that_is_queued_for_finalization)
{
    GC_set_finalize_on_demand(1);
    GC_set_await_finalize_proc(note_awaited);
    CHECK(GC_get_await_finalize_proc() == note_awaited);
    CHECK_RECLAIMED(herd_make(make_awaited));
    CHECK(awaited >= MOST && finalized == 0);
    CHECK((size_t)GC_invoke_finalizers() == awaited && finalized == awaited);
}

static void register_another(void *object, void *data)
{
    (void)data;
    GC_register_finalizer(object, finalize, NULL, NULL, NULL);
}

TEST(finalizing_all_takes_live_objects_and_new_finalizers_too)
{
    static probe *volatile kept[HERD];

    for (size_t i = 0; i < HERD; i++) {
        kept[i] = probe_create(i);
        GC_register_finalizer(kept[i], i % 2 ? finalize : register_another, NULL, NULL, NULL);
    }
    GC_finalize_all();
    CHECK(finalized == HERD);
    fill((void *)kept, 0, sizeof kept);
    collect();
    GC_finalize_all();
    CHECK(finalized == HERD);
}

static GC_push_other_roots_proc push_stacks;

static void push_with_finalizers(void)
{
    GC_push_finalizer_structures();
    push_stacks();
}

TEST(pushing_the_finalizers_structures_keeps_no_object_from_its_finalizer)
{
    push_stacks = GC_get_push_other_roots();
    GC_set_push_other_roots(push_with_finalizers);
    GC_set_await_finalize_proc(note_awaited);
    CHECK_RECLAIMED(herd_make(make_awaited));
    CHECK(finalized >= MOST);
}
