/* unmoving.c: a string and user data whose addresses C code keeps. */
#include <stddef.h>
#include <string.h>
#include <tingegc.h>

typedef struct user_data {
    tinge_ref name;
    _Alignas(16) char bytes[];
} user_data;

static const tinge_type user_data_type = TINGE_FLEX_TYPE(bytes, (user_data, name), (char));

static user_data *new_user_data(tinge_thread *t, const char *text, size_t size)
{
    char *name = tinge_alloc_unmoving(t, &tinge_bytes_type, strlen(text) + 1);

    TINGE_FRAME(t, name);
    user_data *made = name ? tinge_alloc_unmoving(t, &user_data_type, size) : NULL;
    if (made)
        tinge_store(t, &made->name, memcpy(name, text, strlen(text) + 1));
    return made;
}

/* C may use these for as long as the runtime keeps the object. */
static const char *name_for_c(tinge_thread *t, user_data *data)
{
    return tinge_unmoving_address(t, tinge_load(t, &data->name));
}

static void *bytes_for_c(tinge_thread *t, user_data *data)
{
    return ((user_data *)tinge_unmoving_address(t, data))->bytes;
}

static user_data *back_from_c(tinge_thread *t, void *bytes)
{
    return tinge_unmoving_object(t, (char *)bytes - offsetof(user_data, bytes));
}

#include "recipe.h"

int main(void)
{
    tinge_thread *t = start();
    user_data *data = new_user_data(t, "window", sizeof(long));
    number *neighbour = NULL;

    TINGE_FRAME(t, data, neighbour);
    const char *name = name_for_c(t, data);
    long *bytes = bytes_for_c(t, data);
    *bytes = 7;
    neighbour = new_number(t, 1);
    tinge_handle *moving = watch(t, neighbour), *staying = watch(t, data);
    CHECK_SURVIVES(t, moving, neighbour);
    CHECK(name_for_c(t, data) == name && strcmp(name, "window") == 0);
    CHECK(bytes_for_c(t, data) == bytes && *bytes == 7 && (uintptr_t)bytes % 16 == 0);
    CHECK(back_from_c(t, bytes) == data);

    data = NULL;
    CHECK(dies(t, staying));
}
