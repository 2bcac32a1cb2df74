/* debug.c: the calls of a program that was compiled for debugging. Its objects are ordinary ones,
 * with no header and no guard, so the file and line that it passes go unused. */
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"

#define PLACE __attribute__((unused)) const char *file, __attribute__((unused)) int line

#define ALLOCATOR(name, plain)                                                                     \
    TINGE_GC_EXPORT void *name(size_t bytes, PLACE)                                                \
    {                                                                                              \
        return plain(bytes);                                                                       \
    }

ALLOCATOR(GC_debug_malloc, GC_malloc)
ALLOCATOR(GC_debug_malloc_ignore_off_page, GC_malloc)
ALLOCATOR(GC_debug_malloc_stubborn, GC_malloc)
ALLOCATOR(GC_debug_malloc_atomic, GC_malloc_atomic)
ALLOCATOR(GC_debug_malloc_atomic_ignore_off_page, GC_malloc_atomic)
ALLOCATOR(GC_debug_malloc_uncollectable, GC_malloc_uncollectable)
ALLOCATOR(GC_debug_malloc_atomic_uncollectable, GC_malloc_atomic_uncollectable)

TINGE_GC_EXPORT void *GC_debug_generic_or_special_malloc(size_t bytes, int kind, PLACE)
{
    return tinge_gc_allocate_any(bytes,
                                 tinge_gc_kind_checked(kind, "GC_debug_generic_or_special_malloc"));
}

TINGE_GC_EXPORT char *GC_debug_strdup(const char *text, PLACE)
{
    return GC_strdup(text);
}

TINGE_GC_EXPORT char *GC_debug_strndup(const char *text, size_t most, PLACE)
{
    return GC_strndup(text, most);
}

TINGE_GC_EXPORT void *GC_debug_realloc(void *start, size_t bytes, PLACE)
{
    return GC_realloc(start, bytes);
}

TINGE_GC_EXPORT void GC_debug_free(void *start)
{
    GC_free(start);
}

TINGE_GC_EXPORT void *GC_debug_malloc_replacement(size_t bytes)
{
    return GC_malloc(bytes);
}

TINGE_GC_EXPORT void *GC_debug_realloc_replacement(void *start, size_t bytes)
{
    return GC_realloc(start, bytes);
}

TINGE_GC_EXPORT const size_t GC_debug_header_size = 0;

TINGE_GC_EXPORT size_t GC_get_debug_header_size(void)
{
    return 0;
}

/* The checks of pointer arithmetic. A program may replace what each does about a failure. */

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
