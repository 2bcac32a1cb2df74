/* links.c: disappearing links. */
#include "harness.h"

static void *strong[HERD];

static size_t count_set(void *const *links)
{
    return herd_count_alive((const herd *)links);
}

/* Points each link at a new object, which `strong` holds. */
static NOINLINE void **link_all(void **links, int (*register_link)(void **, const void *))
{
    for (size_t i = 0; i < HERD; i++) {
        links[i] = strong[i] = probe_create(i);
        CHECK(register_link(&links[i], links[i]) == GC_SUCCESS);
    }
    return links;
}

static void **link_anew(void)
{
    return link_all(unscanned_words(HERD), GC_general_register_disappearing_link);
}

static void drop_targets(void)
{
    fill(strong, 0, sizeof strong);
    collect();
}

TEST(a_link_in_an_atomic_object_is_cleared_when_its_target_dies)
{
    void **links = link_all(GC_malloc_atomic(sizeof strong), GC_general_register_disappearing_link);

    collect();
    CHECK(memcmp(links, strong, sizeof strong) == 0);
    drop_targets();
    CHECK(count_set(links) <= HERD - MOST);
    for (size_t i = 0; i < HERD; i++)
        CHECK(GC_unregister_disappearing_link(&links[i]) == (links[i] != NULL));
}

TEST(an_unregistered_link_is_left_alone)
{
    void **links = link_anew(), **control = link_anew();

    for (size_t i = 0; i < HERD; i++) {
        CHECK(GC_unregister_disappearing_link(&links[i]) == 1);
        CHECK(GC_unregister_disappearing_link(&links[i]) == 0);
    }
    drop_targets();
    CHECK(count_set(links) == HERD && count_set(control) <= HERD - MOST);
}

TEST(registering_again_changes_the_target)
{
    void **links = link_anew(), *lasting = probe_create(0);

    for (size_t i = 0; i < HERD; i++)
        CHECK(GC_general_register_disappearing_link(&links[i], lasting) == GC_DUPLICATE);
    drop_targets();
    CHECK(count_set(links) == HERD);
    GC_reachable_here(lasting);
}

TEST(a_moved_link_is_cleared_in_its_new_place_only)
{
    void **from = link_anew(), **to = unscanned_words(HERD);

    CHECK(GC_move_disappearing_link(&from[0], &from[0]) == GC_SUCCESS);
    CHECK(GC_move_disappearing_link(&from[0], &from[1]) == GC_DUPLICATE);
    CHECK(GC_move_disappearing_link(&to[0], &to[1]) == GC_NOT_FOUND);
    for (size_t i = 0; i < HERD; i++) {
        CHECK(GC_move_disappearing_link(&from[i], &to[i]) == GC_SUCCESS && !to[i]);
        to[i] = from[i];
    }
    drop_targets();
    CHECK(count_set(from) == HERD && count_set(to) <= HERD - MOST);
}

static probe *make_with_link_inside(size_t index)
{
    probe *holder = probe_seal(GC_malloc_atomic(sizeof(probe)), index);

    holder->next = strong[index] = probe_create(index);
    CHECK(GC_general_register_disappearing_link(&holder->next, holder->next) == GC_SUCCESS);
    return holder;
}

TEST(a_link_dies_with_the_object_that_holds_it)
{
    static void *successors[20000];

    CHECK_RECLAIMED(herd_make(make_with_link_inside));
    for (size_t i = 0; i < COUNT_OF(successors); i++) {
        successors[i] = GC_malloc_atomic(sizeof(probe));
        fill(successors[i], 0xee, sizeof(probe));
    }
    drop_targets();
    for (size_t i = 0; i < COUNT_OF(successors); i++)
        CHECK(is_filled(successors[i], 0xee, sizeof(probe)));
}

static void **short_links, **long_links;
static size_t finalized;

static void compare_links(void *object, void *unused)
{
    size_t index = ((probe *)object)->index;

    CHECK(!unused && !short_links[index] && long_links[index] == object);
    finalized++;
}

TEST(a_link_is_cleared_before_finalization_and_a_long_one_after)
{
    short_links = link_anew();
    long_links = unscanned_words(HERD);
    for (size_t i = 0; i < HERD; i++) {
        long_links[i] = strong[i];
        CHECK(GC_register_long_link(&long_links[i], strong[i]) == GC_SUCCESS);
        GC_register_finalizer(strong[i], compare_links, NULL, NULL, NULL);
    }
    drop_targets();
    CHECK(finalized >= MOST && count_set(long_links) == HERD);
    collect();
    CHECK(count_set(long_links) <= HERD - MOST);
}

TEST(long_links_can_be_moved_and_unregistered)
{
    void **from = link_all(unscanned_words(HERD), GC_register_long_link);
    void **to = unscanned_words(HERD);

    memcpy(to, from, sizeof strong);
    for (size_t i = 0; i < HERD; i++) {
        CHECK(GC_unregister_disappearing_link(&from[i]) == 0);
        CHECK(GC_move_long_link(&from[i], &to[i]) == GC_SUCCESS);
        CHECK(GC_unregister_long_link(&from[i]) == 0);
    }
    CHECK(GC_unregister_long_link(&to[0]) == 1);
    drop_targets();
    CHECK(count_set(from) == HERD && to[0] && count_set(to) <= HERD - MOST);
}

TEST(a_link_to_an_uncollectable_object_stays)
{
    void **links = unscanned_words(HERD);

    for (size_t i = 0; i < HERD; i++) {
        links[i] = GC_malloc_uncollectable(16);
        CHECK(GC_general_register_disappearing_link(&links[i], links[i]) == GC_SUCCESS);
    }
    CHECK_RECLAIMED(herd_make(probe_create));
    CHECK(count_set(links) == HERD);
}
