#include "linked/cycle/space.h"
#include "base/owner.h"

TINGE_OF_HEAP const tinge_space *tinge_active_space_;

tinge_addr tinge_locate_plainly(uintptr_t local)
{
    return (tinge_addr){ tinge_heap_contains(local) ? local : 0 };
}

void tinge_handle_take_encoding(tinge_thread *t)
{
    const tinge_heap_layout *layout = &tinge_layout;
    bool has_one_tag = !(layout->tags & (layout->tags - 1));

    t->reference_mask_ =
        (-layout->span_bytes & ~layout->free_bits) | (has_one_tag ? TINGE_LOW_TAG_BITS : 0);
    t->reference_bits_ = (layout->base | layout->box) & t->reference_mask_;
    t->object_mask_ = t->address_mask_ & ~layout->tag_bits;
}
