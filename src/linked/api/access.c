/* access.c: the calls of tingegc/access.h and tingegc/weak.h. */
#include "base/mix.h"
#include "linked/api/argument.h"
#include "linked/moving/space.h"
#include "linked/references/readers.h"

#include <tingegc/weak.h>

void *tinge_load_slow(tinge_thread *t, const tinge_ref *slot, uintptr_t bits)
{
    tinge_context *context = tinge_caller(t, "tinge_load");
    TINGE_PRESERVE_ERRNO;

    return (void *)tinge_moving_load_slow(context, slot, (tinge_colored){ bits });
}

void tinge_store_slow(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_context *context = tinge_caller(t, "tinge_store");
    TINGE_PRESERVE_ERRNO;

    tinge_active_space->store_slow(context, slot, (uintptr_t)object);
}

void *tinge_load_call(tinge_thread *t, const tinge_ref *slot)
{
    return tinge_load_object(tinge_caller(t, __func__), slot);
}

void(tinge_store_call)(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_store_object(tinge_caller(t, __func__), slot, object);
}

tinge_value tinge_load_value_call(tinge_thread *t, const tinge_ref *slot)
{
    tinge_context *context = tinge_caller(t, __func__);

    return tinge_active_space->load(context, slot);
}

void(tinge_store_value_call)(tinge_thread *t, tinge_ref *slot, tinge_value value)
{
    tinge_context *context = tinge_caller(t, __func__);

    tinge_active_space->store(context, slot, value);
}

tinge_value tinge_weak_load_call(tinge_thread *t, const tinge_weak_ref *slot)
{
    tinge_context *context = tinge_caller(t, "tinge_weak_load");
    TINGE_PRESERVE_ERRNO;

    return tinge_weak_get_value(context, &slot->ref_);
}

bool tinge_weak_holds(tinge_thread *t, const tinge_weak_ref *slot, const void *object)
{
    tinge_context *context = tinge_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;

    return object ? tinge_weak_gives(context, &slot->ref_, tinge_word_argument(object, __func__))
                  : tinge_weak_is_cleared(&slot->ref_);
}

/* Swaps the slot from `current`, which was just loaded from it. It fails if another thread has
 * written to the slot, if only to change its color, so the callers load again. */
static bool swap(tinge_context *context, tinge_ref *slot, tinge_value current, tinge_value desired)
{
    uintptr_t held = tinge_slot_read(slot);
    uintptr_t before = !tinge_refers(held) && tinge_foreign_value(held) == current
                           ? held
                           : tinge_active_space->encode(context, current);
    uintptr_t after = tinge_active_space->encode(context, desired);
    TINGE_PRESERVE_ERRNO;

    if (!__atomic_compare_exchange_n(&slot->bits_, &before, after, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    tinge_active_space->swapped(context, slot, before, after);
    return true;
}

static tinge_value exchange(tinge_context *context, tinge_ref *slot, tinge_value value,
                            const char *call)
{
    tinge_value current;

    tinge_value_argument(value, call);
    do {
        current = tinge_active_space->load(context, slot);
    } while (!swap(context, slot, current, value));
    return current;
}

void *(tinge_exchange)(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_context *context = tinge_caller(t, __func__);

    return tinge_unbox(exchange(context, slot, tinge_box(object), __func__));
}

tinge_value(tinge_exchange_value)(tinge_thread *t, tinge_ref *slot, tinge_value value)
{
    return exchange(tinge_caller(t, __func__), slot, value, __func__);
}

/* Trying first makes a failure sequentially consistent too. */
bool(tinge_compare_exchange)(tinge_thread *t, tinge_ref *slot, void *expected, void *desired)
{
    tinge_context *context = tinge_caller(t, __func__);
    tinge_value current = tinge_box(expected);

    expected = tinge_word_argument(expected, __func__);
    tinge_word_argument(desired, __func__);
    while (!swap(context, slot, current, tinge_box(desired))) {
        current = tinge_active_space->load(context, slot);
        if (tinge_unbox(current) != expected)
            return false;
    }
    return true;
}

bool(tinge_compare_exchange_value)(tinge_thread *t, tinge_ref *slot, tinge_value expected,
                                   tinge_value desired)
{
    tinge_context *context = tinge_caller(t, __func__);

    tinge_value_argument(expected, __func__);
    tinge_value_argument(desired, __func__);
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
    object = tinge_unbox((uintptr_t)object);
    if (!tinge_is_pointer((uintptr_t)object))
        return tinge_mix((uintptr_t)object);
    return tinge_active_space->hash(tinge_object_argument(object, __func__));
}
