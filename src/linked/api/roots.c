/* roots.c: the calls of tingegc/roots.h, but for handles. */
#include "linked/api/argument.h"
#include "linked/roots/root_set.h"
#include "linked/threads/ranges.h"

void tinge_frame_unbalanced(tinge_thread *t)
{
    (void)t;
    tinge_fatal("the frames are unbalanced: an inner frame was left by longjmp without "
                "tinge_frames_restore(), or a fiber used another's handle");
}

static void add_range(tinge_thread *t, tinge_range *range, const tinge_record *record,
                      tinge_stack_map_fn *map, const char *call)
{
    tinge_context *context = tinge_caller(t, call);

    TINGE_CHECK(range && tinge_ranges_add(context, range, record, map),
                "%s: the range is NULL or already added", call);
}

void tinge_range_add(tinge_thread *t, tinge_range *range)
{
    add_range(t, range, NULL, NULL, __func__);
}

void tinge_range_add_records(tinge_thread *t, tinge_range *range, const tinge_record *record)
{
    tinge_record_argument(record, __func__);
    add_range(t, range, record, NULL, __func__);
}

void tinge_range_add_mapped(tinge_thread *t, tinge_range *range, tinge_stack_map_fn *map)
{
    TINGE_CHECK(map, "%s: the function is NULL", __func__);
    add_range(t, range, NULL, map, __func__);
}

void tinge_range_remove(tinge_thread *t, tinge_range *range)
{
    tinge_context *context = tinge_caller(t, __func__);

    TINGE_CHECK(range && tinge_ranges_remove(context, range),
                "tinge_range_remove: this handle did not add the range");
}

void tinge_root_add(tinge_thread *t, tinge_ref *slot)
{
    tinge_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;

    TINGE_CHECK(slot && !tinge_lies_in_heap(slot),
                "tinge_root_add: the slot at %p is NULL or inside the heap", (void *)slot);
    tinge_root_set_add(&tinge_global_roots, (uintptr_t)slot);
}

void tinge_root_remove(tinge_thread *t, tinge_ref *slot)
{
    tinge_context *context = tinge_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;

    TINGE_CHECK(tinge_root_set_remove(&tinge_global_roots, (uintptr_t)slot),
                "tinge_root_remove: the slot at %p is not a root", (void *)slot);
    tinge_active_space->root_dropped(context, tinge_slot_read(slot));
}

void *tinge_pin(tinge_thread *t, void *object)
{
    tinge_context *context = tinge_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;
    /* An address that is pinned may be pinned again. */
    tinge_addr addr = tinge_root_set_has(&tinge_pinned, (uintptr_t)object)
                          ? (tinge_addr){ (uintptr_t)object }
                          : tinge_object_argument(tinge_unbox((uintptr_t)object), __func__);

    tinge_active_space->pin(context, addr);
    tinge_root_set_add(&tinge_pinned, addr.at);
    return tinge_addr_pointer(addr);
}

void tinge_unpin(tinge_thread *t, void *address)
{
    tinge_context *context = tinge_caller(t, __func__);
    TINGE_PRESERVE_ERRNO;
    tinge_addr addr = tinge_colored_strip((tinge_colored){ (uintptr_t)address });

    TINGE_CHECK(tinge_root_set_remove(&tinge_pinned, addr.at),
                "tinge_unpin: the pins are unbalanced: %p is not pinned", address);
    tinge_active_space->unpin(context, addr);
}

void *tinge_pinned_object(tinge_thread *t, void *address)
{
    tinge_caller(t, __func__);
    TINGE_CHECK(tinge_root_set_has(&tinge_pinned, (uintptr_t)address),
                "tinge_pinned_object: %p is not pinned", address);
    return tinge_active_space->local_of((tinge_addr){ (uintptr_t)address });
}
