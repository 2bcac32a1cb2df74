/* discover.c: references and ephemerons during marking.
 *
 * REF-ACROSS  Only a slot whose target is in the generation being marked is set aside. Any other is
 *             traced: a young mark cannot tell whether an old object is dead, and must pass it on
 *             to an old mark, which never sees the young holder. */
#include "linked/references/discover.h"

#include "base/owner.h"
#include "linked/references/finalizers.h"
#include "linked/references/readers.h"
#include "linked/references/soft.h"
#include "linked/references/weak_slots.h"
#include "settings/settings.h"

#include <string.h>

/* Set before the mark-start pause. Only the findings change during the mark. */
typedef struct discovery {
    tinge_findings findings[TINGE_MAX_WORKERS];
    bool all_strong;
    tinge_soft_policy soft;
    uint64_t made_before; /* `ephemerons_made`, when the mark began */
    uint64_t expected;    /* at most about this many ephemerons are in the generation */
    uint64_t may_join;    /* ... and this many were in a younger one */
} discovery;

TINGE_OF_HEAP static discovery discoveries_[2];
#define discoveries TINGE_IN_HEAP(discoveries_)

/* Relaxed: it only sizes a table. */
TINGE_OF_HEAP static _Atomic uint64_t ephemerons_made_;
#define ephemerons_made TINGE_IN_HEAP(ephemerons_made_)

tinge_findings *tinge_findings_of(tinge_generation_id generation)
{
    return discoveries[generation].findings;
}

tinge_waiting_counts tinge_ephemeron_counts(tinge_generation_id generation)
{
    const tinge_findings *findings = tinge_findings_of(generation);
    tinge_waiting_counts sum = { 0 };

    for (unsigned i = 0; i < tinge_config.workers; i++) {
        sum.encountered += findings[i].ephemerons.encountered;
        sum.entered += findings[i].ephemerons.entered;
        sum.woken += findings[i].ephemerons.woken;
        sum.probes += findings[i].ephemerons.probes;
    }
    return sum;
}

void tinge_ephemeron_made(const void *key)
{
    tinge_colored local = { (uintptr_t)key };

    atomic_fetch_add_explicit(&ephemerons_made, 1, memory_order_relaxed);
    /* Relaxed: a pause comes before any mark that could discover the ephemeron, or any copying of
     * the key. */
    if (tinge_is_pointer(local.bits))
        __atomic_fetch_or(tinge_header_of((tinge_addr){ local.bits }), TINGE_HEADER_EPHEMERON_KEY,
                          __ATOMIC_RELAXED);
}

/* Those that the last mark met, those that may have been promoted, and those made since. Most of
 * the last can be long dead, so the heap's size is a second bound. */
static void expect_ephemerons(tinge_generation_id generation)
{
    discovery *self = &discoveries[generation];
    uint64_t made = atomic_load_explicit(&ephemerons_made, memory_order_relaxed);
    size_t used_bytes;
    size_t young_bytes;

    tinge_active_space->usage(&used_bytes, &young_bytes);
    self->expected = tinge_min(
        tinge_ephemeron_counts(generation).encountered + self->may_join + made - self->made_before,
        (generation == TINGE_YOUNG ? young_bytes : used_bytes) / sizeof(tinge_ephemeron));
    self->made_before = made;
    self->may_join = generation == TINGE_OLD ? discoveries[TINGE_YOUNG].expected : 0;
    tinge_waiting_reserve(generation, self->expected);
}

static size_t free_heap_bytes(const tinge_cycle *cycle)
{
    size_t limit_bytes = tinge_config.soft_max_heap_bytes;

    return limit_bytes - tinge_min(cycle->advice.live_bytes, limit_bytes);
}

void tinge_references_begin(tinge_cycle *cycle, bool all_strong)
{
    tinge_generation_id generation = cycle->orders.generation;
    discovery *self = &discoveries[generation];

    expect_ephemerons(generation);
    memset(self->findings, 0, tinge_config.workers * sizeof(tinge_findings));
    cycle->waiting_bytes = tinge_finalizers_waiting_bytes();
    self->all_strong = all_strong;
    tinge_weak_slots_begin(generation, all_strong);
    self->soft = tinge_soft_policy_for(cycle->orders.kind, free_heap_bytes(cycle));
    tinge_readers_set_unsettled(generation, true);
}

static bool is_strong_for_now(const discovery *self, tinge_reference *reference)
{
    /* Relaxed: an earlier cycle enqueued it, or the program did and cleared it first. */
    return self->all_strong || atomic_load_explicit(&reference->enqueued, memory_order_relaxed) ||
           (reference->kind == TINGE_SOFT && tinge_soft_is_kept(self->soft, reference));
}

static bool discover_reference(const tinge_weak_worker *worker, tinge_reference *reference)
{
    discovery *self = &discoveries[worker->generation];
    tinge_findings *mine = &self->findings[worker->index];

    mine->counts[reference->kind].encountered++;
    if (is_strong_for_now(self, reference) ||
        !tinge_active_space->weak->unmarked(worker->generation, &reference->referent).at)
        return false;

    TINGE_ASSERT(tinge_generations[worker->generation].phase != TINGE_PHASE_RELOCATE,
                 "REF-ACROSS: only the generation being marked sets references aside");
    reference->link = mine->lists[reference->kind];
    mine->lists[reference->kind] = reference;
    mine->counts[reference->kind].discovered++;
    return true;
}

static bool discover_ephemeron(const tinge_weak_worker *worker, tinge_ephemeron *ephemeron)
{
    discovery *self = &discoveries[worker->generation];
    tinge_waiting_counts *counts = &self->findings[worker->index].ephemerons;

    counts->encountered++;
    return !self->all_strong && tinge_waiting_enter(worker, ephemeron, counts);
}

bool tinge_references_discover(const tinge_weak_worker *worker, tinge_addr object)
{
    const tinge_type *type = tinge_type_of(tinge_addr_pointer(object));

    if (type == &tinge_reference_type || type == &tinge_final_type)
        return discover_reference(worker, tinge_addr_pointer(object));
    return type == &tinge_ephemeron_type && discover_ephemeron(worker, tinge_addr_pointer(object));
}

bool tinge_references_key_marked(const tinge_weak_worker *worker, tinge_addr key)
{
    discovery *self = &discoveries[worker->generation];

    return !self->all_strong &&
           tinge_waiting_wake(worker, key, &self->findings[worker->index].ephemerons);
}
