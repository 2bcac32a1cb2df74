/* tagged.h: values of two words, where a tag says whether the other word is an object.
 *
 * A collector that runs beside the program cannot read two words at once. So the first is always a
 * slot, and the tag changes places:
 *
 *                 first word             second word
 *   an object     the object             the tag
 *   anything else 16 * the tag + 9       64 bits of the runtime's
 *   the tag 0     0                      likewise
 *
 * So zero bytes are the tag 0. Threads that race on one such value need a lock. */
#ifndef TINGEGC_TAGGED_H
#define TINGEGC_TAGGED_H

#include <tingegc/weak.h>

#define TINGE_MAX_TAG 255U

/* An immediate value that lies in the first page, and is more than tags under any encoding. */
#define TINGE_TAG_WORD_(tag) ((tag) ? 16 * (uintptr_t)(tag) + 9 : 0)

/* As a local. A frame or a record names its member `word`. */
typedef struct tinge_tagged {
    void *word;
    uint64_t rest_;
} tinge_tagged;

/* In an object or a root. A type names its member `slot`. A weak one is cleared to the tag 0. */
typedef struct tinge_tagged_ref {
    tinge_ref slot;
    uint64_t rest_;
} tinge_tagged_ref;

typedef struct tinge_tagged_weak_ref {
    tinge_weak_ref slot;
    uint64_t rest_;
} tinge_tagged_weak_ref;

/* `object` is not NULL, and may lie outside the heap. */
TINGE_INLINE_ tinge_tagged tinge_tag_object(unsigned tag, void *object)
{
    tinge_tagged made = { object, tag };
    return made;
}

/* `tag` is at most TINGE_MAX_TAG. */
TINGE_INLINE_ tinge_tagged tinge_tag_bits(unsigned tag, uint64_t bits)
{
    tinge_tagged made = { (void *)TINGE_TAG_WORD_(tag & TINGE_MAX_TAG), bits };
    return made;
}

TINGE_INLINE_ bool tinge_tagged_is_object(tinge_tagged value)
{
    return (uintptr_t)value.word > TINGE_TAG_WORD_(TINGE_MAX_TAG);
}

TINGE_INLINE_ unsigned tinge_tagged_tag(tinge_tagged value)
{
    return (unsigned)(tinge_tagged_is_object(value) ? value.rest_ : (uintptr_t)value.word >> 4);
}

/* Whether the value is bits with that tag, in one comparison. */
TINGE_INLINE_ bool tinge_tagged_has_bits(tinge_tagged value, unsigned tag)
{
    return (uintptr_t)value.word == TINGE_TAG_WORD_(tag);
}

TINGE_INLINE_ bool tinge_tagged_has_object(tinge_tagged value, unsigned tag)
{
    return value.rest_ == tag && tinge_tagged_is_object(value);
}

TINGE_INLINE_ uint64_t tinge_tagged_bits(tinge_tagged value)
{
    return value.rest_;
}

TINGE_INLINE_ tinge_tagged tinge_load_tagged(tinge_thread *t, const tinge_tagged_ref *from)
{
    tinge_tagged value = { tinge_load(t, &from->slot), from->rest_ };
    return value;
}

/* For its tag or its bits, with no barrier. If it is an object, its `word` must not be used. */
TINGE_INLINE_ tinge_tagged tinge_peek_tagged(const tinge_tagged_ref *from)
{
    /* Relaxed: the collector changes only a word that is an object, and to another that is. */
    tinge_tagged value = { (void *)TINGE_READ_(from->slot.bits_, __ATOMIC_RELAXED), from->rest_ };
    return value;
}

TINGE_INLINE_ tinge_tagged tinge_weak_load_tagged(tinge_thread *t,
                                                  const tinge_tagged_weak_ref *from)
{
    tinge_tagged value = { tinge_weak_load(t, &from->slot), from->rest_ };
    return value;
}

/* The stores evaluate `value` first, as tinge_store() does. */
#define tinge_store_tagged(t, to, value)                                                           \
    TINGE_STORE_TAGGED_(TINGE_JOIN_(tinge_value_, __COUNTER__), tinge_store_tagged_, t, to, value)
#define tinge_weak_store_tagged(t, to, value)                                                      \
    TINGE_STORE_TAGGED_(TINGE_JOIN_(tinge_value_, __COUNTER__), tinge_weak_store_tagged_, t, to,   \
                        value)
#define TINGE_STORE_TAGGED_(name, function, t, to, value)                                          \
    __extension__({                                                                                \
        const tinge_tagged name = (value);                                                         \
        function(t, to, name);                                                                     \
    })

TINGE_INLINE_ void tinge_store_tagged_(tinge_thread *t, tinge_tagged_ref *to, tinge_tagged value)
{
    to->rest_ = value.rest_;
    tinge_store_object_(t, &to->slot, value.word);
}

TINGE_INLINE_ void tinge_weak_store_tagged_(tinge_thread *t, tinge_tagged_weak_ref *to,
                                            tinge_tagged value)
{
    to->rest_ = value.rest_;
    tinge_store_object_(t, &to->slot.ref_, value.word);
}

#endif
