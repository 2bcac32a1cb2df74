#include "api/inspect/search.h"

#include "collect/space.h"

#include <stdlib.h>

static size_t seen_bytes(void)
{
    return tinge_heap.reserved_bytes / TINGE_WORD_BYTES / 8;
}

/* Whether the object is new to the search. */
static bool see(tinge_search *search, tinge_addr object)
{
    size_t word = tinge_addr_to_offset(object).bytes / TINGE_WORD_BYTES;
    uint64_t bit = (uint64_t)1 << (word % 64);
    bool is_new = !(search->seen[word / 64] & bit);

    search->seen[word / 64] |= bit;
    return is_new;
}

static void reach(tinge_search *search, tinge_addr object, size_t from)
{
    if (search->outcome != TINGE_SEARCH_EXHAUSTED || !see(search, object))
        return;

    tinge_reached *reached =
        tinge_make_room(search->reached, search->count, &search->capacity, sizeof *reached);
    if (!reached) {
        search->outcome = TINGE_SEARCH_FAILED;
        return;
    }
    search->reached = reached;
    reached[search->count++] = (tinge_reached){ object, from };

    tinge_object_info info = tinge_info_of(object);
    if (search->matches(&info, search->data))
        search->outcome = TINGE_SEARCH_FOUND;
}

TINGE_ALWAYS_INLINE void each_strong_slot(tinge_addr object, tinge_visit_fn *visit, void *argument)
{
    tinge_shape shape = tinge_shape_of(object);

    tinge_object_visit_range(object, shape, object.at + tinge_shape_weak_bytes(shape), UINTPTR_MAX,
                             visit, argument);
    tinge_object_visit_traced(object, shape, visit, argument);
}

static void follow(tinge_ref *slot, void *argument)
{
    tinge_search *search = argument;
    uintptr_t bits = tinge_slot_read(slot);

    if (tinge_is_pointer(bits))
        reach(search, tinge_active_space->peek(bits), search->scanned);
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
        each_strong_slot(search->reached[search->scanned].object, follow, search);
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

void tinge_search_free(tinge_search *search)
{
    tinge_meta_unmap(search->seen, seen_bytes());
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
    uintptr_t bits = tinge_slot_read(slot);

    if (!self->slot && tinge_is_pointer(bits) &&
        tinge_active_space->peek(bits).at == self->target.at)
        self->slot = (uintptr_t)slot;
}

size_t tinge_search_slot_offset(tinge_addr holder, tinge_addr target)
{
    slot_search self = { target, 0 };

    each_strong_slot(holder, compare_slot, &self);
    return self.slot - holder.at;
}
