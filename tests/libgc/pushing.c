/* pushing.c: roots that a callback supplies, and mark bits. */
#include "harness.h"

static GC_push_other_roots_proc push_earlier;
static void (*push_own)(void);
static void **slots;

static void push_both(void)
{
    if (push_own)
        push_own();
    if (push_earlier)
        push_earlier();
}

static void check_pushed(void (*push)(void))
{
    void *locals[HERD];

    slots = unscanned_words(HERD);
    push_own = push;
    herd *held = herd_in(slots);
    CHECK_KEPT(held);
    CHECK_KEPT(herd_in(locals));
    GC_reachable_here(locals);
    GC_alloc_lock();
    push_own = NULL;
    GC_alloc_unlock();
    CHECK_RECLAIMED(held);
}

static void install(void)
{
    push_earlier = GC_get_push_other_roots();
    GC_set_push_other_roots(push_both);
    CHECK(GC_get_push_other_roots() == push_both);
}

static void push_range(void)
{
    GC_push_all(slots, slots + HERD);
}

TEST(a_pushed_range_is_a_root)
{
    install();
    check_pushed(push_range);
}

/* What ECL does: gc_mark.h does not declare the variable. */
extern GC_push_other_roots_proc GC_push_other_roots;

TEST(the_callback_can_be_set_through_its_variable)
{
    push_earlier = GC_push_other_roots;
    GC_push_other_roots = push_both;
    CHECK(GC_get_push_other_roots() == push_both);
    check_pushed(push_range);
}

static void push_range_conditionally(void)
{
    GC_push_conditional(slots, slots + HERD, 1);
}

TEST(a_conditionally_pushed_range_is_a_root)
{
    install();
    check_pushed(push_range_conditionally);
}

static void push_through_one_word(void)
{
    static void **word;

    if (!word)
        word = slots + HERD - 1;
    void *last = *word;
    for (size_t i = 0; i < HERD; i++) {
        *word = i == HERD - 1 ? last : slots[i];
        GC_push_all_eager(word, word + 1);
    }
}

TEST(an_eagerly_pushed_range_is_read_at_once)
{
    install();
    check_pushed(push_through_one_word);
}

static void set_mark_bits(void)
{
    for (size_t i = 0; i < HERD; i++)
        if (slots[i])
            GC_set_mark_bit(slots[i]);
}

TEST(a_mark_bit_set_by_the_callback_keeps_an_object)
{
    install();
    check_pushed(set_mark_bits);
}

static void push_contents_and_mark(void)
{
    GC_push_all(slots[0], (void **)slots[0] + HERD);
    GC_set_mark_bit(slots[0]);
}

/* What ECL does for its stacks, which are atomic objects. */
TEST(the_inside_of_an_atomic_object_can_be_pushed)
{
    slots = unscanned_words(1);
    slots[0] = GC_malloc_atomic(HERD * sizeof(void *));
    herd *held = herd_in(slots[0]);
    push_own = push_contents_and_mark;
    install();
    CHECK_KEPT(held);
}

static GC_hidden_pointer dropped[HERD];

static NOINLINE void make_kept_and_dropped(void **kept)
{
    for (size_t i = 0; i < HERD; i++) {
        kept[i] = probe_create(i);
        dropped[i] = GC_HIDE_POINTER(probe_create(i));
    }
}

static void *check_marks(void *objects)
{
    size_t unmarked = 0;

    for (size_t i = 0; i < HERD; i++)
        CHECK(GC_is_marked(((void **)objects)[i]));
    for (size_t i = 0; i < HERD; i++)
        unmarked += !GC_is_marked(GC_REVEAL_POINTER(dropped[i]));
    CHECK(unmarked >= MOST);
    return NULL;
}

TEST(after_a_collection_only_survivors_are_marked)
{
    void *locals[HERD];

    make_kept_and_dropped(locals);
    collect();
    GC_call_with_alloc_lock(check_marks, locals);
}
