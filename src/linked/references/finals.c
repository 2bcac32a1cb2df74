#include "linked/references/finals.h"

#include "base/owner.h"
#include "linked/roots/root_set.h"

/* `lock` guards the rest, and the links. It is never held across a safepoint. */
TINGE_OF_HEAP static struct {
    tinge_lock lock;
    tinge_ref newest;
    _Atomic bool is_root;
    _Atomic uint64_t added, removed; /* read without the lock */
} registry_;
#define registry TINGE_IN_HEAP(registry_)

/* Release pairs with the acquire below, so that no more are seen removed than added. */
static void count_one(_Atomic uint64_t *count)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_release);
}

void tinge_finals_count(uint64_t *added, uint64_t *registered)
{
    uint64_t removed = atomic_load_explicit(&registry.removed, memory_order_acquire);

    *added = atomic_load_explicit(&registry.added, memory_order_relaxed);
    *registered = *added - removed;
}

bool tinge_finals_prepare(void)
{
    if (atomic_load(&registry.is_root))
        return true;
    if (!tinge_root_set_try_add(&tinge_global_roots, (uintptr_t)&registry.newest))
        return false;
    atomic_store(&registry.is_root, true);
    return true;
}

void tinge_finals_add(tinge_context *context, tinge_final *final)
{
    tinge_accessor who = { context, NULL };

    tinge_lock_acquire(&registry.lock);
    tinge_final *older = tinge_accessor_load(who, &registry.newest);
    if (older)
        tinge_accessor_store(who, &older->newer, final);
    tinge_accessor_store(who, &final->older, older);
    tinge_accessor_store(who, &registry.newest, final);
    count_one(&registry.added);
    tinge_lock_release(&registry.lock);
}

void tinge_finals_remove(tinge_accessor who, tinge_final *final)
{
    tinge_lock_acquire(&registry.lock);
    tinge_final *newer = tinge_accessor_load(who, &final->newer);

    if (newer || tinge_accessor_load(who, &registry.newest) == final) {
        tinge_final *older = tinge_accessor_load(who, &final->older);

        tinge_accessor_store(who, newer ? &newer->older : &registry.newest, older);
        if (older)
            tinge_accessor_store(who, &older->newer, newer);
        tinge_accessor_store(who, &final->newer, NULL);
        tinge_accessor_store(who, &final->older, NULL);
        count_one(&registry.removed);
    }
    tinge_lock_release(&registry.lock);
}

tinge_final *tinge_finals_next(tinge_context *context, tinge_final *after)
{
    tinge_lock_acquire(&registry.lock);
    tinge_final *next = tinge_accessor_load((tinge_accessor){ context, NULL },
                                            after ? &after->older : &registry.newest);
    tinge_lock_release(&registry.lock);
    return next;
}
