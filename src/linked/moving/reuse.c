/* reuse.c: the atomics are sequentially consistent, since a thread that waits for memory reads them
 * while it is blocked, and so across pauses. Such a thread takes no lock here. */
#include "linked/moving/reuse.h"

#include "base/owner.h"
#include "linked/control/gauge.h"
#include "linked/moving/flip.h"
#include "linked/moving/holes.h"
#include "linked/moving/tracer.h"
#include "linked/moving/vacate.h"
#include "memory/granule_holes.h"
#include "settings/settings.h"

#include <string.h>

/* The pause looks at no more pages than this. */
#define MOST_CARRIED 64

/* Old holes are worth having up to this part of their generation. Twice that is too many. */
#define OLD_BYTES_PER_HOLE_BYTE 8

/* What a search needs to know of a page, which may be freed while a blocked thread looks. */
typedef struct entry {
    _Atomic(tinge_page *) page;
    _Atomic size_t bound_bytes;     /* as tinge_holes_bound_bytes() */
    _Atomic size_t discarded_bytes; /* of its holes */
    _Atomic unsigned age;           /* TINGE_ANY_AGE until something is put on it */
    _Atomic tinge_page_kind kind;
    bool may_be_carried;
} entry;

typedef struct pool {
    entry *entries; /* room for every page of the heap */
    _Atomic size_t count;
    _Atomic size_t free_bytes;
    _Atomic size_t offered_bytes; /* since the last relocation began */
    _Atomic size_t apart_bytes;   /* the same for unmoving objects, which that leaves out */

    size_t count_at_mark; /* the entries past `count` and up to this were withdrawn */
    size_t carried;
    size_t stayed_bytes; /* on the pages that were carried or offered since the last mark start */
    _Atomic size_t withdrawn_bound_bytes;
} pool;

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards changes to the pools, outside pauses */
    pool pools[2];
    _Atomic uint64_t version;
    _Atomic bool cards_in_use;
    _Atomic bool in_demand;    /* the program has needed a page since the last mark start */
    _Atomic bool has_borrower; /* the last attempt to have a page went on to borrow, in vain */
    bool promoting;            /* the last relocation to begin was a young one */
    _Atomic size_t old_first_cycles; /* old ones, through which the program prefers old holes */
} reuse_;
#define reuse TINGE_IN_HEAP(reuse_)

bool tinge_reuse_init(void)
{
    for (int i = 0; i < 2; i++)
        reuse.pools[i].entries = tinge_meta_map(tinge_granule_count() * sizeof(entry));
    return reuse.pools[0].entries && reuse.pools[1].entries;
}

static pool *pool_of(const tinge_page *page)
{
    return &reuse.pools[tinge_generation_at(page->start)->id];
}

static bool is_apart(const tinge_page *page)
{
    return page->has_unmoving && !tinge_config.torture;
}

static void set_entry(entry *place, tinge_page *page, unsigned age, bool may_be_carried)
{
    place->page = page;
    place->bound_bytes = tinge_holes_bound_bytes(page);
    place->discarded_bytes = page->holes.discarded_bytes;
    place->age = is_apart(page) ? TINGE_UNMOVING_AGE : age;
    place->kind = page->kind;
    place->may_be_carried = may_be_carried;
}

static size_t old_share_bytes(void)
{
    return tinge_max(tinge_generation_bytes(tinge_old) / OLD_BYTES_PER_HOLE_BYTE,
                     TINGE_GRANULE_BYTES);
}

void tinge_reuse_offer(tinge_page *page, bool bare)
{
    pool *self = pool_of(page);
    size_t free_bytes = page->hole_bytes;

    tinge_lock_acquire(&reuse.lock);
    set_entry(&self->entries[self->count], page, TINGE_ANY_AGE,
              bare && free_bytes > page->bytes / 2);
    self->free_bytes += free_bytes;
    *(is_apart(page) ? &self->apart_bytes : &self->offered_bytes) += free_bytes;
    self->stayed_bytes += bare ? page->bytes - free_bytes : 0;
    self->count++;
    /* The more such pages there are, the longer it is until the next can be added. */
    if (reuse.promoting && self == &reuse.pools[TINGE_OLD] &&
        self->offered_bytes > 2 * old_share_bytes())
        reuse.old_first_cycles = self->count;
    tinge_lock_release(&reuse.lock);
}

static bool is_lent(const entry *it)
{
    size_t bytes = it->discarded_bytes;

    return bytes && bytes > tinge_granules_reclaimable_bytes();
}

static bool suits(const entry *it, tinge_page_kind kind, unsigned age, size_t bytes)
{
    unsigned its_age = it->age;

    return bytes < it->bound_bytes && it->kind == kind && !is_lent(it) &&
           (its_age == age || age == TINGE_ANY_AGE ||
            (its_age == TINGE_ANY_AGE && age != TINGE_UNMOVING_AGE));
}

bool tinge_reuse_has_page(const tinge_generation *generation, tinge_page_kind kind, unsigned age,
                          size_t bytes)
{
    const pool *self = &reuse.pools[generation->id];

    for (size_t i = 0; i < self->count; i++)
        if (suits(&self->entries[i], kind, age, bytes))
            return true;
    return false;
}

static bool take(entry *it, unsigned age, size_t bytes)
{
    tinge_page *page = it->page;

    if (!tinge_holes_fit(page, bytes)) {
        it->bound_bytes = tinge_min(bytes, tinge_holes_bound_bytes(page));
        return false;
    }
    if (it->age == TINGE_ANY_AGE) {
        page->age = (uint8_t)(age == TINGE_ANY_AGE ? 0 : age);
        it->age = page->age;
    }
    it->discarded_bytes = 0;
    it->may_be_carried = false;
    return true;
}

tinge_page *tinge_reuse_page(const tinge_generation *generation, tinge_page_kind kind, unsigned age,
                             size_t bytes)
{
    pool *self = &reuse.pools[generation->id];
    tinge_page *page = NULL;

    if (!self->count)
        return NULL;
    tinge_lock_acquire(&reuse.lock);
    for (entry *it = self->entries; !page && it < self->entries + self->count; it++)
        if (suits(it, kind, age, bytes) && take(it, age, bytes))
            page = it->page;
    tinge_lock_release(&reuse.lock);
    return page;
}

void tinge_reuse_note_demand(void)
{
    reuse.in_demand = true;
}

void tinge_reuse_note_borrower(bool is_waiting)
{
    reuse.has_borrower = is_waiting;
}

bool tinge_reuse_is_open(const tinge_generation *generation)
{
    return generation == tinge_young || !reuse.cards_in_use;
}

uint64_t tinge_reuse_version(void)
{
    return reuse.version;
}

bool tinge_reuse_may_have_missed(uint64_t version, size_t bytes)
{
    bool withheld = bytes < reuse.pools[TINGE_YOUNG].withdrawn_bound_bytes ||
                    bytes < reuse.pools[TINGE_OLD].withdrawn_bound_bytes;

    for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++)
        withheld |=
            reuse.cards_in_use && tinge_reuse_has_page(tinge_old, kind, TINGE_ANY_AGE, bytes);
    return withheld || version != reuse.version;
}

size_t tinge_reuse_cut(tinge_page *page, size_t least, size_t most, tinge_addr *start)
{
    if (TINGE_LIKELY(!page->has_holes))
        return tinge_page_bump(page, least, most, start);

    TINGE_ASSERT(tinge_page_is_new(page, tinge_generation_at(page->start)),
                 "USE-NEW: holes are cut only from a new page");
    size_t bytes = tinge_holes_cut(page, least, most, start);
    pool_of(page)->free_bytes -= bytes;
    return bytes;
}

void tinge_reuse_uncut(tinge_page *page, tinge_addr from, tinge_addr end)
{
    if (TINGE_LIKELY(!page->has_holes)) {
        tinge_page_unbump(page, from, end);
        return;
    }
    pool_of(page)->free_bytes += end.at - from.at;
    tinge_holes_add(page, from, end);
}

size_t tinge_reuse_free_bytes(const tinge_generation *generation)
{
    return reuse.pools[generation->id].free_bytes;
}

/* A hole that has been filled still counts, until an old cycle shows that it was with live data. */
size_t tinge_reuse_old_allowance_bytes(void)
{
    size_t bytes = reuse.pools[TINGE_OLD].offered_bytes;

    return tinge_max(old_share_bytes(), bytes) - bytes;
}

size_t tinge_reuse_old_apart_shares(void)
{
    return reuse.pools[TINGE_OLD].apart_bytes / old_share_bytes();
}

bool tinge_reuse_old_comes_first(void)
{
    return reuse.old_first_cycles != 0 || tinge_vacate_is_crowded();
}

/* A medium object enters the start map as it is made, so the mark is given a copy, of at most 1
 * KiB. The marks of a new page are otherwise unused. */
static void carry(pool *self, entry *it, const tinge_generation *generation)
{
    entry *front = &self->entries[self->carried++];
    tinge_page *page = it->page;

    set_entry(it, front->page, front->age, false);
    set_entry(front, page, TINGE_ANY_AGE, false);
    page->born[generation->id] = generation->sequence;
    if (page->kind == TINGE_PAGE_MEDIUM)
        memcpy(page->marks, page->starts, tinge_map_words(page) * sizeof(uint64_t));
}

/* Pages are taken in order, so the untouched ones are the last. */
static void withdraw(pool *self, const tinge_generation *generation, bool exact)
{
    bool carries = generation == tinge_nursery() && reuse.in_demand && !exact;
    size_t count = self->count_at_mark;
    size_t carried_bytes = 0;

    self->carried = self->stayed_bytes = 0;
    if (!count)
        return;
    for (size_t i = count - tinge_min(count, MOST_CARRIED); carries && i < count; i++) {
        if (self->entries[i].may_be_carried) {
            carried_bytes += self->entries[i].page->hole_bytes;
            carry(self, &self->entries[i], generation);
        }
    }
    self->withdrawn_bound_bytes = SIZE_MAX;
    self->free_bytes = carried_bytes;
    for (size_t i = 0; i < self->carried; i++)
        self->stayed_bytes += self->entries[i].page->bytes - self->entries[i].page->hole_bytes;
    self->count = self->carried;
}

void tinge_reuse_withdraw(unsigned generations, bool exact)
{
    reuse.cards_in_use = generations & 1U << TINGE_YOUNG;
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        reuse.pools[id].count_at_mark = reuse.pools[id].count;
        if (generations & 1U << id)
            withdraw(&reuse.pools[id], &tinge_generations[id], exact);
    }
    reuse.in_demand = false;
}

static void trace_slot(tinge_ref *slot, void *tracer)
{
    tinge_mark_slot(tracer, slot);
}

static void trace_object(tinge_addr object, void *tracer)
{
    tinge_object_visit(object, tinge_shape_of(object), trace_slot, tracer);
}

tinge_outcome tinge_reuse_trace_carried(tinge_cycle *cycle, tinge_step *step)
{
    const pool *self = &reuse.pools[cycle->orders.generation];
    tinge_tracer *tracer = tinge_tracer_for(step->context, tinge_generation_of(cycle));

    for (size_t i; (i = tinge_stage_claim(cycle)) < self->carried;) {
        tinge_page *page = self->entries[i].page;
        bool copied = page->kind == TINGE_PAGE_MEDIUM;

        TINGE_ASSERT(tinge_page_is_new(page, tinge_generation_of(cycle)),
                     "USE-CARRIED: a carried page stays new");
        tinge_map_each_object(page, copied ? page->marks : page->starts, trace_object, tracer);
        if (copied)
            memset(page->marks, 0, tinge_map_words(page) * sizeof(uint64_t));
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

tinge_outcome tinge_reuse_index_old_holes(tinge_cycle *cycle, tinge_step *step)
{
    const pool *old = &reuse.pools[TINGE_OLD];

    while (reuse.cards_in_use && cycle->cursor.next < old->count_at_mark) {
        if (!tinge_starts_index_more(old->entries[cycle->cursor.next].page))
            cycle->cursor.next++;
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

void tinge_reuse_note_withdrawn(tinge_cycle *cycle)
{
    (void)cycle;
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        pool *self = &reuse.pools[id];
        size_t bound_bytes = 0;

        if (!(tinge_flip.marking & 1U << id))
            continue;
        for (size_t i = self->carried; i < self->count_at_mark; i++)
            if (!is_lent(&self->entries[i]))
                bound_bytes =
                    tinge_max(bound_bytes, tinge_holes_bound_bytes(self->entries[i].page));
        self->withdrawn_bound_bytes = bound_bytes;
    }
}

void tinge_reuse_begin_relocating(const tinge_generation *generation)
{
    reuse.pools[generation->id].offered_bytes = 0;
    reuse.pools[generation->id].apart_bytes = 0;
    reuse.promoting = generation == tinge_young;
    if (generation == tinge_old && reuse.old_first_cycles)
        reuse.old_first_cycles--;
    if (reuse.pools[TINGE_OLD].count)
        reuse.version++;
    reuse.cards_in_use = false;
}

void tinge_reuse_end_relocating(const tinge_generation *generation)
{
    pool *self = &reuse.pools[generation->id];

    if (self->withdrawn_bound_bytes)
        reuse.version++;
    self->withdrawn_bound_bytes = 0;
    if (generation == tinge_young)
        tinge_gauge_pinned_young(self->stayed_bytes);
}

static void discard(entry *it)
{
    tinge_page *page = it->page;

    tinge_holes_discard(page);
    tinge_lock_acquire(&reuse.lock);
    it->discarded_bytes = page->holes.discarded_bytes;
    tinge_lock_release(&reuse.lock);
}

tinge_outcome tinge_reuse_rest(size_t *left, tinge_step *step)
{
    *left =
        tinge_min(*left, tinge_max(reuse.pools[TINGE_YOUNG].count, reuse.pools[TINGE_OLD].count));
    while (*left) {
        --*left;
        for (const pool *self = reuse.pools; self < reuse.pools + 2; self++)
            if (*left < self->count)
                discard(&self->entries[*left]);
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

tinge_outcome tinge_reuse_lend(tinge_cycle *cycle, tinge_step *step)
{
    return reuse.has_borrower || cycle->orders.kind == TINGE_CYCLE_LAST_RESORT
               ? tinge_reuse_rest(&cycle->cursor.left, step)
               : TINGE_STEP_DONE;
}
