#include "linked/references/reference.h"

/* Each field is an offset and a number of slots, and the first holds the weak ones. */
#define LIBRARY_TYPE(T, type_name, count, ...)                                                     \
    {                                                                                              \
        .size = sizeof(tinge_type), .flags = TINGE_TYPE_CHECKED | TINGE_TYPE_REFERENCE_,           \
        .name = (type_name), .fixed_bytes = sizeof(T), .field_count = (count),                     \
        .fields = { __VA_ARGS__ },                                                                 \
    }

const tinge_type tinge_reference_type = LIBRARY_TYPE(
    tinge_reference, "tinge_reference", 2, { 0, 1 }, { offsetof(tinge_reference, queue), 3 });

const tinge_type tinge_final_type =
    LIBRARY_TYPE(tinge_final, "tinge_reference (final)", 3, { 0, 1 },
                 { offsetof(tinge_reference, queue), 3 }, { offsetof(tinge_final, newer), 2 });

const tinge_type tinge_queue_type =
    LIBRARY_TYPE(tinge_queue, "tinge_queue", 2, { 0, 1 }, { offsetof(tinge_queue, first), 2 });

const tinge_type tinge_ephemeron_type =
    LIBRARY_TYPE(tinge_ephemeron, "tinge_ephemeron", 1, { 0, 2 });

const tinge_type tinge_keyless_ephemeron_type =
    LIBRARY_TYPE(tinge_ephemeron, "tinge_ephemeron (keyless)", 1, { 0, 2 });

void *tinge_accessor_load(tinge_accessor who, const tinge_ref *slot)
{
    const tinge_space *space = tinge_active_space;

    if (who.context)
        return tinge_load_object(who.context, slot);
    if (space->weak->load)
        return space->weak->load(who.worker, slot);
    /* Pairs with the release of a store. */
    return tinge_unbox(__atomic_load_n(&slot->bits_, __ATOMIC_ACQUIRE));
}

void tinge_accessor_store(tinge_accessor who, tinge_ref *slot, void *object)
{
    if (who.context)
        tinge_store_object(who.context, slot, object);
    else
        tinge_active_space->weak->store(who.worker, slot, object);
}
