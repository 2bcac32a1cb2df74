#include "linked/api/inspect/search.h"

#include "linked/references/reference.h"

#include <stdlib.h>

static size_t seen_bytes(void)
{
    return tinge_layout.reserved_bytes / TINGE_WORD_BYTES / 8;
}

static uint64_t *seen_word(const tinge_search *search, tinge_addr object, uint64_t *bit)
{
    size_t word = tinge_addr_to_offset(object).bytes / TINGE_WORD_BYTES;

    *bit = (uint64_t)1 << (word % 64);
    return &search->seen[word / 64];
}

static bool has_seen(const tinge_search *search, tinge_addr object)
{
    uint64_t bit;
    uint64_t word = *seen_word(search, object, &bit);

    return (word & bit) != 0;
}

/* HEAP-TURN: the callback may use another heap. */
void tinge_search_offer(tinge_search *search, tinge_addr object)
{
    TINGE_PRESERVE_TURN;
    tinge_object_info info = tinge_info_of(object);

    if (search->matches(&info, search->data))
        search->outcome = TINGE_SEARCH_FOUND;
}

static void reach(tinge_search *search, tinge_addr object, size_t from)
{
    uint64_t bit;
    uint64_t *word = seen_word(search, object, &bit);

    if (search->outcome != TINGE_SEARCH_EXHAUSTED || (*word & bit))
        return;
    *word |= bit;

    tinge_reached *reached =
        tinge_make_room(search->reached, search->count, &search->capacity, sizeof *reached);
    if (!reached) {
        search->outcome = TINGE_SEARCH_FAILED;
        return;
    }
    search->reached = reached;
    reached[search->count++] = (tinge_reached){ object, from };
    if (search->matches)
        tinge_search_offer(search, object);
}

tinge_addr tinge_search_target(const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_read(slot);

    return tinge_refers(bits) ? tinge_active_space->peek(bits) : (tinge_addr){ 0 };
}

/* How many bytes at the start of an object hold slots that do not keep their targets alive. An
 * ephemeron's value does, once its key has been reached. */
static size_t weak_bytes_of(tinge_addr object, tinge_shape shape)
{
    if (TINGE_LIKELY(!(shape.type->flags & TINGE_TYPE_REFERENCE_)))
        return 0;
    if (shape.type == &tinge_ephemeron_type || shape.type == &tinge_keyless_ephemeron_type)
        return offsetof(tinge_ephemeron, value);

    /* Relaxed: the world is stopped. */
    tinge_reference *reference = tinge_addr_pointer(object);
    if (shape.type == &tinge_final_type &&
        atomic_load_explicit(&reference->enqueued, memory_order_relaxed))
        return 0;
    return tinge_shape_weak_bytes(shape);
}

TINGE_ALWAYS_INLINE void each_strong_slot(tinge_addr object, tinge_visit_fn *visit, void *argument)
{
    tinge_shape shape = tinge_shape_of(object);

    if (tinge_type_has_weak_slots(shape.type))
        tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, visit, NULL, argument);
    else
        tinge_object_visit_range(object, shape, object.at + weak_bytes_of(object, shape),
                                 UINTPTR_MAX, visit, argument);
    tinge_object_visit_traced(object, shape, visit, argument);
}

static void ignore(tinge_ref *slot, void *argument)
{
    (void)slot, (void)argument;
}

void tinge_search_each_slot(tinge_addr object, tinge_visit_fn *strong, tinge_visit_fn *weak,
                            void *argument)
{
    tinge_shape shape = tinge_shape_of(object);

    each_strong_slot(object, strong, argument);
    if (tinge_type_has_weak_slots(shape.type))
        tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, ignore, weak, argument);
    for (size_t at = 0; at < weak_bytes_of(object, shape); at += TINGE_WORD_BYTES)
        weak(tinge_addr_pointer(tinge_addr_plus(object, at)), argument);
}

static void follow_from(tinge_search *search, const tinge_ref *slot, size_t from)
{
    tinge_addr target = tinge_search_target(slot);

    if (target.at)
        reach(search, target, from);
}

static void follow(tinge_ref *slot, void *argument)
{
    tinge_search *search = argument;

    follow_from(search, slot, search->scanned);
}

static void wake_waiters(tinge_search *search, tinge_addr key)
{
    for (const tinge_pairing *at = NULL;
         search->outcome == TINGE_SEARCH_EXHAUSTED &&
         (at = tinge_multimap_next(&search->waiters, key.at, at));) {
        tinge_ephemeron *ephemeron = tinge_addr_pointer(search->reached[at->value].object);

        follow_from(search, &ephemeron->value, at->value);
    }
}

static void scan(tinge_search *search, tinge_addr object)
{
    tinge_ephemeron *ephemeron = tinge_addr_pointer(object);
    tinge_addr key = { 0 };

    wake_waiters(search, object);
    if (tinge_shape_of(object).type == &tinge_ephemeron_type)
        key = tinge_search_target(&ephemeron->key);
    if (!key.at || has_seen(search, key))
        each_strong_slot(object, follow, search);
    else if (!tinge_multimap_add(&search->waiters, key.at, search->scanned))
        search->outcome = TINGE_SEARCH_FAILED;
}

static void search_from(tinge_search *search, bool callers_roots)
{
    for (size_t i = 0; i < search->list.count; i++) {
        const tinge_listed_root *root = &search->list.roots[i];

        if (root->object.at && (root->owner == search->caller) == callers_roots)
            reach(search, root->object, TINGE_FROM_ROOT | i);
    }
    for (; search->outcome == TINGE_SEARCH_EXHAUSTED && search->scanned < search->count;
         search->scanned++)
        scan(search, search->reached[search->scanned].object);
}

void tinge_search_run(tinge_search *search)
{
    search->seen = tinge_meta_map(seen_bytes());
    if (!search->seen || !tinge_root_list_fill(&search->list, search->ignored)) {
        search->outcome = TINGE_SEARCH_FAILED;
        return;
    }
    search_from(search, false);
    search_from(search, true);
}

void tinge_search_widen(tinge_search *search)
{
    for (search->scanned = 0;
         search->outcome == TINGE_SEARCH_EXHAUSTED && search->scanned < search->count;
         search->scanned++)
        tinge_search_each_slot(search->reached[search->scanned].object, follow, follow, search);
}

void tinge_search_free(tinge_search *search)
{
    tinge_meta_unmap(search->seen, seen_bytes());
    tinge_multimap_free(&search->waiters);
    free(search->reached);
    free(search->list.roots);
}

typedef struct slot_search {
    tinge_addr target;
    uintptr_t slot;
} slot_search;

static void compare_slot(tinge_ref *slot, void *argument)
{
    slot_search *self = argument;

    if (!self->slot && tinge_search_target(slot).at == self->target.at)
        self->slot = (uintptr_t)slot;
}

size_t tinge_search_slot_offset(tinge_addr holder, tinge_addr target)
{
    slot_search self = { target, 0 };

    each_strong_slot(holder, compare_slot, &self);
    return self.slot - holder.at;
}
