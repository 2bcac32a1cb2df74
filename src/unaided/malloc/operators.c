/* operators.c: C++'s operators new and delete, under their mangled names.
 *
 * A program may replace some and count on the rest to call those, so the rest do, by their exported
 * names. C can neither throw nor catch, so that is left to the C++ runtime's own operators, which
 * come back here through malloc. */
#include "unaided/malloc/allocator.h"

#include <dlfcn.h>

#define NEW "_Znwm"
#define NEW_ARRAY "_Znam"
#define DELETE "_ZdlPv"
#define DELETE_ARRAY "_ZdaPv"
#define SIZED "m"
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

#define OPERATOR(result, name, symbol, parameters)                                                 \
    TINGE_EXPORT result name parameters __asm__(symbol);                                           \
    result name parameters

/* The runtime may be outside the global scope, and the next in line may be another allocator. */
static void *runtime_operator(const char *symbol)
{
    static const char *const runtimes[] = { "libstdc++.so.6", "libc++abi.so.1", "libc++.so.1" };
    void *found = NULL;

    for (size_t i = 0; !found && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        found = runtime ? dlsym(runtime, symbol) : NULL;
    }
    return found ? found : dlsym(RTLD_NEXT, symbol);
}

/* Calls the new-handler and tries again, or throws. */
static void *new_or_throw(const char *symbol, size_t bytes, size_t alignment)
{
    void *(*runtime_new)(size_t, size_t) = runtime_operator(symbol);

    TINGE_CHECK(runtime_new,
                "operator new has no memory for %zu bytes, and no C++ runtime to throw with",
                bytes);
    return runtime_new(bytes, alignment);
}

TINGE_ALWAYS_INLINE void *allocate_aligned(size_t bytes, size_t alignment, tinge_allocator caller)
{
    return alignment <= TINGE_BLOCK_ALIGNMENT ? tinge_allocate(bytes, caller)
                                              : tinge_allocate_slowly(bytes, alignment, caller);
}

TINGE_ALWAYS_INLINE void *allocate_or_throw(size_t bytes, size_t alignment, tinge_allocator caller)
{
    void *start = allocate_aligned(bytes, alignment, caller);

    return TINGE_LIKELY(start) ? start
                               : new_or_throw(alignment ? NEW ALIGNED : NEW, bytes, alignment);
}

OPERATOR(void *, new_one, NEW, (size_t bytes))
{
    return allocate_or_throw(bytes, 0, TINGE_BY_NEW);
}

OPERATOR(void *, new_aligned, NEW ALIGNED, (size_t bytes, size_t alignment))
{
    return allocate_or_throw(bytes, alignment, TINGE_BY_NEW);
}

#define OWN(name, symbol) static __typeof__(name) own_##name __attribute__((alias(symbol)))

OWN(new_one, NEW);
OWN(new_aligned, NEW ALIGNED);

/* Hidden from the compiler, which may take the two for one function. */
static bool is_own(void *exported, void *own)
{
    __asm__("" : "+r"(exported));
    return exported == own;
}

OPERATOR(void, delete_one, DELETE, (void *start))
{
    tinge_deallocate(start);
}

OPERATOR(void, delete_aligned, DELETE ALIGNED, (void *start, size_t alignment))
{
    (void)alignment;
    tinge_deallocate(start);
}

OPERATOR(void *, new_array, NEW_ARRAY, (size_t bytes))
{
    return is_own(new_one, own_new_one) ? allocate_or_throw(bytes, 0, TINGE_BY_NEW_ARRAY)
                                        : new_one(bytes);
}

OPERATOR(void *, new_array_aligned, NEW_ARRAY ALIGNED, (size_t bytes, size_t alignment))
{
    return is_own(new_aligned, own_new_aligned)
               ? allocate_or_throw(bytes, alignment, TINGE_BY_NEW_ARRAY)
               : new_aligned(bytes, alignment);
}

OPERATOR(void, delete_array, DELETE_ARRAY, (void *start))
{
    delete_one(start);
}

OPERATOR(void, delete_array_aligned, DELETE_ARRAY ALIGNED, (void *start, size_t alignment))
{
    delete_aligned(start, alignment);
}

OPERATOR(void, delete_sized, DELETE SIZED, (void *start, size_t bytes))
{
    (void)bytes;
    delete_one(start);
}

OPERATOR(void, delete_array_sized, DELETE_ARRAY SIZED, (void *start, size_t bytes))
{
    (void)bytes;
    delete_array(start);
}

OPERATOR(void, delete_sized_aligned, DELETE SIZED ALIGNED,
         (void *start, size_t bytes, size_t alignment))
{
    (void)bytes;
    delete_aligned(start, alignment);
}

OPERATOR(void, delete_array_sized_aligned, DELETE_ARRAY SIZED ALIGNED,
         (void *start, size_t bytes, size_t alignment))
{
    (void)bytes;
    delete_array_aligned(start, alignment);
}

OPERATOR(void, delete_nothrow, DELETE NOTHROW, (void *start, const void *tag))
{
    (void)tag;
    delete_one(start);
}

OPERATOR(void, delete_array_nothrow, DELETE_ARRAY NOTHROW, (void *start, const void *tag))
{
    (void)tag;
    delete_array(start);
}

OPERATOR(void, delete_aligned_nothrow, DELETE ALIGNED NOTHROW,
         (void *start, size_t alignment, const void *tag))
{
    (void)tag;
    delete_aligned(start, alignment);
}

OPERATOR(void, delete_array_aligned_nothrow, DELETE_ARRAY ALIGNED NOTHROW,
         (void *start, size_t alignment, const void *tag))
{
    (void)tag;
    delete_array_aligned(start, alignment);
}

OWN(new_array, NEW_ARRAY);
OWN(new_array_aligned, NEW_ARRAY ALIGNED);

static bool throwing_forms_are_ours(void)
{
    return is_own(new_one, own_new_one) && is_own(new_array, own_new_array) &&
           is_own(new_aligned, own_new_aligned) && is_own(new_array_aligned, own_new_array_aligned);
}

/* The runtime's nothrow forms call the exported throwing ones, and catch. None reads its tag.
 * Finding one takes the loader's lock, whose holder may be waiting for this thread. */
static void *new_or_null(tinge_next *runtime, size_t bytes, size_t alignment,
                         tinge_allocator caller)
{
    void *start = throwing_forms_are_ours() ? allocate_aligned(bytes, alignment, caller) : NULL;
    if (TINGE_LIKELY(start))
        return start;

    /* Relaxed: every look-up gives the same address. */
    void *(*runtime_new)(size_t, size_t) =
        atomic_load_explicit(&runtime->function, memory_order_relaxed);

    if (TINGE_UNLIKELY(!runtime_new)) {
        runtime_new = runtime_operator(runtime->name);
        atomic_store_explicit(&runtime->function, runtime_new, memory_order_relaxed);
    }
    return runtime_new ? runtime_new(bytes, alignment) : allocate_aligned(bytes, alignment, caller);
}

OPERATOR(void *, new_nothrow, NEW NOTHROW, (size_t bytes, const void *tag))
{
    static tinge_next runtime = { NEW NOTHROW, NULL };

    (void)tag;
    return new_or_null(&runtime, bytes, 0, TINGE_BY_NEW);
}

OPERATOR(void *, new_array_nothrow, NEW_ARRAY NOTHROW, (size_t bytes, const void *tag))
{
    static tinge_next runtime = { NEW_ARRAY NOTHROW, NULL };

    (void)tag;
    return new_or_null(&runtime, bytes, 0, TINGE_BY_NEW_ARRAY);
}

OPERATOR(void *, new_aligned_nothrow, NEW ALIGNED NOTHROW,
         (size_t bytes, size_t alignment, const void *tag))
{
    static tinge_next runtime = { NEW ALIGNED NOTHROW, NULL };

    (void)tag;
    return new_or_null(&runtime, bytes, alignment, TINGE_BY_NEW);
}

OPERATOR(void *, new_array_aligned_nothrow, NEW_ARRAY ALIGNED NOTHROW,
         (size_t bytes, size_t alignment, const void *tag))
{
    static tinge_next runtime = { NEW_ARRAY ALIGNED NOTHROW, NULL };

    (void)tag;
    return new_or_null(&runtime, bytes, alignment, TINGE_BY_NEW_ARRAY);
}
