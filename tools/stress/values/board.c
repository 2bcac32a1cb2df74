/* board.c: each thread has a lane of slots that all read and it alone writes, and one more lane is
 * written by all. A notice's number decides its tags and what its seal holds. */
#include "board.h"

#include <inttypes.h>

#define LANE_SLOTS 32

typedef struct notice {
    uint64_t number;
    tinge_ref seal;
    tinge_weak_ref earlier;   /* what its maker had just read, or nothing */
    tinge_ref reference;      /* a weak one to the same, or NULL */
    atomic_bool is_finalized; /* relaxed: it carries no data */
} notice;

static const tinge_type notice_type = TINGE_TYPE(notice, seal, earlier, reference);

static size_t slot_count(void)
{
    return ((size_t)this_run->plan.threads + 1) * LANE_SLOTS;
}

static size_t slot_in_lane(actor *self, size_t lane)
{
    return lane * LANE_SLOTS + rng_below(&self->random, LANE_SLOTS);
}

static tinge_weak_ref *weak_slot(actor *self, board *b, size_t index)
{
    return (tinge_weak_ref *)b->dialect->load(self->t, &b->weak) + index;
}

static tinge_ref *strong_slot(actor *self, board *b, size_t index)
{
    return (tinge_ref *)b->dialect->load(self->t, &b->strong) + index;
}

void board_start(actor *self, board *b, const dialect *d)
{
    tinge_thread *t = self->t;

    b->dialect = d;
    tinge_root_add(t, &b->weak);
    tinge_root_add(t, &b->strong);
    d->store(t, &b->weak, must_fit(d->allocate(t, &tinge_weak_refs_type, slot_count()), "a board"));
    d->store(t, &b->strong, must_fit(d->allocate(t, &tinge_refs_type, slot_count()), "a board"));
}

static void check_intact(tinge_thread *t, const board *b, notice *posted)
{
    EXPECT(tinge_type_of(posted) == &notice_type, "%p is not a notice", (void *)posted);

    const uint64_t *seal = b->dialect->load(t, &posted->seal);
    EXPECT(seal && *seal == ~posted->number, "the notice at %p has lost its seal", (void *)posted);
}

static notice *notice_in(const board *b, tinge_value value)
{
    return (notice *)(value & ~dialect_tag_mask(b->dialect));
}

static void check_notice(tinge_thread *t, const board *b, notice *posted)
{
    check_intact(t, b, posted);
    EXPECT(!atomic_load_explicit(&posted->is_finalized, memory_order_relaxed),
           "the notice at %p was reached after its finalizer had run", (void *)posted);
}

static void check_links(tinge_thread *t, const board *b, notice *posted,
                        void (*check)(tinge_thread *t, const board *b, notice *posted))
{
    notice *earlier = notice_in(b, b->dialect->weak_load_value(t, &posted->earlier));
    tinge_reference *reference = b->dialect->load(t, &posted->reference);
    notice *referent = reference ? tinge_reference_get(t, reference) : NULL;

    EXPECT(!reference || referent == earlier,
           "a weak slot gives %p, and a weak reference to the same %p", (void *)earlier,
           (void *)referent);
    if (earlier)
        check(t, b, earlier);
}

/* Returns whether the value is a notice, and not an empty slot's. */
static bool check_value(actor *self, const board *b, tinge_value value)
{
    notice *posted = notice_in(b, value);

    if (!posted)
        return false;
    check_notice(self->t, b, posted);
    EXPECT((value ^ (uintptr_t)posted) == dialect_tags(b->dialect, posted->number),
           "the value %#" PRIx64 " has another notice's tags", value);
    return true;
}

static void finalize(tinge_thread *t, void *object, void *data)
{
    board *b = data;
    notice *posted = object;

    check_notice(t, b, posted);
    /* Weak links that only finalizers can reach may lead to a notice that died with this one. */
    check_links(t, b, posted, check_intact);
    atomic_store_explicit(&posted->is_finalized, true, memory_order_relaxed);
    atomic_fetch_add_explicit(&b->finalizers_run, 1, memory_order_relaxed);
}

static tinge_value create_notice(actor *self, board *b, const tinge_value *earlier)
{
    const dialect *d = b->dialect;
    notice *fresh = must_fit(d->allocate(self->t, &notice_type, 0), "a notice");
    FRAME(self, fresh);
    uint64_t *seal = must_fit(d->allocate(self->t, &tinge_bytes_type, sizeof *seal), "a seal");

    fresh->number = rng_next(&self->random);
    *seal = ~fresh->number;
    d->store(self->t, &fresh->seal, seal);
    d->weak_store_value(self->t, &fresh->earlier, *earlier);
    if (rng_one_in(&self->random, 8)) {
        void *reference =
            tinge_reference_create(self->t, TINGE_WEAK, notice_in(b, *earlier), NULL, NULL);

        d->store(self->t, &fresh->reference, must_fit(reference, "a reference"));
    }
    if (rng_one_in(&self->random, 16)) {
        must_fit(tinge_finalizer_add(self->t, fresh, finalize, b), "a finalizer");
        atomic_fetch_add_explicit(&b->finalizers_added, 1, memory_order_relaxed);
    }
    return (uintptr_t)fresh | dialect_tags(d, fresh->number);
}

/* In a thread's own lane, a strong slot is empty or agrees with the weak one. */
static void post_in_own_lane(actor *self, board *b, tinge_value value)
{
    const dialect *d = b->dialect;
    size_t index = slot_in_lane(self, self->index);
    tinge_value kept = d->load_value(self->t, strong_slot(self, b, index));

    EXPECT(!check_value(self, b, kept) ||
               d->weak_load_value(self->t, weak_slot(self, b, index)) == kept,
           "a weak slot that other threads read has lost the live %#" PRIx64, kept);
    d->weak_store_value(self->t, weak_slot(self, b, index), value);
    d->store_value(self->t, strong_slot(self, b, index), rng_one_in(&self->random, 2) ? value : 0);
}

static void post_in_common_lane(actor *self, board *b, tinge_value value)
{
    size_t index = slot_in_lane(self, this_run->plan.threads);

    if (rng_one_in(&self->random, 4))
        check_value(self, b, tinge_exchange_value(self->t, strong_slot(self, b, index), value));
    else
        b->dialect->weak_store_value(self->t, weak_slot(self, b, index), value);
}

/* What is read may have been about to die, and is then carried past a safepoint and posted. */
static void take_turn(actor *self, board *b)
{
    size_t index = rng_below(&self->random, slot_count());
    tinge_value value = b->dialect->weak_load_value(self->t, weak_slot(self, b, index));
    FRAME(self, value);
    bool found = check_value(self, b, value);
    tinge_value fresh = create_notice(self, b, &value);

    EXPECT(check_value(self, b, value) == found, "a frame has lost a notice");
    if (found && rng_one_in(&self->random, 4))
        check_links(self->t, b, notice_in(b, value), check_notice);
    (rng_one_in(&self->random, 2) ? post_in_own_lane : post_in_common_lane)(
        self, b, found && rng_one_in(&self->random, 2) ? value : fresh);
}

void board_run(actor *self, board *b, unsigned steps)
{
    for (unsigned i = 0; i < steps; i++)
        take_turn(self, b);
    run_count_operations(steps);
}
