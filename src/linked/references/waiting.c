/* waiting.c: a hash table that is linked through the ephemerons themselves.
 *
 * A bucket leads, by `other_key`, to one ephemeron for each key. The rest for that key hang from it
 * by `same_key`.
 *
 * WAIT-RACE  A key's mark is read under its bucket's lock before an ephemeron is entered, and set
 *            before that lock is taken to wake any. Whichever comes second sees the other's work,
 *            though marks themselves are relaxed. */
#include "linked/references/waiting.h"

#include "base/mix.h"
#include "base/owner.h"
#include "linked/references/readers.h"

#define LOCKS 64
#define FEWEST_BUCKETS 256

/* A wake may fall in the mark-end pause. */
#define MOST_WOKEN_AT_ONCE 64

typedef tinge_ephemeron *bucket;

typedef struct table {
    bucket *buckets; /* `few`, or a mapping; all NULL between marks */
    size_t count;    /* a power of two */
    struct {
        _Alignas(TINGE_CACHE_LINE_BYTES) tinge_lock lock;
    } stripes[LOCKS];
    bucket few[FEWEST_BUCKETS];
} table;

TINGE_OF_HEAP static table tables_[2];
#define tables TINGE_IN_HEAP(tables_)

void tinge_waiting_reserve(tinge_generation_id generation, size_t expected)
{
    table *self = &tables[generation];
    size_t count = FEWEST_BUCKETS;

    while (count < expected)
        count *= 2;
    if (count <= self->count && count > self->count / 8)
        return;

    /* Without the memory, a smaller table is only slower. */
    bucket *buckets = count > FEWEST_BUCKETS ? tinge_meta_map(count * sizeof(bucket)) : NULL;
    if (!buckets && count > FEWEST_BUCKETS && self->buckets)
        return;
    if (self->buckets != self->few)
        tinge_meta_unmap(self->buckets, self->count * sizeof(bucket));
    self->buckets = buckets ? buckets : self->few;
    self->count = buckets ? count : FEWEST_BUCKETS;
}

/* Keys that are neighbours in the heap, and so tend to be met together, get neighbouring buckets.
 */
static size_t index_of(const table *self, tinge_addr key)
{
    return (tinge_mix(key.at / 512) + key.at % 512 / TINGE_WORD_BYTES) & (self->count - 1);
}

static tinge_lock *lock_of(table *self, size_t index)
{
    return &self->stripes[index / 64 % LOCKS].lock;
}

/* With the lock: the link to the key's first ephemeron, or the NULL one at the bucket's end. */
static bucket *link_to(table *self, size_t index, tinge_addr key, tinge_waiting_counts *counts)
{
    bucket *link = &self->buckets[index];

    for (; *link && (*link)->awaited.at != key.at; link = &(*link)->other_key)
        counts->probes++;
    return link;
}

bool tinge_waiting_enter(const tinge_weak_worker *worker, tinge_ephemeron *ephemeron,
                         tinge_waiting_counts *counts)
{
    const tinge_weak_space *space = tinge_active_space->weak;
    tinge_addr key = space->unmarked(worker->generation, &ephemeron->key);
    if (!key.at)
        return false;

    table *self = &tables[worker->generation];
    size_t index = index_of(self, key);

    tinge_lock_acquire(lock_of(self, index));
    bool waits = space->unmarked(worker->generation, &ephemeron->key).at != 0; /* WAIT-RACE */
    if (waits) {
        bucket *link = link_to(self, index, key, counts);

        ephemeron->awaited = key;
        ephemeron->same_key = *link;
        ephemeron->other_key = *link ? (*link)->other_key : NULL;
        *link = ephemeron;
        counts->entered++;
    }
    tinge_lock_release(lock_of(self, index));
    return waits;
}

bool tinge_waiting_wake(const tinge_weak_worker *worker, tinge_addr key,
                        tinge_waiting_counts *counts)
{
    const tinge_weak_space *space = tinge_active_space->weak;
    table *self = &tables[worker->generation];
    size_t index = index_of(self, key);

    tinge_lock_acquire(lock_of(self, index));
    bucket *link = link_to(self, index, key, counts);
    tinge_ephemeron *next = *link;
    tinge_ephemeron *other_key = next ? next->other_key : NULL;

    for (unsigned woken = 0; next && woken < MOST_WOKEN_AT_ONCE; woken++, next = next->same_key) {
        space->trace(worker, &next->key);
        space->trace(worker, &next->value);
        counts->woken++;
    }
    if (next)
        next->other_key = other_key;
    if (*link)
        *link = next ? next : other_key;
    tinge_lock_release(lock_of(self, index));
    return next != NULL;
}

static void clear_first(tinge_generation_id generation, bucket *start, tinge_ephemeron **withheld)
{
    tinge_ephemeron *dead = *start;

    if (dead->same_key)
        dead->same_key->other_key = dead->other_key;
    *start = dead->same_key ? dead->same_key : dead->other_key;
    TINGE_ASSERT(!tinge_active_space->weak->unmarked(generation, &dead->key).at ==
                     !tinge_slot_read(&dead->key),
                 "WAIT-RACE: no ephemeron still waits for a marked key");
    if (withheld && tinge_ephemeron_withhold(dead)) {
        dead->same_key = *withheld;
        *withheld = dead;
        return;
    }
    tinge_weak_clear(&dead->key);
    tinge_weak_clear(&dead->value);
}

bool tinge_waiting_resume(const tinge_weak_worker *worker, tinge_ephemeron **withheld,
                          tinge_waiting_counts *counts)
{
    tinge_ephemeron *first = *withheld;

    if (!first)
        return false;
    *withheld = first->same_key;
    if (!tinge_waiting_enter(worker, first, counts)) {
        tinge_active_space->weak->trace(worker, &first->key);
        tinge_active_space->weak->trace(worker, &first->value);
    }
    return true;
}

tinge_outcome tinge_waiting_clear(tinge_cycle *cycle, tinge_step *step, tinge_ephemeron **withheld)
{
    table *self = &tables[cycle->orders.generation];
    size_t *left = &cycle->cursor.left;

    for (*left = tinge_min(*left, self->count); *left;) {
        bucket *last = &self->buckets[*left - 1];

        if (*last)
            clear_first(cycle->orders.generation, last, withheld);
        else
            --*left;
        if (tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}
