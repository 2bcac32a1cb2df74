/* commons.c: three shared arrays, each with a law that holds under any interleaving.
 *
 * PARCELS   Threads swap parcels with tinge_exchange(). Each parcel is in exactly one place, and
 *           holds what its last holder wrote.
 * COUNTERS  Threads replace a box by its successor with tinge_compare_exchange(). A counter ends at
 *           the number of successes, and an attempt fails only if the box was replaced.
 * NOTICES   One thread replaces a notice with a plain store, and every thread counts its own visits
 *           in it. Notices only get newer, arrive initialised, keep their hash and lose no visit,
 *           though several threads may race to move one. */
#include "commons.h"

#include <inttypes.h>
#include <stdlib.h>

#define COUNTERS 64
#define HOT_SLOTS 16

typedef struct box {
    uint64_t value;
} box;

typedef struct parcel {
    uint64_t number, handlings;
    tinge_ref receipt; /* a box of `handlings` */
} parcel;

typedef struct notice {
    uint64_t edition;
    _Atomic uint64_t hash; /* relaxed: a value that all threads must agree on, and no more */
    tinge_ref seal;        /* a box of scramble(edition + slot) */
    uint32_t visits[];     /* by thread */
} notice;

static const tinge_type box_type = TINGE_TYPE(box);
static const tinge_type parcel_type = TINGE_TYPE(parcel, receipt);
static const tinge_type notice_type = TINGE_FLEX_TYPE(visits, (notice, seal), (uint32_t));

typedef struct sighting {
    uint64_t edition;
    uint32_t visits;
} sighting;

struct visitor {
    tinge_ref parcel; /* a root */
    sighting *sightings;
    uint64_t last_count[COUNTERS];
};

/* Written by the first thread between meetings of the crew. */
static size_t slot_count;
static tinge_ref parcels, counters, notices;

/* By parcel; guarded by holding the parcel, which the exchanges order. */
static uint64_t *handlings;

/* Relaxed: read only after a meeting. */
static _Atomic uint64_t increments[COUNTERS];

static tinge_ref *slot_of(actor *self, tinge_ref *array_root, size_t index)
{
    return (tinge_ref *)tinge_load(self->t, array_root) + index;
}

/* Half of the traffic goes to a few slots, so that threads do meet. */
static size_t pick_slot(actor *self)
{
    return rng_below(&self->random, rng_one_in(&self->random, 2) ? HOT_SLOTS : slot_count);
}

static box *box_create(actor *self, uint64_t value)
{
    box *fresh = must_fit(tinge_alloc(self->t, &box_type), "a box");
    fresh->value = value;
    return fresh;
}

static uint64_t unbox(actor *self, tinge_ref *slot)
{
    const box *held = tinge_load(self->t, slot);
    EXPECT(held && tinge_type_of(held) == &box_type, "a shared slot holds %p instead of a box",
           (const void *)held);
    return held->value;
}

static parcel *parcel_create(actor *self, size_t number)
{
    parcel *fresh = must_fit(tinge_alloc(self->t, &parcel_type), "a parcel");
    FRAME(self, fresh);
    fresh->number = number;
    tinge_store(self->t, &fresh->receipt, box_create(self, 0));
    return fresh;
}

static void parcel_check(actor *self, parcel *held)
{
    EXPECT(held && tinge_type_of(held) == &parcel_type &&
               held->number < slot_count + this_run->plan.threads,
           "PARCELS: %p is not a parcel", (void *)held);
    uint64_t expected = handlings[held->number];
    uint64_t receipt = unbox(self, &held->receipt);
    EXPECT(held->handlings == expected && receipt == expected,
           "PARCELS: %p was handled %" PRIu64 " times, but says %" PRIu64
           " with a receipt for %" PRIu64,
           (void *)held, expected, held->handlings, receipt);
}

static void swap_parcel(actor *self, visitor *own)
{
    tinge_thread *t = self->t;
    parcel *held =
        tinge_exchange(t, slot_of(self, &parcels, pick_slot(self)), tinge_load(t, &own->parcel));
    FRAME(self, held);
    tinge_store(t, &own->parcel, NULL);
    parcel_check(self, held);

    if (rng_one_in(&self->random, 4))
        held = must_fit(tinge_clone(t, held), "a parcel");
    held->handlings = ++handlings[held->number];
    tinge_store(t, &held->receipt, box_create(self, held->handlings));
    tinge_store(t, &own->parcel, held);
}

static void increment_counter(actor *self, visitor *own)
{
    size_t index = rng_below(&self->random, rng_one_in(&self->random, 2) ? 2 : COUNTERS);
    box *seen = tinge_load(self->t, slot_of(self, &counters, index));
    FRAME(self, seen);
    EXPECT(seen->value >= own->last_count[index],
           "COUNTERS: one went back from %" PRIu64 " to %" PRIu64, own->last_count[index],
           seen->value);
    own->last_count[index] = seen->value;

    box *next = box_create(self, seen->value + 1);
    tinge_ref *slot = slot_of(self, &counters, index);
    if (tinge_compare_exchange(self->t, slot, seen, next))
        atomic_fetch_add_explicit(&increments[index], 1, memory_order_relaxed);
    else
        EXPECT(unbox(self, slot) > seen->value,
               "COUNTERS: a compare-and-exchange failed unopposed");
}

static void post_notice(actor *self, size_t index, uint64_t edition)
{
    tinge_thread *t = self->t;
    notice *fresh =
        must_fit(tinge_alloc_array(t, &notice_type, this_run->plan.threads), "a notice");
    FRAME(self, fresh);
    fresh->edition = edition;
    tinge_store(t, &fresh->seal, box_create(self, scramble(edition + index)));
    tinge_store(t, slot_of(self, &notices, index), fresh);
}

static void check_notice_hash(actor *self, notice *posted)
{
    uint64_t hash = tinge_identity_hash(self->t, posted) | 1;
    uint64_t earlier = atomic_exchange_explicit(&posted->hash, hash, memory_order_relaxed);
    EXPECT(!earlier || earlier == hash, "NOTICES: the identity hash of %p has changed",
           (void *)posted);
}

static void visit_notice(actor *self, visitor *own, size_t index)
{
    notice *posted = tinge_load(self->t, slot_of(self, &notices, index));
    sighting *last = &own->sightings[index];
    EXPECT(posted && tinge_type_of(posted) == &notice_type, "NOTICES: %p is not a notice",
           (void *)posted);
    EXPECT(posted->edition >= last->edition, "NOTICES: edition %" PRIu64 " came after %" PRIu64,
           posted->edition, last->edition);
    EXPECT(unbox(self, &posted->seal) == scramble(posted->edition + index),
           "NOTICES: %p has the wrong seal", (void *)posted);

    if (posted->edition != last->edition)
        *last = (sighting){ posted->edition, 0 };
    EXPECT(posted->visits[self->index] == last->visits, "NOTICES: %p counts %u of %u visits",
           (void *)posted, posted->visits[self->index], last->visits);
    posted->visits[self->index] = ++last->visits;
    if (posted->edition % 2)
        check_notice_hash(self, posted);
}

static void use_notice(actor *self, visitor *own)
{
    size_t index = pick_slot(self);
    visit_notice(self, own, index);
    if (index % this_run->plan.threads == self->index &&
        rng_one_in(&self->random, index < HOT_SLOTS ? 256 : 2))
        post_notice(self, index, own->sightings[index].edition + 1);
}

void commons_run(actor *self, visitor *own, unsigned steps)
{
    for (unsigned i = 0; i < steps; i++) {
        size_t choice = rng_below(&self->random, 4);
        if (choice == 0)
            swap_parcel(self, own);
        else if (choice == 1)
            increment_counter(self, own);
        else
            use_notice(self, own);
        tinge_poll(self->t);
    }
    run_count_operations(steps);
}

static void add_array(actor *self, tinge_ref *root, size_t count)
{
    tinge_root_add(self->t, root);
    tinge_store(self->t, root, must_fit(tinge_alloc_refs(self->t, count), "a shared array"));
}

static void commons_create(actor *self, size_t budget_bytes)
{
    size_t bytes_per_slot = 128 + sizeof(uint32_t) * this_run->plan.threads;
    slot_count = HOT_SLOTS + budget_bytes / bytes_per_slot;
    handlings = must_calloc(slot_count + this_run->plan.threads, sizeof *handlings);

    add_array(self, &parcels, slot_count);
    add_array(self, &notices, slot_count);
    add_array(self, &counters, COUNTERS);
    for (size_t i = 0; i < slot_count; i++) {
        tinge_store(self->t, slot_of(self, &parcels, i), parcel_create(self, i));
        post_notice(self, i, 1);
    }
    for (size_t i = 0; i < COUNTERS; i++)
        tinge_store(self->t, slot_of(self, &counters, i), box_create(self, 0));
}

visitor *commons_join(actor *self, size_t budget_bytes)
{
    if (self->index == 0)
        commons_create(self, budget_bytes);
    crew_meet(self);

    visitor *own = must_calloc(1, sizeof *own);
    own->sightings = must_calloc(slot_count, sizeof *own->sightings);
    tinge_root_add(self->t, &own->parcel);
    tinge_store(self->t, &own->parcel, parcel_create(self, slot_count + self->index));
    return own;
}

/* Spoils the parcel's entry in the model, so that a second sight of it fails. */
static void retire_parcel(actor *self, tinge_ref *slot)
{
    parcel *held = tinge_load(self->t, slot);
    parcel_check(self, held);
    handlings[held->number] = UINT64_MAX;
}

static void commons_destroy(actor *self)
{
    for (size_t i = 0; i < slot_count; i++) {
        retire_parcel(self, slot_of(self, &parcels, i));
        tinge_poll(self->t);
    }
    for (size_t i = 0; i < COUNTERS; i++) {
        uint64_t count = unbox(self, slot_of(self, &counters, i));
        uint64_t expected = atomic_load_explicit(&increments[i], memory_order_relaxed);
        EXPECT(count == expected, "COUNTERS: one is at %" PRIu64 " after %" PRIu64 " increments",
               count, expected);
    }
    run_count_checked(2 * slot_count + COUNTERS);

    tinge_root_remove(self->t, &parcels);
    tinge_root_remove(self->t, &notices);
    tinge_root_remove(self->t, &counters);
    free(handlings);
}

void commons_leave(actor *self, visitor *own)
{
    for (size_t i = 0; i < slot_count; i++) {
        visit_notice(self, own, i);
        tinge_poll(self->t);
    }
    retire_parcel(self, &own->parcel);
    tinge_root_remove(self->t, &own->parcel);
    free(own->sightings);
    free(own);

    crew_meet(self);
    if (self->index == 0)
        commons_destroy(self);
}
