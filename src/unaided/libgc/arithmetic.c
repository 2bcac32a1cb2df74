/* arithmetic.c: the checks of pointer arithmetic. A program may replace what each does about a
 * failure. */
#include "unaided/conservative.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"

static void fail_same_object(void *one, void *other)
{
    tinge_gc_abort("GC_same_obj: %p and %p are not in the same object", one, other);
}

static void fail_displacement(void *address)
{
    tinge_gc_abort("GC_is_valid_displacement: %p would not keep an object alive", address);
}

static void fail_visible(void *address)
{
    tinge_gc_abort("GC_is_visible: %p is in the heap, but in no object", address);
}

TINGE_GC_EXPORT void (*GC_same_obj_print_proc)(void *, void *) = fail_same_object;
TINGE_GC_EXPORT void (*GC_is_valid_displacement_print_proc)(void *) = fail_displacement;
TINGE_GC_EXPORT void (*GC_is_visible_print_proc)(void *) = fail_visible;

TINGE_GC_EXPORT void *GC_same_obj(void *one, void *other)
{
    if (GC_base(one) != GC_base(other))
        GC_same_obj_print_proc(one, other);
    return one;
}

TINGE_GC_EXPORT void *GC_is_valid_displacement(void *address)
{
    void *start = GC_base(address);

    if (GC_is_heap_ptr(address) &&
        (!start || !tinge_conservative_takes_offset((uintptr_t)address - (uintptr_t)start)))
        GC_is_valid_displacement_print_proc(address);
    return address;
}

/* Memory outside the heap gets the benefit of the doubt. */
TINGE_GC_EXPORT void *GC_is_visible(void *address)
{
    if (GC_is_heap_ptr(address) && !GC_base(address))
        GC_is_visible_print_proc(address);
    return address;
}

TINGE_GC_EXPORT void *GC_pre_incr(void **pointer, ptrdiff_t bytes)
{
    *pointer = GC_is_valid_displacement(GC_same_obj((char *)*pointer + bytes, *pointer));
    return *pointer;
}

TINGE_GC_EXPORT void *GC_post_incr(void **pointer, ptrdiff_t bytes)
{
    void *before = *pointer;

    GC_pre_incr(pointer, bytes);
    return before;
}
