/* access.c: the calls of tingegc/access.h. */
#include "base/mix.h"
#include "linked/api/caller.h"
#include "linked/moving/space.h"

#include <tingegc/access.h>

void *tinge_load_slow(tinge_thread *t, const tinge_ref *slot, uintptr_t bits)
{
    tinge_context *context = tinge_caller(t, "tinge_load");
    TINGE_PRESERVE_ERRNO;

    if (!tinge_is_pointer(bits))
        return (void *)bits;
    return tinge_moving_load_slow(context, slot, (tinge_colored){ bits });
}

void tinge_store_slow(tinge_thread *t, tinge_ref *slot, void *object)
{
    TINGE_PRESERVE_ERRNO;

    tinge_active_space->store_slow(tinge_caller(t, "tinge_store"), slot, object);
}

void *tinge_load_call(tinge_thread *t, const tinge_ref *slot)
{
    tinge_context *context = tinge_caller(t, __func__);

    return tinge_active_space->load(context, slot);
}

void(tinge_store_call)(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_context *context = tinge_caller(t, __func__);

    tinge_active_space->store(context, slot, object);
}

/* Swaps the slot from `current`, which was just loaded from it. It fails if another thread has
 * written to the slot, if only to change its color, so the callers load again. */
static bool swap(tinge_context *context, tinge_ref *slot, const void *current, const void *desired)
{
    uintptr_t before = tinge_active_space->encode(context, current);
    uintptr_t after = tinge_active_space->encode(context, desired);
    TINGE_PRESERVE_ERRNO;

    if (!__atomic_compare_exchange_n(&slot->bits_, &before, after, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    tinge_active_space->swapped(context, slot, before, after);
    return true;
}

void *(tinge_exchange)(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_context *context = tinge_caller(t, __func__);
    void *current;

    tinge_active_space->check(object, __func__);
    do {
        current = tinge_active_space->load(context, slot);
    } while (!swap(context, slot, current, object));
    return current;
}

bool(tinge_compare_exchange)(tinge_thread *t, tinge_ref *slot, void *expected, void *desired)
{
    tinge_context *context = tinge_caller(t, __func__);

    tinge_active_space->check(expected, __func__);
    tinge_active_space->check(desired, __func__);

    /* Trying first makes a failure sequentially consistent too. */
    while (!swap(context, slot, expected, desired))
        if (tinge_active_space->load(context, slot) != expected)
            return false;
    return true;
}

void tinge_copy_refs(tinge_thread *t, tinge_ref *to, const tinge_ref *from, size_t count)
{
    tinge_context *context = tinge_caller(t, __func__);
    const tinge_space *space = tinge_active_space;
    /* Without colors, since one of the two may be a pinned address of the same array. */
    bool backwards =
        (((uintptr_t)to - (uintptr_t)from) & tinge_layout.offset_mask) < count * sizeof *to;

    for (size_t done = 0; done < count; done++) {
        size_t i = backwards ? count - 1 - done : done;

        space->store(context, &to[i], space->load(context, &from[i]));
    }
}

uint64_t tinge_identity_hash(tinge_thread *t, const void *object)
{
    tinge_caller(t, __func__);
    if (!tinge_is_pointer((uintptr_t)object))
        return tinge_mix((uintptr_t)object);
    return tinge_active_space->hash(tinge_object_argument(object, __func__));
}
