/* race_revivals.c: objects that the marker has passed over come back, by a link or a finalizer. */
#include "race.h"

static void ***slots;
static atomic_size_t revived, died;

static probe *make_family(size_t index)
{
    probe *parent = probe_create(index);

    parent->next = probe_create(index);
    return parent;
}

static void check_family(const probe *parent, size_t index)
{
    const probe *child = parent->next;

    CHECK(probe_is_intact(parent) && parent->index == index);
    CHECK(child && probe_is_intact(child) && child->index == index);
}

/* Two places for each link, so that it can be moved. */
static void **links;
static unsigned char side[HERD];
static GC_word last_change[HERD];

static void **link_of(size_t index)
{
    return &links[2 * index + side[index]];
}

static void *read_link(void *link)
{
    return *(void **)link;
}

static void move_link(size_t index, void *object)
{
    void **from = link_of(index);

    side[index] ^= 1;
    *link_of(index) = object;
    CHECK(GC_move_disappearing_link(from, link_of(index)) == GC_SUCCESS);
}

/* An object is held for a collection or two, then left to its link for about as long. */
static void revive_or_release(racer *self)
{
    size_t index = racer_pick_own(self);
    GC_word now = GC_get_gc_no();
    probe *held = *slots[index];

    if (held) {
        CHECK(GC_call_with_alloc_lock(read_link, link_of(index)) == held);
        check_family(held, index);
        if (racer_pick(self, 8) == 0)
            move_link(index, held);
        if (now > last_change[index] && racer_pick(self, 50) == 0) {
            *slots[index] = NULL;
            last_change[index] = now;
        }
        return;
    }
    if (now == last_change[index] && (index % 8 < 4 || racer_pick(self, 50)))
        return;

    probe *object = GC_call_with_alloc_lock(read_link, link_of(index));
    if (object) {
        revived++;
    } else {
        died++;
        *link_of(index) = object = make_family(index);
        CHECK(GC_general_register_disappearing_link(link_of(index), object) == GC_SUCCESS);
    }
    *slots[index] = object;
    last_change[index] = now;
}

static bool enough_of_both(void)
{
    return revived >= HERD / 4 && died >= HERD + HERD / 4;
}

TEST(links_are_read_under_the_allocation_lock, .races = true)
{
    slots = race_course();
    links = GC_malloc_atomic(2 * HERD * sizeof(void *));
    fill(links, 0, 2 * HERD * sizeof(void *));
    race_until(revive_or_release, enough_of_both);
}

static atomic_bool awaited[HERD];

static void resurrect(void *object, void *data)
{
    size_t index = ((probe *)object)->index;

    check_family(object, index);
    check_family(data, index);
    CHECK(!*slots[index]);
    *slots[index] = object;
    CHECK(atomic_exchange(&awaited[index], false));
    revived++;
}

/* An object gets its finalizer while it is still held, and is let go some steps later. */
static void doom_one(racer *self)
{
    static bool registered[HERD];
    size_t index = racer_pick_own(self);

    if (GC_get_finalize_on_demand() && racer_pick(self, 64) == 0)
        GC_invoke_finalizers();
    if (awaited[index])
        return;
    if (!*slots[index])
        *slots[index] = make_family(index);
    probe *object = *slots[index];
    check_family(object, index);
    if (racer_pick(self, 20))
        return;

    registered[index] = !registered[index];
    if (registered[index]) {
        object->next = probe_create(index);
        (index % 4 < 2 ? GC_register_finalizer : GC_register_finalizer_no_order)(
            object, resurrect, make_family(index), NULL, NULL);
    } else {
        awaited[index] = true;
        *slots[index] = NULL;
    }
}

static bool enough_revived(void)
{
    return revived >= 3 * HERD;
}

TEST(finalizers_resurrect_during_allocation, .races = true)
{
    slots = race_course();
    race_until(doom_one, enough_revived);
}

TEST(finalizers_resurrect_on_demand_in_several_threads, .races = true)
{
    GC_set_finalize_on_demand(1);
    slots = race_course();
    race_until(doom_one, enough_revived);
}
