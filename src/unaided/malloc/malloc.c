/* malloc.c: the C library's allocation functions, with its answers to every corner case. */
#include "unaided/malloc/allocator.h"

#include "memory/granules.h"
#include "os/memory.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Newer headers have dropped the first, and older ones lack the others. */
void cfree(void *start);
void free_sized(void *start, size_t bytes);
void free_aligned_sized(void *start, size_t alignment, size_t bytes);

/* A product that overflows is a size that is refused. */
static size_t product(size_t count, size_t bytes)
{
    size_t total;
    return __builtin_mul_overflow(count, bytes, &total) ? SIZE_MAX : total;
}

static void *allocate_aligned(size_t alignment, size_t bytes, tinge_allocator caller)
{
    if (alignment <= TINGE_BLOCK_ALIGNMENT)
        return tinge_allocate(bytes, caller);
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return tinge_allocate_slowly(bytes, (size_t)1 << (64 - __builtin_clzll(alignment - 1)), caller);
}

TINGE_ALWAYS_INLINE void *reallocate(void *start, size_t bytes, tinge_allocator caller)
{
    if (!start)
        return tinge_allocate(bytes, caller);
    if (bytes)
        return tinge_reallocate(start, bytes, caller);
    tinge_deallocate(start);
    return NULL;
}

TINGE_EXPORT void *malloc(size_t bytes)
{
    return tinge_allocate(bytes, TINGE_BY_MALLOC);
}

TINGE_EXPORT void free(void *start)
{
    tinge_deallocate(start);
}

TINGE_EXPORT void *calloc(size_t count, size_t each_bytes)
{
    size_t bytes = product(count, each_bytes);
    void *start = tinge_try_allocate(bytes);

    if (TINGE_UNLIKELY(!start))
        return tinge_allocate_slowly(bytes, TINGE_BLOCK_ALIGNMENT, TINGE_BY_CALLOC);
    return memset(start, 0,
                  tinge_size_class_bytes(tinge_size_class_of(bytes + TINGE_END_PADDING_BYTES)));
}

TINGE_EXPORT void *realloc(void *start, size_t bytes)
{
    return reallocate(start, bytes, TINGE_BY_REALLOC);
}

TINGE_EXPORT void *reallocarray(void *start, size_t count, size_t each_bytes)
{
    return reallocate(start, product(count, each_bytes), TINGE_BY_REALLOCARRAY);
}

TINGE_EXPORT void *memalign(size_t alignment, size_t bytes)
{
    return allocate_aligned(alignment, bytes, TINGE_BY_MEMALIGN);
}

TINGE_EXPORT void *aligned_alloc(size_t alignment, size_t bytes)
{
    if ((!alignment || (alignment & (alignment - 1))) && tinge_glibc_is_from("2.38")) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_aligned(alignment, bytes, TINGE_BY_ALIGNED_ALLOC);
}

TINGE_EXPORT int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    if (alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return EINVAL;

    void *start = allocate_aligned(alignment, bytes, TINGE_BY_POSIX_MEMALIGN);
    if (!start)
        return ENOMEM;
    *result = start;
    return 0;
}

TINGE_EXPORT void *valloc(size_t bytes)
{
    return allocate_aligned(tinge_kernel_page_bytes(), bytes, TINGE_BY_VALLOC);
}

TINGE_EXPORT void *pvalloc(size_t bytes)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    return allocate_aligned(page_bytes, tinge_max(tinge_round_up(bytes, page_bytes), bytes),
                            TINGE_BY_PVALLOC);
}

TINGE_EXPORT void cfree(void *start)
{
    tinge_deallocate(start);
}

TINGE_EXPORT void free_sized(void *start, size_t bytes)
{
    (void)bytes;
    tinge_deallocate(start);
}

TINGE_EXPORT void free_aligned_sized(void *start, size_t alignment, size_t bytes)
{
    (void)alignment;
    (void)bytes;
    tinge_deallocate(start);
}

TINGE_EXPORT size_t malloc_usable_size(void *start)
{
    return tinge_usable_bytes(start);
}

TINGE_EXPORT int malloc_trim(size_t padding)
{
    (void)padding;
    return tinge_allocator_trim();
}

static struct mallinfo2 describe_heap(void)
{
    tinge_allocator_start();

    size_t committed = tinge_granules_committed_bytes();
    size_t used = tinge_min(tinge_blocks_used_bytes(), committed);
    return (struct mallinfo2){ .arena = committed, .uordblks = used, .fordblks = committed - used };
}

TINGE_EXPORT struct mallinfo2 mallinfo2(void)
{
    return describe_heap();
}

TINGE_EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 heap = describe_heap();

    return (struct mallinfo){ .arena = (int)tinge_min(heap.arena, INT_MAX),
                              .uordblks = (int)tinge_min(heap.uordblks, INT_MAX),
                              .fordblks = (int)tinge_min(heap.fordblks, INT_MAX) };
}
