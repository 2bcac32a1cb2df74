/* access.h: the barriers, and the other ways to use an object. None is a safepoint, and all
 * preserve errno.
 *
 * A slot is a field or element of an object, or a root. Threads may race on one: each load sees a
 * whole value that was stored. A store publishes: a thread that loads the reference sees what was
 * written to the object before it. */
#ifndef TINGEGC_ACCESS_H
#define TINGEGC_ACCESS_H

#include <tingegc/thread.h>

#define TINGE_GRANULE_SHIFT_ 21

/* The bit of satb_active_ that sends every store to the slow path. */
#define TINGE_SATB_CHECKS_ 2U

/* The slow paths. `bits` is what the slot held; a store has already been made, except in the fixed
 * mode, where the slow path makes it. */
TINGE_API void *tinge_load_slow(tinge_thread *t, const tinge_ref *slot, uintptr_t bits);
TINGE_API void tinge_store_slow(tinge_thread *t, tinge_ref *slot, void *object);

/* The whole barriers as functions that work in any mode, for callers that cannot use the macros. */
TINGE_API void *tinge_load_call(tinge_thread *t, const tinge_ref *slot);
TINGE_API void tinge_store_call(tinge_thread *t, tinge_ref *slot, void *object);
#define tinge_store_call(t, slot, object)                                                          \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), object, tinge_store_call, t, slot)

/* Calls `function` with `object` as its last argument, which is evaluated before the others. */
#define TINGE_VALUE_FIRST_(value, object, function, ...)                                           \
    __extension__({                                                                                \
        const void *value = (object);                                                              \
        (function)(__VA_ARGS__, (void *)(uintptr_t)(value));                                       \
    })

TINGE_INLINE_ void *tinge_load_in_(tinge_mode mode, tinge_thread *t, const tinge_ref *slot)
{
    /* Pairs with the release of a store, or of the barrier that healed the slot. Whatever is read
     * through the result depends on it, which orders those reads on both architectures. */
    uintptr_t bits = __atomic_load_n(&slot->bits_, TINGE_DEPENDENT_);

    if (mode == TINGE_FIXED)
        return (void *)bits;
    if (TINGE_UNLIKELY_(bits & t->bad_mask_) && !(bits & TINGE_IMMEDIATE_MASK))
        return tinge_load_slow(t, slot, bits);
    if (mode == TINGE_PLAIN && !(bits & TINGE_IMMEDIATE_MASK))
        bits &= t->address_mask_;
    return (void *)bits;
}

/* The color that a plain address takes in a slot. */
TINGE_INLINE_ uintptr_t tinge_color_at_(const tinge_thread *t, uintptr_t address)
{
    /* Relaxed: a granule in use changes only between states that stand for one color. */
    const uint8_t *state =
        &t->granule_states_[(address >> TINGE_GRANULE_SHIFT_) & t->granule_mask_];
    return t->state_colors_[__atomic_load_n(state, __ATOMIC_RELAXED)];
}

TINGE_INLINE_ void tinge_store_in_(tinge_mode mode, tinge_thread *t, tinge_ref *slot, void *object)
{
    uintptr_t bits = (uintptr_t)object;
    uintptr_t holder = (uintptr_t)slot;

    /* Overwriting null, as most stores do, hides nothing from a mark. Relaxed: the slow path reads
     * the slot again. */
    if (mode == TINGE_FIXED && TINGE_UNLIKELY_(t->satb_active_) &&
        (__atomic_load_n(&slot->bits_, __ATOMIC_RELAXED) |
         (t->satb_active_ & TINGE_SATB_CHECKS_))) {
        tinge_store_slow(t, slot, object);
        return;
    }
    if (mode == TINGE_PLAIN && bits && !(bits & TINGE_IMMEDIATE_MASK)) {
        bits |= tinge_color_at_(t, bits);
        holder = tinge_color_at_(t, holder);
    }

    /* Pairs with the load in tinge_load_in_(). */
    __atomic_store_n(&slot->bits_, bits, __ATOMIC_RELEASE);

    /* A young value in a holder that is not young. A root that looks young by accident is skipped,
     * rightly: roots have no cards. */
    if (mode != TINGE_FIXED && TINGE_UNLIKELY_(((bits & ~holder) | 1) & t->store_mask_))
        tinge_store_slow(t, slot, object);
}

/* The object that `slot` refers to, or its null or immediate value. */
TINGE_INLINE_ void *tinge_load(tinge_thread *t, const tinge_ref *slot)
{
    return tinge_load_in_(TINGE_MODE, t, slot);
}

/* Makes `slot` refer to `object`, which may be NULL or an immediate value. `object` is evaluated
 * first, so it may allocate while `slot` names a field of a frame variable. The expression for
 * `slot` must not reach a safepoint. */
#define tinge_store(t, slot, object)                                                               \
    TINGE_STORE_(t, slot, object, TINGE_JOIN_(tinge_value_, __COUNTER__))
#define TINGE_STORE_(t, slot, object, value)                                                       \
    __extension__({                                                                                \
        const void *value = (object);                                                              \
        tinge_store_in_(TINGE_MODE, (t), (slot), (void *)(uintptr_t)(value));                      \
    })

/* Stores `object` and returns what the slot held, as one sequentially consistent step. This and the
 * next evaluate the new value first, as tinge_store() does. */
TINGE_API void *tinge_exchange(tinge_thread *t, tinge_ref *slot, void *object);
#define tinge_exchange(t, slot, object)                                                            \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), object, tinge_exchange, t, slot)

/* Stores `desired` if the slot refers to `expected`, as one sequentially consistent step, and
 * returns whether it did. It never fails spuriously, or because the object has moved. */
TINGE_API bool tinge_compare_exchange(tinge_thread *t, tinge_ref *slot, void *expected,
                                      void *desired);
#define tinge_compare_exchange(t, slot, expected, desired)                                         \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), desired, tinge_compare_exchange, t, \
                       slot, expected)

/* Copies `count` slots, as memmove would. Each slot is copied atomically. A pause waits for the
 * whole copy, so split one of millions of slots with polls. */
TINGE_API void tinge_copy_refs(tinge_thread *t, tinge_ref *to, const tinge_ref *from, size_t count);

/* A well-mixed number that stays the same for the object's life, however it moves. Two objects may
 * share one. For NULL and immediates it depends on the value alone. */
TINGE_API uint64_t tinge_identity_hash(tinge_thread *t, const void *object);

#endif
