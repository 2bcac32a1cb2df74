#include "linked/objects/object.h"

typedef struct splitter {
    tinge_addr object;
    const tinge_type *type;
    tinge_visit_fn *strong, *weak;
    void *context;
} splitter;

TINGE_ALWAYS_INLINE void split(tinge_ref *slot, void *argument)
{
    const splitter *self = argument;

    if (!tinge_slot_read(slot))
        return;
    if (!tinge_type_is_weak_at(self->type, (uintptr_t)slot - self->object.at))
        self->strong(slot, self->context);
    else if (self->weak)
        self->weak(slot, self->context);
}

void tinge_object_visit_split(tinge_addr object, tinge_shape shape, uintptr_t low, uintptr_t high,
                              tinge_visit_fn *strong, tinge_visit_fn *weak, void *context)
{
    tinge_object_visit_range(object, shape, low, high, split,
                             &(splitter){ object, shape.type, strong, weak, context });
}
