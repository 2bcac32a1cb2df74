/* alloc.h: making objects.
 *
 * Every call here is a safepoint and may wait for a collection. The object comes back zeroed, and
 * lives past the next safepoint only if a frame, root or reachable field holds it. If a last full
 * cycle does not make room, or the size could never fit, the result is NULL and errno is ENOMEM;
 * the heap is unharmed, and allocation works again once data is dropped. A call that succeeds
 * preserves errno. */
#ifndef TINGEGC_ALLOC_H
#define TINGEGC_ALLOC_H

#include <tingegc/thread.h>
#include <tingegc/type.h>

/* Any allocation, in any mode, without the inline fast path. */
TINGE_API void *tinge_alloc_slow(tinge_thread *t, const tinge_type *type, size_t length);

/* Bounds the operands of the fast path's arithmetic, so that it cannot overflow. */
#define TINGE_INLINE_LIMIT_ ((size_t)1 << 18)

/* The largest block that a free list may hold. */
#define TINGE_LISTED_LIMIT_ ((size_t)32 << 10)

/* One copy for a file, since an inliner counts a slow path like any other. */
#ifdef TINGE_NO_MODE_CHECK
#define tinge_alloc_checked_ tinge_alloc_slow
#else
static __attribute__((noinline, unused)) void *
tinge_alloc_checked_(tinge_thread *t, const tinge_type *type, size_t length)
{
    return tinge_alloc_slow(tinge_check_build_(t), type, length);
}
#endif

/* The fixed mode's fast path. A block is aligned to 16 if its size is a multiple of that. */
TINGE_INLINE_ bool tinge_pop_(tinge_thread *t, size_t payload_bytes, bool variable, bool align_16,
                              uintptr_t **object)
{
    size_t prefix_words = variable || align_16 ? 2 : 1;
    size_t bytes = 8 * prefix_words + (payload_bytes ? payload_bytes : 8);

    if (TINGE_UNLIKELY_(bytes > TINGE_LISTED_LIMIT_))
        return false;

    uintptr_t **list =
        &t->free_lists_[t->size_classes_[align_16 ? (bytes + 15) / 16 * 2 : (bytes + 7) / 8]];
    uintptr_t *block = *list;
    if (TINGE_UNLIKELY_(!block))
        return false;

    *list = (uintptr_t *)block[0];
    block[0] = 0;
    *object = block + prefix_words;
    return true;
}

TINGE_INLINE_ bool tinge_bump_(tinge_thread *t, size_t payload_bytes, bool variable, bool align_16,
                               uintptr_t **object)
{
    uintptr_t start = t->buffer_top_ + (variable ? 16 : 8);
    if (align_16)
        start = (start + 15) & ~(uintptr_t)15;
    uintptr_t end = start + (payload_bytes ? (payload_bytes + 7) & ~(size_t)7 : 8);

    if (TINGE_UNLIKELY_(end > t->buffer_end_))
        return false;
    t->buffer_top_ = end;
    *object = (uintptr_t *)start;
    return true;
}

/* `payload_bytes` means nothing unless the request `is_simple`. */
TINGE_INLINE_ void *tinge_make_(tinge_thread *t, const tinge_type *type, size_t length,
                                bool is_simple, size_t payload_bytes, bool variable, bool align_16)
{
    uintptr_t *object = NULL;

    if (TINGE_UNLIKELY_(!is_simple) || TINGE_UNLIKELY_(tinge_is_asked_(t)) ||
        !(TINGE_MODE == TINGE_FIXED ? tinge_pop_(t, payload_bytes, variable, align_16, &object)
                                    : tinge_bump_(t, payload_bytes, variable, align_16, &object)))
        return tinge_alloc_checked_(t, type, length);

    if (variable)
        object[-2] = 2 * length + 1;
    object[-1] = (uintptr_t)type;
    return object;
}

/* An object of a variable-size type, with `length` elements. For a type of fixed size, `length`
 * must be 0. */
TINGE_INLINE_ void *tinge_alloc_array(tinge_thread *t, const tinge_type *type, size_t length)
{
    bool is_simple = !TINGE_UNLIKELY_(!(type->flags & TINGE_TYPE_CHECKED)) &&
                     !TINGE_UNLIKELY_((length | type->fixed_bytes | type->element_bytes) >=
                                      TINGE_INLINE_LIMIT_) &&
                     !TINGE_UNLIKELY_(length && !type->element_bytes);

    return tinge_make_(t, type, length, is_simple, type->fixed_bytes + length * type->element_bytes,
                       type->element_bytes != 0, (type->flags & TINGE_TYPE_ALIGN_16) != 0);
}

/* One object. */
TINGE_INLINE_ void *tinge_alloc(tinge_thread *t, const tinge_type *type)
{
    return tinge_alloc_array(t, type, 0);
}

/* `size` bytes that hold no references, aligned to 8. */
TINGE_INLINE_ void *tinge_alloc_bytes(tinge_thread *t, size_t size)
{
    return tinge_make_(t, &tinge_bytes_type, size, size < TINGE_INLINE_LIMIT_, size, true, false);
}

/* An array of `count` null references; element i is the slot &array[i]. */
TINGE_INLINE_ tinge_ref *tinge_alloc_refs(tinge_thread *t, size_t count)
{
    return (tinge_ref *)tinge_make_(t, &tinge_refs_type, count, count < TINGE_INLINE_LIMIT_,
                                    count * sizeof(tinge_ref), true, false);
}

TINGE_API void *tinge_alloc_unmoving_call(tinge_thread *t, const tinge_type *type, size_t length);

/* As tinge_alloc_array(), for an object that never moves: one whose address is promised to C code.
 * It dies like any other. The function above does the same in any mode. */
TINGE_INLINE_ void *tinge_alloc_unmoving(tinge_thread *t, const tinge_type *type, size_t length)
{
    if (TINGE_MODE != TINGE_FIXED)
        return tinge_alloc_unmoving_call(tinge_check_build_(t), type, length);

    uintptr_t *object = (uintptr_t *)tinge_alloc_array(t, type, length);
    /* Relaxed: a cycle that reads a new object's header has no use for this flag. */
    if (object)
        TINGE_WRITE_(object[-1], (uintptr_t)type | TINGE_HEADER_UNMOVING_);
    return object;
}

/* The address of such an object, which holds for its life, as that of a pin does. Only in the
 * colored mode does it differ from `object`. The second is the way back, while something else keeps
 * the object alive. Neither is a safepoint. */
TINGE_API void *tinge_unmoving_address(tinge_thread *t, const void *object);
TINGE_API void *tinge_unmoving_object(tinge_thread *t, const void *address);

/* A shallow copy of `object`, with an identity of its own. It never moves if `object` does not.
 * References, ephemerons, queues and stacks cannot be cloned. */
TINGE_API void *tinge_clone(tinge_thread *t, const void *object);

/* The same with `length` elements: as many of the original's as fit, and then zeros. The original
 * stays as it is. A pause waits for the whole copy. */
TINGE_API void *tinge_resize(tinge_thread *t, const void *object, size_t length);

#endif
