#include "linked/roots/root_set.h"

#include "base/check.h"
#include "base/mix.h"
#include "base/owner.h"
#include "os/memory.h"

#include <stdlib.h>

#define VISITS_PER_LOCK 64

TINGE_OF_HEAP tinge_root_set tinge_global_roots_;
TINGE_OF_HEAP tinge_root_set tinge_pinned_;

static size_t index_mask(const tinge_root_set *set)
{
    return 2 * set->capacity - 1;
}

/* The place in the index that has `address`, or the empty one where it would go. */
static size_t place_of(const tinge_root_set *set, uintptr_t address)
{
    size_t place = tinge_mix(address) & index_mask(set);

    while (set->index[place] && set->members[set->index[place] - 1].address != address)
        place = (place + 1) & index_mask(set);
    return place;
}

/* On failure the set is as it was. */
static bool grow(tinge_root_set *set)
{
    size_t capacity = set->capacity ? 2 * set->capacity : 64;
    size_t *index = calloc(2 * capacity, sizeof *index);
    struct tinge_root_member *members =
        index ? reallocarray(set->members, capacity, sizeof *members) : NULL;

    if (!members) {
        free(index);
        return false;
    }
    free(set->index);
    set->index = index;
    set->members = members;
    set->capacity = capacity;
    for (size_t i = 0; i < set->count; i++)
        index[place_of(set, members[i].address)] = i + 1;
    return true;
}

bool tinge_root_set_try_add(tinge_root_set *set, uintptr_t address)
{
    tinge_lock_acquire(&set->lock);
    bool has_room = set->count < set->capacity ||
                    (set->count && set->index[place_of(set, address)]) || grow(set);
    if (has_room) {
        size_t *position = &set->index[place_of(set, address)];

        if (!*position) {
            set->members[set->count] = (struct tinge_root_member){ address, 0 };
            *position = ++set->count;
        }
        set->members[*position - 1].times++;
    }
    tinge_lock_release(&set->lock);
    return has_room;
}

void tinge_root_set_add(tinge_root_set *set, uintptr_t address)
{
    TINGE_CHECK(tinge_root_set_try_add(set, address),
                "out of memory for the table of roots or pins");
}

/* The last member fills the gap. A visit goes from the last to the first, so that one has either
 * been visited or is still ahead. */
static void erase(tinge_root_set *set, size_t place)
{
    size_t position = set->index[place];
    struct tinge_root_member last = set->members[--set->count];

    set->index[place_of(set, last.address)] = position;
    set->members[position - 1] = last;
    set->index[place] = 0;

    /* Members that probed past the emptied place are placed again. */
    for (place = (place + 1) & index_mask(set); set->index[place];
         place = (place + 1) & index_mask(set)) {
        size_t displaced = set->index[place];

        set->index[place] = 0;
        set->index[place_of(set, set->members[displaced - 1].address)] = displaced;
    }
}

bool tinge_root_set_remove(tinge_root_set *set, uintptr_t address)
{
    tinge_lock_acquire(&set->lock);
    size_t place = set->count ? place_of(set, address) : 0;
    bool found = set->count && set->index[place];
    if (found && --set->members[set->index[place] - 1].times == 0)
        erase(set, place);
    tinge_lock_release(&set->lock);
    return found;
}

bool tinge_root_set_has(tinge_root_set *set, uintptr_t address)
{
    tinge_lock_acquire(&set->lock);
    bool found = set->count && set->index[place_of(set, address)];
    tinge_lock_release(&set->lock);
    return found;
}

void tinge_root_set_release(tinge_root_set *set)
{
    free(set->members);
    free(set->index);
    *set = (tinge_root_set){ 0 };
}

tinge_outcome tinge_root_set_step(tinge_root_set *set, size_t *left, tinge_step *step,
                                  tinge_member_fn *visit, void *argument)
{
    do {
        tinge_lock_acquire(&set->lock);
        *left = tinge_min(*left, set->count);
        for (unsigned i = 0; *left && i < VISITS_PER_LOCK; i++)
            visit(set->members[--*left].address, argument);
        tinge_lock_release(&set->lock);
    } while (*left && !tinge_step_is_over(step));
    return *left ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

void tinge_root_set_each(tinge_root_set *set, tinge_member_fn *visit, void *argument)
{
    tinge_root_set_step(set, &(size_t){ SIZE_MAX }, &TINGE_ENDLESS_STEP, visit, argument);
}
