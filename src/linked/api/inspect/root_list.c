/* root_list.c: a local may point inside its object, and a conservative word anywhere. So the roots
 * are sorted by where they point, and one walk of the heap gives each its object, in any space. */
#include "linked/api/inspect/root_list.h"

#include "linked/cycle/space.h"
#include "linked/roots/root_set.h"
#include "linked/threads/ranges.h"
#include "linked/threads/stack_roots.h"

#include <stdlib.h>

typedef struct listing {
    tinge_root_list *list;
    const void *ignored;
    const tinge_context *owner;
    const void *holder;
    size_t index;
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
    roots[list->count] = (tinge_listed_root){ word,        { 0 },        kind,        address,
                                              self->owner, self->holder, self->index, list->count };
    list->count++;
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

static void add_local(const listing *self, const tinge_local *local, tinge_local_kind local_kind,
                      tinge_root_kind kind)
{
    if ((const void *)local == self->ignored || !tinge_local_may_refer(*local, local_kind))
        return;

    tinge_addr word = tinge_active_space->locate(tinge_local_address(*local));
    if (word.at)
        add(self, word, kind, local);
}

static void add_frame(listing *self, const tinge_frame *frame)
{
    tinge_frame_shape shape = tinge_frame_shape_of(frame);

    TINGE_CHECK(shape.count_ <= 16 && frame->outer_ != frame,
                "the frames are unbalanced: one was left by longjmp without "
                "tinge_frames_restore()");
    self->holder = frame;
    for (uint32_t i = 0; i < shape.count_; i++) {
        self->index = i;
        add_local(self, tinge_frame_variable(frame, i), tinge_frame_kind(shape, i),
                  TINGE_ROOT_FRAME);
    }
}

static void add_range_word(void *word, tinge_local_kind kind, void *argument)
{
    listing *self = argument;
    const tinge_range *range = self->holder;

    self->index = ((uintptr_t)word - (uintptr_t)range->begin) / TINGE_WORD_BYTES;
    add_local(self, word, kind, TINGE_ROOT_RANGE);
}

static void add_stack_word(uintptr_t word, void *self)
{
    add(self, (tinge_addr){ word }, TINGE_ROOT_STACK, NULL);
}

static void add_context(tinge_context *context, void *argument)
{
    listing *self = argument;

    self->owner = context;
    for (const tinge_frame *frame = context->handle.frames_; frame; frame = frame->outer_)
        add_frame(self, frame);
    for (tinge_range *range = context->ranges; range; range = range->next_) {
        self->holder = range;
        tinge_range_each_word(range, add_range_word, self);
    }
    self->holder = NULL;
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
    const tinge_listed_root *left = a, *right = b;

    if (left->kind != right->kind)
        return left->kind > right->kind ? 1 : -1;
    return (left->order > right->order) - (left->order < right->order);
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
    listing self = { .list = list, .ignored = ignored };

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

int tinge_context_thread_id(const tinge_context *context)
{
    const tinge_mutator *thread = context->carrier ? context->carrier : context->home;

    return thread ? thread->thread_id : 0;
}
