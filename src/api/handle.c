/* handle.c: roots that the library allocates. */
#include "api/caller.h"

#include <stdlib.h>
#include <tingegc/access.h>

struct tinge_handle {
    tinge_ref root;
};

tinge_handle *tinge_handle_create(tinge_thread *t, void *object)
{
    tinge_caller(t, __func__);

    tinge_handle *handle = calloc(1, sizeof *handle);
    if (handle) {
        tinge_root_add(t, &handle->root);
        tinge_store_call(t, &handle->root, object);
    }
    return handle;
}

void *tinge_handle_get(tinge_thread *t, tinge_handle *handle)
{
    TINGE_CHECK(handle, "tinge_handle_get: the handle is NULL");
    return tinge_load_call(t, &handle->root);
}

void tinge_handle_destroy(tinge_thread *t, tinge_handle *handle)
{
    if (handle)
        tinge_root_remove(t, &handle->root);
    free(handle);
}
