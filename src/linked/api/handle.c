/* handle.c: roots that the library allocates. */
#include "linked/api/argument.h"
#include "linked/roots/root_set.h"

#include <stdlib.h>
#include <tingegc/access.h>
#include <tingegc/references.h>
#include <urcu/hlist.h>

struct tinge_handle {
    tinge_ref root;
    bool is_weak; /* the root holds a weak reference to the object */
    struct cds_hlist_node listed;
};

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards the list */
    struct cds_hlist_head all;
} handles_;
#define handles TINGE_IN_HEAP(handles_)

static void free_handles(void)
{
    for (struct cds_hlist_node *node; (node = handles.all.next);) {
        handles.all.next = node->next;
        free((char *)node - offsetof(tinge_handle, listed));
    }
}

tinge_handle *tinge_handle_create(tinge_thread *t, void *object)
{
    tinge_caller(t, __func__);

    tinge_handle *handle = calloc(1, sizeof *handle);
    if (!handle || !tinge_root_set_try_add(&tinge_global_roots, (uintptr_t)&handle->root)) {
        free(handle);
        errno = ENOMEM;
        return NULL;
    }
    tinge_at_heap_end(free_handles);
    tinge_lock_acquire(&handles.lock);
    cds_hlist_add_head(&handle->listed, &handles.all);
    tinge_lock_release(&handles.lock);
    tinge_store_call(t, &handle->root, object);
    return handle;
}

tinge_handle *tinge_handle_create_weak(tinge_thread *t, void *object)
{
    tinge_caller(t, __func__);
    tinge_word_argument(object, __func__);

    tinge_reference *reference = tinge_reference_create(t, TINGE_WEAK, object, NULL, NULL);
    tinge_handle *handle = reference ? tinge_handle_create(t, reference) : NULL;
    if (handle)
        handle->is_weak = true;
    return handle;
}

void *tinge_handle_get(tinge_thread *t, tinge_handle *handle)
{
    TINGE_CHECK(handle, "tinge_handle_get: the handle is NULL");

    void *held = tinge_load_object(tinge_caller(t, __func__), &handle->root);
    return handle->is_weak ? tinge_reference_get(t, held) : held;
}

void tinge_handle_destroy(tinge_thread *t, tinge_handle *handle)
{
    if (!handle)
        return;
    tinge_root_remove(t, &handle->root);
    tinge_lock_acquire(&handles.lock);
    cds_hlist_del(&handle->listed);
    tinge_lock_release(&handles.lock);
    free(handle);
}
