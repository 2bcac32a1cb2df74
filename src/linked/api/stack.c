/* stack.c: the calls of tingegc/stack.h. */
#include "linked/api/argument.h"
#include "linked/threads/local.h"
#include "linked/threads/value_stack.h"

#include <tingegc/alloc.h>

tinge_stack *tinge_stack_create(tinge_thread *t, const tinge_record *record, size_t count)
{
    size_t words;

    tinge_caller(t, __func__);
    if (record)
        tinge_record_argument(record, __func__);
    if (__builtin_mul_overflow(count, record ? record->bytes / TINGE_WORD_BYTES : 1, &words))
        words = SIZE_MAX;

    tinge_stack *stack = tinge_alloc_unmoving_call(t, &tinge_stack_type, words);
    if (stack) {
        tinge_value_stack *self = tinge_unmoving_address(t, stack);

        self->shown = (tinge_stack){ self->words, self->words, self->words + words, false };
        self->record = record;
    }
    return stack;
}

static tinge_value_stack *stack_argument(const tinge_stack *stack, const char *call)
{
    tinge_addr object = tinge_object_argument(stack, call);
    const tinge_type *type = tinge_shape_of(object).type;

    TINGE_CHECK(type == &tinge_stack_type, "%s: the object is a %s, not a stack", call, type->name);
    return tinge_addr_pointer(object);
}

/* Relaxed, here and below: a remap pass may try to heal a slot that it saw before the opening. */
static void make_local(void *word, tinge_local_kind kind, void *context)
{
    if (!tinge_slot_read(word))
        return;

    uintptr_t value = tinge_active_space->load(context, word);
    tinge_active_space->root_dropped(context, value);
    __atomic_store_n((tinge_local *)word,
                     kind == TINGE_LOCAL_VALUE ? value : (uintptr_t)tinge_unbox(value),
                     __ATOMIC_RELAXED);
}

static void make_slot(void *word, tinge_local_kind kind, void *context)
{
    uintptr_t local = __atomic_load_n((tinge_local *)word, __ATOMIC_RELAXED);
    uintptr_t value = kind == TINGE_LOCAL_VALUE ? local : tinge_box((void *)local);

    TINGE_CHECK(kind == TINGE_LOCAL_VALUE || !tinge_tags_of(local) || !tinge_refers(local),
                "tinge_stack_close: a pointer in a record has tags, which it would lose: describe "
                "the record with TINGE_VALUE_RECORD");
    if (tinge_refers(value))
        tinge_active_space->store(context, word, value);
}

static void convert(tinge_context *context, tinge_value_stack *self, tinge_local_visit_fn *visit)
{
    bool (*cover)(const void *, const void *) = tinge_active_space->cover;
    bool has_tags_to_change = tinge_layout.tag_bits && self->record && self->record->pointers;

    if (!cover || has_tags_to_change || !cover(self->words, self->shown.end))
        tinge_records_each_word(self->record, self->words, self->words, self->shown.end, visit,
                                context);
}

void tinge_stack_open(tinge_thread *t, tinge_stack *stack)
{
    tinge_context *context = tinge_caller(t, __func__);
    tinge_value_stack *self = stack_argument(stack, __func__);
    TINGE_PRESERVE_ERRNO;

    tinge_lock_acquire(&self->lock);
    TINGE_CHECK(!self->shown.is_open, "tinge_stack_open: the stack is open already");
    TINGE_CHECK(self->shown.end == (self->slots_end ?: self->words),
                "tinge_stack_open: the stack's end was moved while it was closed");
    self->shown.is_open = true;
    self->slots_end = NULL;
    tinge_lock_release(&self->lock);

    convert(context, self, make_local);
    self->self = stack;
    self->range.begin = &self->self;
    self->range.end = self->shown.limit;
    tinge_ranges_add(context, &self->range, NULL, tinge_value_stack_map);
}

void tinge_stack_close(tinge_thread *t, tinge_stack *stack)
{
    tinge_context *context = tinge_caller(t, __func__);
    tinge_value_stack *self = stack_argument(stack, __func__);
    TINGE_PRESERVE_ERRNO;

    TINGE_CHECK(tinge_ranges_remove(context, &self->range),
                "tinge_stack_close: this handle does not have the stack open");
    TINGE_CHECK(self->shown.end >= self->words && self->shown.end <= self->shown.limit,
                "tinge_stack_close: the stack's end lies outside it");
    convert(context, self, make_slot);

    tinge_lock_acquire(&self->lock);
    self->slots_end = self->shown.end;
    self->shown.is_open = false;
    tinge_lock_release(&self->lock);
}
