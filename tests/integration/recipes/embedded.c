/* embedded.c: structs with slots that lie inside other objects. */
#include <tingegc.h>

typedef struct header {
    tinge_ref meta;
} header;

typedef struct map {
    tinge_ref entries;
    size_t count;
} map;

typedef struct instance {
    header base;
    map fields, methods;
} instance;

static const tinge_type instance_type =
    TINGE_TYPE(instance, base.meta, fields.entries, methods.entries);

/* A `map *` points inside an object, so a function that allocates takes the owner and an offset. */
static bool reserve(tinge_thread *t, void *owner, size_t offset, size_t count)
{
    TINGE_FRAME(t, owner);
    tinge_ref *entries = tinge_alloc_refs(t, count);
    map *inside = (void *)((char *)owner + offset);

    if (entries)
        tinge_store(t, &inside->entries, entries);
    return entries;
}

#if TINGE_MODE != TINGE_COLORED
/* In these modes a frame may hold the inner pointer itself, which keeps the whole object. */
static bool reserve_inside(tinge_thread *t, map *inside, size_t count)
{
    TINGE_FRAME(t, inside);
    tinge_ref *entries = tinge_alloc_refs(t, count);

    if (entries)
        tinge_store(t, &inside->entries, entries);
    return entries;
}
#endif

#include "recipe.h"

int main(void)
{
    tinge_thread *t = start();
    instance *object = tinge_alloc(t, &instance_type);

    TINGE_FRAME(t, object);
    tinge_store(t, &object->base.meta, new_number(t, 7));
    CHECK(reserve(t, object, offsetof(instance, methods), 3));
    tinge_handle *entries = watch(t, tinge_load(t, &object->methods.entries));
    tinge_handle *meta = watch(t, tinge_load(t, &object->base.meta));
    CHECK_SURVIVES(t, entries, tinge_load(t, &object->methods.entries));
    CHECK(tinge_handle_get(t, meta) == tinge_load(t, &object->base.meta));

#if TINGE_MODE != TINGE_COLORED
    object = tinge_alloc(t, &instance_type);
    tinge_handle *whole = watch(t, object);
    map *inside = &object->fields;

    TINGE_FRAME(t, inside);
    object = NULL;
    CHECK(reserve_inside(t, inside, 5));
    CHECK_SURVIVES(t, whole, (char *)inside - offsetof(instance, fields));
    CHECK(tinge_length(tinge_load(t, &inside->entries)) == 5);
#endif
}
