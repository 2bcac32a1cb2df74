/* ephemeron.c: the calls of tingegc/references.h that concern ephemerons. */
#include "linked/api/argument.h"
#include "linked/references/discover.h"
#include "linked/references/readers.h"

#include <tingegc/alloc.h>

static tinge_context *ephemeron_caller(tinge_thread *t, const tinge_ephemeron *ephemeron,
                                       const char *call)
{
    tinge_context *context = tinge_caller(t, call);

    tinge_object_argument(ephemeron, call);
    const tinge_type *type = tinge_type_of(ephemeron);
    TINGE_CHECK(type == &tinge_ephemeron_type || type == &tinge_keyless_ephemeron_type,
                "%s: the object is a %s, not an ephemeron", call, type->name);
    return context;
}

/* Once false, this holds until the caller's next safepoint, and the value is traced or will be. */
static bool is_dead(tinge_context *context, const tinge_ephemeron *ephemeron)
{
    return tinge_type_of(ephemeron) == &tinge_ephemeron_type &&
           (tinge_ephemeron_is_withheld(ephemeron) ||
            tinge_weak_gives(context, &ephemeron->key, NULL));
}

tinge_ephemeron *tinge_ephemeron_create(tinge_thread *t, void *key, void *value)
{
    tinge_context *context = tinge_caller(t, __func__);

    key = tinge_word_argument(key, __func__);
    value = tinge_word_argument(value, __func__);

    TINGE_FRAME(t, key, value);
    tinge_ephemeron *ephemeron =
        tinge_alloc(t, key ? &tinge_ephemeron_type : &tinge_keyless_ephemeron_type);
    if (ephemeron) {
        tinge_ephemeron_made(key);
        tinge_store_object(context, &ephemeron->key, key);
        tinge_store_object(context, &ephemeron->value, value);
    }
    return ephemeron;
}

tinge_ephemeron *tinge_ephemeron_create_lasting(tinge_thread *t, void *key, void *value)
{
    tinge_ephemeron *ephemeron = tinge_ephemeron_create(t, key, value);

    if (ephemeron)
        tinge_ephemeron_make_lasting(ephemeron);
    return ephemeron;
}

void *tinge_ephemeron_key(tinge_thread *t, tinge_ephemeron *ephemeron)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    return tinge_ephemeron_is_withheld(ephemeron) ? NULL : tinge_weak_get(context, &ephemeron->key);
}

bool tinge_ephemeron_has_key(tinge_thread *t, tinge_ephemeron *ephemeron, const void *key)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    key = tinge_word_argument(key, __func__);
    if (!key && ephemeron->lasting)
        return !tinge_slot_read(&ephemeron->key);
    return !tinge_ephemeron_is_withheld(ephemeron) &&
           tinge_weak_gives(context, &ephemeron->key, key);
}

void *tinge_ephemeron_value(tinge_thread *t, tinge_ephemeron *ephemeron)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    return is_dead(context, ephemeron) ? NULL
                                       : tinge_active_space->weak->read(context, &ephemeron->value);
}

bool tinge_ephemeron_set_value(tinge_thread *t, tinge_ephemeron *ephemeron, void *value)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    value = tinge_word_argument(value, __func__);
    if (is_dead(context, ephemeron))
        return false;
    tinge_store_object(context, &ephemeron->value, value);
    return true;
}

tinge_value tinge_ephemeron_load_value(tinge_thread *t, tinge_ephemeron *ephemeron)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    return is_dead(context, ephemeron)
               ? 0
               : tinge_active_space->weak->read_value(context, &ephemeron->value);
}

bool tinge_ephemeron_store_value(tinge_thread *t, tinge_ephemeron *ephemeron, tinge_value value)
{
    tinge_context *context = ephemeron_caller(t, ephemeron, __func__);

    tinge_value_argument(value, __func__);
    if (is_dead(context, ephemeron))
        return false;
    tinge_active_space->store(context, &ephemeron->value, value);
    return true;
}
