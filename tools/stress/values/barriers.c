/* barriers.c: one dialect, named DIALECT. It is compiled once for each mode and encoding. */
#include "dialect.h"

static void store(tinge_thread *t, tinge_ref *slot, void *object)
{
    tinge_store(t, slot, object);
}

static void store_value(tinge_thread *t, tinge_ref *slot, tinge_value value)
{
    tinge_store_value(t, slot, value);
}

static void weak_store_value(tinge_thread *t, tinge_weak_ref *slot, tinge_value value)
{
    tinge_weak_store_value(t, slot, value);
}

static void store_tagged(tinge_thread *t, tinge_tagged_ref *to, tinge_tagged value)
{
    tinge_store_tagged(t, to, value);
}

static void weak_store_tagged(tinge_thread *t, tinge_tagged_weak_ref *to, tinge_tagged value)
{
    tinge_weak_store_tagged(t, to, value);
}

extern const dialect DIALECT;
const dialect DIALECT = { .mode = TINGE_MODE,
                          .encoding = TINGE_ENCODING,
                          .allocate = tinge_alloc_array,
                          .allocate_unmoving = tinge_alloc_unmoving,
                          .load = tinge_load,
                          .store = store,
                          .load_value = tinge_load_value,
                          .store_value = store_value,
                          .weak_load_value = tinge_weak_load_value,
                          .weak_is_empty = tinge_weak_is_empty,
                          .weak_store_value = weak_store_value,
                          .load_tagged = tinge_load_tagged,
                          .store_tagged = store_tagged,
                          .weak_load_tagged = tinge_weak_load_tagged,
                          .weak_store_tagged = weak_store_tagged };
