/* c_headers.cpp: the macros of the C headers, as C++ uses them. It is only compiled. */
#include <tingegc.h>

namespace
{

struct entry {
    tinge_weak_ref key;
    tinge_tagged_ref value;
    tinge_tagged_weak_ref other;
};

struct call {
    entry *closure;
    const char *next;
    tinge_value value;
    tinge_tagged receiver;
};

const tinge_type entry_type = TINGE_TYPE(entry, key, value.slot, other.slot);
const tinge_type entries_type = TINGE_ARRAY_TYPE(entry, key, value.slot);
constexpr tinge_record call_record = TINGE_RECORD(call, closure, value, receiver.word);

static_assert(call_record.locals == 0xd && call_record.pointers == 0x9, "as in C");

} // namespace

template <class T> bool use(tinge_thread *t, T *object, tinge_value value, tinge_range *range)
{
    tinge_tagged tagged = tinge_tag_bits(1, 2);
    char *volatile inside = nullptr;

    TINGE_ENTER(t);
    TINGE_FRAME(t, object, value, tagged.word, inside);
    TINGE_VALUE_FRAME(t, value);
    tinge_range_add_records(t, range, &call_record);
    tinge_stack_open(t, tinge_stack_create(t, &call_record, 1));
    tinge_weak_store(t, &object->key, tinge_alloc_unmoving(t, &entry_type, 0));
    tinge_weak_store_value(t, &object->key, tinge_weak_load_value(t, tinge_alloc_weak_refs(t, 1)));
    tinge_store_tagged(t, &object->value, tinge_weak_load_tagged(t, &object->other));
    tinge_weak_store_tagged(t, &object->other, tinge_load_tagged(t, &object->value));
    tinge_store_value(t, &object->value.slot, tinge_exchange_value(t, &object->value.slot, value));
    tinge_store(t, &object->value.slot, tinge_alloc_array(t, &entries_type, 1));
    return tinge_compare_exchange_value(t, &object->value.slot, value, 0);
}

template bool use(tinge_thread *, entry *, tinge_value, tinge_range *);
