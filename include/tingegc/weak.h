/* weak.h: slots that do not keep their objects alive, for intern tables, caches and weak tables.
 *
 * A type lists a tinge_weak_ref like any other field, though no trace function may visit one, and
 * none can be a root. Once only weak slots, weak references and finalizers can reach an object, its
 * slots are cleared: their address bits become zero, and any tags of an encoding stay. A word that
 * refers to no object is never cleared. Where only a finalizer can reach the slot itself, it stays
 * set if a finalizer can reach its object too.
 *
 * None of these but the allocation is a safepoint, and all preserve errno. */
#ifndef TINGEGC_WEAK_H
#define TINGEGC_WEAK_H

#include <tingegc/access.h>
#include <tingegc/alloc.h>

/* The whole load, which gives a value and works in any mode. */
TINGE_API tinge_value tinge_weak_load_call(tinge_thread *t, const tinge_weak_ref *slot);

/* What the slot holds. An object that is read while a cycle marks lives through that cycle. */
TINGE_INLINE_ tinge_value tinge_weak_load_value(tinge_thread *t, const tinge_weak_ref *slot)
{
    /* As in tinge_load_in_(). The fixed mode's mask is all ones for as long as a cycle needs. */
    uintptr_t bits = TINGE_READ_(slot->ref_.bits_, TINGE_DEPENDENT_);

    if (!tinge_may_refer_(TINGE_TAGS_, t, bits))
        return bits;
    if (TINGE_UNLIKELY_(bits & t->bad_mask_))
        return tinge_weak_load_call(t, slot);
    return TINGE_MODE == TINGE_PLAIN ? bits & t->address_mask_ : bits;
}

/* The same as an object, which is NULL if the slot was cleared. */
TINGE_INLINE_ void *tinge_weak_load(tinge_thread *t, const tinge_weak_ref *slot)
{
    tinge_value value = tinge_weak_load_value(t, slot);
    bool is_cleared = TINGE_ENCODED_ && !(value & ~TINGE_TAG_BITS_) &&
                      (value & TINGE_PREFIX_ & ~TINGE_SPARE_) == (TINGE_PREFIX_ & ~TINGE_SPARE_) &&
                      (TINGE_TAGS_ >> (value & TINGE_IMMEDIATE_MASK) & 1);

    return is_cleared ? NULL : tinge_unbox_(t, value);
}

TINGE_INLINE_ tinge_ref *tinge_weak_slot_(tinge_weak_ref *slot)
{
    return &slot->ref_;
}

#define tinge_weak_store(t, slot, object) tinge_store(t, tinge_weak_slot_(slot), object)
#define tinge_weak_store_value(t, slot, value) tinge_store_value(t, tinge_weak_slot_(slot), value)

/* Whether tinge_weak_load() would give `object` (NULL: whether the slot is empty), without keeping
 * anything alive. A table probes and sweeps with this. */
TINGE_API bool tinge_weak_holds(tinge_thread *t, const tinge_weak_ref *slot, const void *object);

/* The same for NULL with no call, except that a slot whose object is dead may not be empty until
 * the cycle ends. It is for finding a slot to reuse. */
TINGE_INLINE_ bool tinge_weak_is_empty(const tinge_weak_ref *slot)
{
    /* Relaxed: nothing is read through it. */
    return !(TINGE_READ_(slot->ref_.bits_, __ATOMIC_RELAXED) &
             ~(TINGE_ENCODED_ ? TINGE_TAG_BITS_ : 0));
}

#ifdef __cplusplus
TINGE_API const tinge_type tinge_weak_refs_type;
#else
extern TINGE_API const tinge_type tinge_weak_refs_type;
#endif

/* An array of `count` empty weak slots. */
TINGE_INLINE_ tinge_weak_ref *tinge_alloc_weak_refs(tinge_thread *t, size_t count)
{
    return (tinge_weak_ref *)tinge_alloc_array(t, &tinge_weak_refs_type, count);
}

#endif
