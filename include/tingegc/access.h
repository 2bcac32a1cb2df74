/* access.h: the barriers, and the other ways to use an object. None is a safepoint, and all
 * preserve errno.
 *
 * A slot is a field or element of an object, or a root. Threads may race on one: each load sees a
 * whole value that was stored. A store publishes: a thread that loads the reference sees what was
 * written to the object before it.
 *
 * Each barrier has two forms, which are the same unless the runtime has an encoding (base.h). The
 * one for values passes the whole word. The one for objects adds the prefix and the least tag to an
 * object as it stores it, and takes all tags off as it loads one. */
#ifndef TINGEGC_ACCESS_H
#define TINGEGC_ACCESS_H

#include <tingegc/word_tests.h>

#define TINGE_GRANULE_SHIFT_ 21
#define TINGE_CARD_SHIFT_ 9

/* The bit of satb_active_ that sends every store to the slow path. */
#define TINGE_SATB_CHECKS_ 2U

/* The slow paths, which give and take values. `bits` is what the slot held; a store has already
 * been made, except in the fixed mode, where the slow path makes it. */
TINGE_API TINGE_NOTHROW_ void *tinge_load_slow(tinge_thread *t, const tinge_ref *slot,
                                               uintptr_t bits);
TINGE_API TINGE_NOTHROW_ void tinge_store_slow(tinge_thread *t, tinge_ref *slot, void *object);

/* The whole barriers as functions that work in any mode, for callers that cannot use the macros. */
TINGE_API void *tinge_load_call(tinge_thread *t, const tinge_ref *slot);
TINGE_API void tinge_store_call(tinge_thread *t, tinge_ref *slot, void *object);
#define tinge_store_call(t, slot, object)                                                          \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), object, tinge_store_call, t, slot)

TINGE_API tinge_value tinge_load_value_call(tinge_thread *t, const tinge_ref *slot);
TINGE_API void tinge_store_value_call(tinge_thread *t, tinge_ref *slot, tinge_value value);
#define tinge_store_value_call(t, slot, value)                                                     \
    TINGE_WORD_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), value, tinge_store_value_call, t,    \
                      slot)

/* Calls `function` with `object` as its last argument, which is evaluated before the others. */
#define TINGE_VALUE_FIRST_(value, object, function, ...)                                           \
    __extension__({                                                                                \
        const void *value = (object);                                                              \
        (function)(__VA_ARGS__, (void *)(uintptr_t)(value));                                       \
    })

#define TINGE_WORD_FIRST_(word, value, function, ...)                                              \
    __extension__({                                                                                \
        const tinge_value word = (value);                                                          \
        (function)(__VA_ARGS__, word);                                                             \
    })

#define TINGE_TAG_BITS_ (TINGE_IMMEDIATE_MASK | TINGE_PREFIX_ | TINGE_SPARE_)

/* What makes a value of a bare object. */
#define TINGE_BOX_                                                                                 \
    ((TINGE_PREFIX_ & ~TINGE_SPARE_) | (unsigned)__builtin_ctzll(TINGE_TAGS_ | !TINGE_ENCODED_))

/* Whether a reference is ever anything but its object's pointer. */
#define TINGE_BOXES_ (TINGE_TAGS_ > 1 || TINGE_PREFIX_ || TINGE_SPARE_)

/* The test finds any bit that `object` shares with the box, but for those that it leaves out. */
TINGE_INLINE_ tinge_value tinge_box_(const tinge_thread *t, const void *object)
{
    const uintptr_t untested =
        TINGE_SPARE_ | (TINGE_TAGS_ & (TINGE_TAGS_ - 1) ? TINGE_IMMEDIATE_MASK : 0);
    tinge_value bare = (uintptr_t)object;

    return TINGE_BOX_ && !(bare & untested) && tinge_may_refer_(TINGE_TAGS_, t, bare ^ TINGE_BOX_)
               ? bare ^ TINGE_BOX_
               : bare;
}

TINGE_INLINE_ void *tinge_unbox_(const tinge_thread *t, tinge_value value)
{
    return (void *)(TINGE_BOXES_ && tinge_may_refer_(TINGE_TAGS_, t, value)
                        ? value & ~TINGE_TAG_BITS_
                        : value);
}

/* Pairs with the release of a store, or of the barrier that healed the slot. Whatever is read
 * through the result depends on it, which orders those reads on both architectures. */
TINGE_INLINE_ uintptr_t tinge_slot_bits_(const tinge_ref *slot)
{
    return TINGE_READ_(slot->bits_, TINGE_DEPENDENT_);
}

/* Each form of the load is laid out so that a good reference passes a single test. */
TINGE_INLINE_ tinge_value tinge_load_in_(tinge_mode mode, uint64_t tags, tinge_thread *t,
                                         const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_bits_(slot);

    if (mode == TINGE_FIXED)
        return bits;
    if (mode == TINGE_PLAIN && !tinge_differs_(tags, t, bits, &t->good_mask_))
        return bits & t->address_mask_;
    if ((mode == TINGE_PLAIN || tinge_has_any_(bits, &t->bad_mask_)) &&
        tinge_refers_after_all_(tags, t, bits))
        return (uintptr_t)tinge_load_slow(t, slot, bits);
    return bits;
}

TINGE_INLINE_ void *tinge_load_unboxed_(tinge_thread *t, const tinge_ref *slot)
{
    const bool moves = TINGE_MODE != TINGE_FIXED;
    uintptr_t bits = tinge_slot_bits_(slot);

    if (tinge_differs_(TINGE_TAGS_, t, bits, moves ? &t->good_mask_ : &t->reference_mask_)) {
        if (!moves || !tinge_refers_after_all_(TINGE_TAGS_, t, bits))
            return (void *)bits;
        bits = (uintptr_t)tinge_load_slow(t, slot, bits);
    }
    return (void *)(bits & t->object_mask_);
}

/* The color that a plain address takes in a slot. */
TINGE_INLINE_ uintptr_t tinge_color_at_(const tinge_thread *t, uintptr_t address)
{
    /* Relaxed: a granule in use changes only between states that stand for one color. */
    const uint8_t *state =
        &t->granule_states_[(address >> TINGE_GRANULE_SHIFT_) & t->granule_mask_];
    return t->state_colors_[TINGE_READ_(*state, __ATOMIC_RELAXED)];
}

TINGE_INLINE_ bool tinge_hides_(uint64_t tags, const tinge_thread *t, tinge_value overwritten)
{
    return overwritten && tinge_may_refer_(tags, t, overwritten);
}

/* The fixed mode's note of a store, for the next young cycle. A root's card is some part of the
 * heap's, which does no harm. Relaxed: a pause comes before the card is read. Testing it first
 * keeps threads from fighting over its cache line. */
TINGE_INLINE_ void tinge_dirty_card_(const tinge_thread *t, const tinge_ref *slot)
{
    uint8_t *card = &t->cards_.table_[((uintptr_t)slot >> TINGE_CARD_SHIFT_) & t->card_mask_];

    if (TINGE_UNLIKELY_(!TINGE_READ_(*card, __ATOMIC_RELAXED)))
        TINGE_WRITE_(*card, 1);
}

/* Pairs with the load in tinge_slot_bits_(). */
TINGE_INLINE_ void tinge_publish_(tinge_ref *slot, uintptr_t bits)
{
    __atomic_store_n(&slot->bits_, bits, __ATOMIC_RELEASE);
}

/* Overwriting null, as most stores do, or an immediate hides nothing from a mark. Relaxed: the slow
 * path reads the slot again. */
TINGE_INLINE_ void tinge_store_fixed_(uint64_t tags, tinge_thread *t, tinge_ref *slot,
                                      tinge_value value)
{
    if (TINGE_UNLIKELY_(t->satb_active_) &&
        TINGE_UNLIKELY_(tinge_hides_(tags, t, TINGE_READ_(slot->bits_, __ATOMIC_RELAXED)) ||
                        (t->satb_active_ & TINGE_SATB_CHECKS_))) {
        tinge_store_slow(t, slot, (void *)value);
    } else {
        tinge_publish_(slot, value);
        tinge_dirty_card_(t, slot);
    }
}

/* The slow path is for a young value in a holder that is not young. A root that looks young by
 * accident is skipped, rightly: roots have no cards. */
TINGE_INLINE_ void tinge_store_in_(tinge_mode mode, uint64_t tags, tinge_thread *t, tinge_ref *slot,
                                   tinge_value value)
{
    uintptr_t color = 0;
    uintptr_t unshared = 0; /* has the value's color, unless the holder has it too */

    if (mode == TINGE_FIXED) {
        tinge_store_fixed_(tags, t, slot, value);
        return;
    }
    if (mode == TINGE_COLORED) {
        unshared = value & ~(uintptr_t)slot;
    } else if ((tags || value) && tinge_may_refer_(tags, t, value)) {
        color = tinge_color_at_(t, value);
        unshared = color & ~tinge_color_at_(t, (uintptr_t)slot);
    }
    tinge_publish_(slot, value | color);

    /* Most doubles seem to have colors. */
    if (tinge_has_any_(unshared | 1, &t->store_mask_) &&
        (mode == TINGE_PLAIN || !tags || tinge_refers_after_all_(tags, t, value) ||
         tinge_has_any_(1, &t->store_mask_)))
        tinge_store_slow(t, slot, (void *)value);
}

/* The object that `slot` refers to, or any other word that it holds. */
TINGE_INLINE_ void *tinge_load(tinge_thread *t, const tinge_ref *slot)
{
    return TINGE_BOXES_ ? tinge_load_unboxed_(t, slot)
                        : (void *)tinge_load_in_(TINGE_MODE, TINGE_TAGS_, t, slot);
}

TINGE_INLINE_ tinge_value tinge_load_value(tinge_thread *t, const tinge_ref *slot)
{
    return tinge_load_in_(TINGE_MODE, TINGE_TAGS_, t, slot);
}

TINGE_INLINE_ void tinge_store_object_(tinge_thread *t, tinge_ref *slot, const void *object)
{
    tinge_store_in_(TINGE_MODE, TINGE_TAGS_, t, slot, tinge_box_(t, object));
}

/* Makes `slot` refer to `object`, which may be NULL, an immediate value or an address outside the
 * heap. `object` is evaluated first, so it may allocate while `slot` names a field of a frame
 * variable. The expression for `slot` must not reach a safepoint. */
#define tinge_store(t, slot, object)                                                               \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), object, tinge_store_object_, t, slot)
#define tinge_store_value(t, slot, value)                                                          \
    TINGE_WORD_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), value, tinge_store_in_, TINGE_MODE,  \
                      TINGE_TAGS_, t, slot)

/* Stores `object` and returns what the slot held, as one sequentially consistent step. This and the
 * next evaluate the new value first, as tinge_store() does. */
TINGE_API void *tinge_exchange(tinge_thread *t, tinge_ref *slot, void *object);
#define tinge_exchange(t, slot, object)                                                            \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), object, tinge_exchange, t, slot)

TINGE_API tinge_value tinge_exchange_value(tinge_thread *t, tinge_ref *slot, tinge_value value);
#define tinge_exchange_value(t, slot, value)                                                       \
    TINGE_WORD_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), value, tinge_exchange_value, t, slot)

/* Stores `desired` if the slot refers to `expected`, as one sequentially consistent step, and
 * returns whether it did. It never fails spuriously, or because the object has moved. */
TINGE_API bool tinge_compare_exchange(tinge_thread *t, tinge_ref *slot, void *expected,
                                      void *desired);
#define tinge_compare_exchange(t, slot, expected, desired)                                         \
    TINGE_VALUE_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), desired, tinge_compare_exchange, t, \
                       slot, expected)

TINGE_API bool tinge_compare_exchange_value(tinge_thread *t, tinge_ref *slot, tinge_value expected,
                                            tinge_value desired);
#define tinge_compare_exchange_value(t, slot, expected, desired)                                   \
    TINGE_WORD_FIRST_(TINGE_JOIN_(tinge_value_, __COUNTER__), desired,                             \
                      tinge_compare_exchange_value, t, slot, expected)

/* Copies `count` slots, as memmove would. Each slot is copied atomically. A pause waits for the
 * whole copy, so split one of millions of slots with polls. */
TINGE_API void tinge_copy_refs(tinge_thread *t, tinge_ref *to, const tinge_ref *from, size_t count);

/* A well-mixed number that stays the same for the object's life, however it moves. Two objects may
 * share one. For any other word it depends on the word alone. */
TINGE_API uint64_t tinge_identity_hash(tinge_thread *t, const void *object);

/* Keeps `object` alive up to this point. With conservative stacks, a compiler may drop the last
 * pointer to an object while the program still uses what the object owns, such as a descriptor, and
 * its finalizer could then run. A frame keeps its variables alive without this. */
TINGE_INLINE_ void tinge_keep_alive(const void *object)
{
    __asm__ __volatile__("" : : "r"(object) : "memory");
}

#endif
