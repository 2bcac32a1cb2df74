/* root_list.c: a local may point inside its object, and a conservative word anywhere. So the roots
 * are sorted by where they point, and one walk of the heap gives each its object, in any space. */
#include "linked/api/inspect/root_list.h"

#include "linked/cycle/space.h"
#include "linked/roots/root_set.h"
#include "linked/threads/stack_roots.h"

#include <stdlib.h>

typedef struct listing {
    tinge_root_list *list;
    const void *ignored;
    const tinge_context *owner;
} listing;

static void add(const listing *self, tinge_addr word, tinge_root_kind kind, const void *address)
{
    tinge_root_list *list = self->list;
    tinge_listed_root *roots =
        tinge_make_room(list->roots, list->count, &list->capacity, sizeof *roots);

    if (!roots) {
        list->failed = true;
        return;
    }
    list->roots = roots;
    roots[list->count++] = (tinge_listed_root){ word, { 0 }, kind, address, self->owner };
}

static void add_global(uintptr_t slot, void *self)
{
    uintptr_t bits = tinge_slot_read((const tinge_ref *)slot);

    if (tinge_refers(bits))
        add(self, tinge_active_space->peek(bits), TINGE_ROOT_GLOBAL, (const void *)slot);
}

static void add_pin(uintptr_t address, void *self)
{
    add(self, (tinge_addr){ address }, TINGE_ROOT_PIN, NULL);
}

static tinge_root_kind kind_of_local(const tinge_context *owner, const tinge_local *local)
{
    for (const tinge_range *range = owner->ranges; range; range = range->next_)
        if ((uintptr_t)local >= (uintptr_t)range->begin && (uintptr_t)local < (uintptr_t)range->end)
            return TINGE_ROOT_RANGE;
    return TINGE_ROOT_FRAME;
}

static void add_local(tinge_local *local, void *argument)
{
    const listing *self = argument;
    tinge_addr word = tinge_active_space->locate(tinge_local_address(*local));

    if ((const void *)local != self->ignored && word.at)
        add(self, word, kind_of_local(self->owner, local), local);
}

static void add_stack_word(uintptr_t word, void *self)
{
    add(self, (tinge_addr){ word }, TINGE_ROOT_STACK, NULL);
}

static void add_context(tinge_context *context, void *argument)
{
    listing *self = argument;

    self->owner = context;
    tinge_context_each_local(context, add_local, self);
    tinge_context_each_stack_word(context, add_stack_word, self);
}

static int by_word(const void *a, const void *b)
{
    uintptr_t left = ((const tinge_listed_root *)a)->word.at;
    uintptr_t right = ((const tinge_listed_root *)b)->word.at;

    return (left > right) - (left < right);
}

/* A variable in a frame is also a word of its conservative stack, and the frame says more. */
static int by_kind(const void *a, const void *b)
{
    tinge_root_kind left = ((const tinge_listed_root *)a)->kind;
    tinge_root_kind right = ((const tinge_listed_root *)b)->kind;

    return left == right ? by_word(a, b) : (left > right) - (left < right);
}

/* A conservative word also holds the object at whose end it points. */
static void claim_roots(tinge_addr object, void *argument)
{
    const tinge_root_list *list = argument;
    uintptr_t end = object.at + tinge_shape_of(object).payload_bytes;
    size_t low = 0;

    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (list->roots[middle].word.at < object.at)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < list->count && list->roots[low].word.at <= end; low++)
        if (list->roots[low].word.at < end || list->roots[low].kind == TINGE_ROOT_STACK)
            list->roots[low].object = object;
}

bool tinge_root_list_fill(tinge_root_list *list, const void *ignored)
{
    listing self = { list, ignored, NULL };

    tinge_root_set_each(&tinge_global_roots, add_global, &self);
    tinge_root_set_each(&tinge_pinned, add_pin, &self);
    tinge_contexts_each_parked(add_context, &self);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        add_context(tinge_mutator_context(mutator), &self);
    if (list->failed || !list->count)
        return !list->failed;

    qsort(list->roots, list->count, sizeof *list->roots, by_word);
    tinge_active_space->each_object(claim_roots, list);
    qsort(list->roots, list->count, sizeof *list->roots, by_kind);
    return true;
}
