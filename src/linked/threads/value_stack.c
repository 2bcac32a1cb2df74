#include "linked/threads/value_stack.h"

typedef struct slot_visitor {
    tinge_visit_fn *visit;
    void *context;
} slot_visitor;

static void visit_as_slot(void *word, tinge_local_kind kind, void *argument)
{
    const slot_visitor *visitor = argument;

    (void)kind;
    visitor->visit(word, visitor->context);
}

static void trace_closed(void *object, size_t first, size_t end, tinge_visit_fn *visit,
                         void *context)
{
    tinge_value_stack *self = object;

    tinge_lock_acquire(&self->lock);
    if (self->slots_end)
        tinge_records_each_word(self->record, self->words, self->words + first,
                                self->words +
                                    tinge_min(end, (size_t)(self->slots_end - self->words)),
                                visit_as_slot, &(slot_visitor){ visit, context });
    tinge_lock_release(&self->lock);
}

const tinge_type tinge_stack_type = {
    .size = sizeof(tinge_type),
    .flags = TINGE_TYPE_CHECKED,
    .name = "tinge_stack",
    .fixed_bytes = offsetof(tinge_value_stack, words),
    .element_bytes = sizeof(void *),
    .trace_range = trace_closed,
};

void tinge_value_stack_map(tinge_range *range, tinge_local_visit_fn *visit, void *context)
{
    tinge_value_stack *self = (void *)((char *)range - offsetof(tinge_value_stack, range));

    TINGE_CHECK(self->shown.end >= self->words && self->shown.end <= self->shown.limit,
                "the end of the open stack at %p lies outside it", (void *)self);
    visit(&self->self, TINGE_LOCAL_POINTER, context);
    tinge_records_each_word(self->record, self->words, self->words, self->shown.end, visit,
                            context);
}
