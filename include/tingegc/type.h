/* type.h: telling the collector where an object's slots are. */
#ifndef TINGEGC_TYPE_H
#define TINGEGC_TYPE_H

#include <tingegc/base.h>

#define TINGE_TYPE_MAX_FIELDS 16

/* `count` adjacent slots, the first at `offset` bytes. */
typedef struct tinge_field {
    uint32_t offset;
    uint32_t count;
} tinge_field;

typedef void tinge_visit_fn(tinge_ref *slot, void *context);

/* Calls `visit` on each slot of `object`; `length` is its number of elements.
 *
 * It runs on any thread, while the program runs and on copies of the object. It must not call
 * Tinge, wait, or follow a slot, and what it reads to find the slots (a tag, say) must be set
 * before the first safepoint after the allocation and then never change. For that reason such an
 * object is zeroed with no poll, which at up to 4 MiB can delay a pause. */
typedef void tinge_trace_fn(void *object, size_t length, tinge_visit_fn *visit, void *context);

/* The same for the elements from `first` up to `end` alone, whose slots must lie inside them. A
 * large object is then scanned in short parts, and by a young cycle only where it was written. */
typedef void tinge_trace_range_fn(void *object, size_t first, size_t end, tinge_visit_fn *visit,
                                  void *context);

enum {
    TINGE_TYPE_CHECKED = 1,   /* set by the macros and by tinge_type_check(), never by hand */
    TINGE_TYPE_ALIGN_16 = 2,  /* objects lie at multiples of 16, not of 8 */
    TINGE_TYPE_REFERENCE_ = 4 /* the library's own */
};

/* An object is a fixed part, followed in a variable-size type by a number of elements given at
 * allocation. A type must lie outside the heap, and stay in place, unchanged, until a
 * tinge_collect() that begins after its last object died has returned. */
typedef struct tinge_type {
    uint32_t size; /* sizeof(tinge_type), so that the struct can grow */
    uint32_t flags;
    const char *name;
    size_t fixed_bytes;
    size_t element_bytes;  /* 0 unless the type has a variable size */
    tinge_trace_fn *trace; /* finds slots besides those listed; may be NULL */
    uint32_t field_count;
    uint32_t element_field_count;
    tinge_field fields[TINGE_TYPE_MAX_FIELDS];
    tinge_field element_fields[TINGE_TYPE_MAX_FIELDS];
    tinge_trace_range_fn *trace_range; /* finds the elements' slots besides those; may be NULL */
    uint16_t weak_fields;              /* bit i: fields[i] is of weak slots */
    uint16_t weak_element_fields;
} tinge_type;

/* TINGE_TYPE(T, fields...) describes the struct T. It names up to 16 members, each a tinge_ref,
 * a tinge_weak_ref or an array of either, or none. T's own alignment is honoured, up to 16.
 *
 *     static const tinge_type node_type = TINGE_TYPE(node, left, right); */
#define TINGE_TYPE(...)                                                                            \
    TINGE_TYPE_(TINGE_FIRST_(__VA_ARGS__, _), sizeof(TINGE_FIRST_(__VA_ARGS__, _)), 0, NULL,       \
                (__VA_ARGS__), (char))

/* TINGE_ARRAY_TYPE(T, fields...) describes an array of inline structs T. */
#define TINGE_ARRAY_TYPE(...)                                                                      \
    TINGE_TYPE_(TINGE_FIRST_(__VA_ARGS__, _), 0, sizeof(TINGE_FIRST_(__VA_ARGS__, _)), NULL,       \
                (char), (__VA_ARGS__))

/* TINGE_FLEX_TYPE(tail, (T, fields...), (E, fields...)) describes a struct T that ends in the
 * flexible array member `tail`, of elements E. For a tail of slots, the last is TINGE_SLOTS or
 * TINGE_WEAK_SLOTS.
 *
 *     TINGE_FLEX_TYPE(captured, (closure, code), TINGE_SLOTS)
 *     TINGE_FLEX_TYPE(text, (string), (char)) */
#define TINGE_FLEX_TYPE(tail, fixed, element)                                                      \
    TINGE_TYPE_(TINGE_HEAD_ fixed, offsetof(TINGE_HEAD_ fixed, tail), sizeof(TINGE_HEAD_ element), \
                NULL, fixed, element)
#define TINGE_SLOTS (struct tinge_one_slot_, slot)
#define TINGE_WEAK_SLOTS (struct tinge_one_weak_slot_, slot)

/* TINGE_TRACED_TYPE(T, trace) describes a struct T whose slots `trace` finds, and
 * TINGE_TRACED_FLEX_TYPE(T, tail, trace) one that ends in a flexible array member. */
#define TINGE_TRACED_TYPE(T, trace) TINGE_TYPE_(T, sizeof(T), 0, trace, (char), (char))
#define TINGE_TRACED_FLEX_TYPE(T, tail, trace)                                                     \
    TINGE_TYPE_(T, offsetof(T, tail), sizeof(((T *)0)->tail[0]), trace, (char), (char))

/* TINGE_RANGED_FLEX_TYPE(tail, (T, fields...), trace_range) describes a struct T with those fields,
 * that ends in the flexible array member `tail`, whose slots `trace_range` finds. */
#define TINGE_RANGED_FLEX_TYPE(tail, fixed, trace_range)                                           \
    TINGE_WHOLE_TYPE_(TINGE_HEAD_ fixed, offsetof(TINGE_HEAD_ fixed, tail),                        \
                      sizeof(((TINGE_HEAD_ fixed *)0)->tail[0]), NULL, fixed, (char), trace_range)

/* Checks a type that was filled in at run time and flags it for the allocation fast path; without
 * this, every allocation checks it. A malformed type stops the program. */
TINGE_API void tinge_type_check(tinge_type *type);

/* The types of what tinge_alloc_bytes() and tinge_alloc_refs() return. */
#ifdef __cplusplus
TINGE_API const tinge_type tinge_bytes_type;
TINGE_API const tinge_type tinge_refs_type;
#else
extern TINGE_API const tinge_type tinge_bytes_type;
extern TINGE_API const tinge_type tinge_refs_type;
#endif

/* An object's header is the word before it: the type's address, with the collector's flags in the
 * bits that an address leaves free. A variable-size object has 2 * length + 1 in the word before
 * that. */
#define TINGE_HEADER_TYPE_MASK_ ((uintptr_t)0x00fffffffffffff8)
#define TINGE_HEADER_UNMOVING_ ((uintptr_t)1 << 58)

/* The type that `object` was allocated with. */
TINGE_INLINE_ const tinge_type *tinge_type_of(const void *object)
{
    /* Only the flags ever change, so the compiler may read it once for many uses. */
#ifdef TINGE_THREAD_SANITIZER_
    uintptr_t header = __atomic_load_n((const uintptr_t *)object - 1, __ATOMIC_RELAXED);
#else
    uintptr_t header = ((const uintptr_t *)object)[-1];
#endif
    return (const tinge_type *)(header & TINGE_HEADER_TYPE_MASK_);
}

/* The number of elements that `object` was allocated with; 0 if its type has a fixed size. */
TINGE_INLINE_ size_t tinge_length(const void *object)
{
    return tinge_type_of(object)->element_bytes ? ((const uintptr_t *)object)[-2] >> 1 : 0;
}

struct tinge_one_slot_ {
    tinge_ref slot;
};

struct tinge_one_weak_slot_ {
    tinge_weak_ref slot;
};

/* TINGE_IS_WEAK_ does not compile for a member that is not made of slots. */
#ifdef __cplusplus
extern "C++" {
char (&tinge_must_be_slots_(const tinge_ref &))[1];
char (&tinge_must_be_slots_(const tinge_ref *))[1];
char (&tinge_must_be_slots_(const tinge_weak_ref &))[2];
char (&tinge_must_be_slots_(const tinge_weak_ref *))[2];
}
#define TINGE_IS_WEAK_(member) ((unsigned)sizeof(tinge_must_be_slots_(member)) - 1)
#else
#define TINGE_IS_WEAK_(member)                                                                     \
    _Generic(member, tinge_ref : 0U, tinge_ref * : 0U, tinge_weak_ref : 1U, tinge_weak_ref * : 1U)
#endif

#define TINGE_FIRST_(first, ...) first
#define TINGE_HEAD_(...) TINGE_FIRST_(__VA_ARGS__, _)
#define TINGE_QUOTE_(text) #text
#define TINGE_NAME_(T) TINGE_QUOTE_(T)
#define TINGE_FIELD_(T, index, member)                                                             \
    { offsetof(T, member), sizeof(((T *)0)->member) / (size_t)8 },
#define TINGE_FIELDS_0(...)                                                                        \
    {                                                                                              \
        0, 0                                                                                       \
    }
#define TINGE_FIELDS_1(...) TINGE_EACH_(TINGE_FIELD_, __VA_ARGS__)
#define TINGE_ANY_(...)                                                                            \
    TINGE_PICK_(__VA_ARGS__, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, _)
#define TINGE_FIELDS_(...) TINGE_JOIN_(TINGE_FIELDS_, TINGE_ANY_(__VA_ARGS__))(__VA_ARGS__)
/* Each is 0 unless a member is misaligned or has no slots. */
#define TINGE_FLAW_(T, index, member) | offsetof(T, member) % 8 | !sizeof(((T *)0)->member)
#define TINGE_FLAWS_0(...)
#define TINGE_FLAWS_1(...) TINGE_EACH_(TINGE_FLAW_, __VA_ARGS__)
#define TINGE_FLAWS_(...) (0 TINGE_JOIN_(TINGE_FLAWS_, TINGE_ANY_(__VA_ARGS__))(__VA_ARGS__))
#define TINGE_WEAK_BIT_(T, index, member) | TINGE_IS_WEAK_(((T *)0)->member) << (15 - (index))
#define TINGE_WEAK_BITS_0(...)
#define TINGE_WEAK_BITS_1(...) TINGE_EACH_(TINGE_WEAK_BIT_, __VA_ARGS__)
#define TINGE_WEAK_BITS_(...)                                                                      \
    (uint16_t)((0U TINGE_JOIN_(TINGE_WEAK_BITS_, TINGE_ANY_(__VA_ARGS__))(__VA_ARGS__)) >>         \
               (16 - TINGE_COUNT_AFTER_(__VA_ARGS__)))
/* A flawed type is left unchecked, and an over-aligned one gets an unknown flag, so that the
 * library refuses either by name. */
#define TINGE_TYPE_FLAGS_(T, flaws)                                                                \
    (__alignof__(T) > 16    ? 0x80000000U                                                          \
     : (flaws)              ? 0U                                                                   \
     : __alignof__(T) == 16 ? (uint32_t)(TINGE_TYPE_CHECKED | TINGE_TYPE_ALIGN_16)                 \
                            : (uint32_t)TINGE_TYPE_CHECKED)
#define TINGE_TYPE_(...) TINGE_WHOLE_TYPE_(__VA_ARGS__, NULL)
#define TINGE_WHOLE_TYPE_(T, fixed_bytes, element_bytes, trace, fixed, element, trace_range)       \
    {                                                                                              \
        sizeof(tinge_type),                                                                        \
            TINGE_TYPE_FLAGS_(T,                                                                   \
                              TINGE_FLAWS_ fixed | TINGE_FLAWS_ element |                          \
                                  TINGE_ANY_ element * (((fixed_bytes) | (element_bytes)) % 8)),   \
            TINGE_NAME_(T), fixed_bytes, element_bytes, trace, TINGE_COUNT_AFTER_ fixed,           \
            TINGE_COUNT_AFTER_ element, { TINGE_FIELDS_ fixed }, { TINGE_FIELDS_ element },        \
            trace_range, TINGE_WEAK_BITS_ fixed, TINGE_WEAK_BITS_ element                          \
    }

#endif
