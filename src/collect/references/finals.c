#include "collect/references/finals.h"

#include "threads/root_set.h"

/* `lock` guards the rest, and the links. It is never held across a safepoint. */
static struct {
    tinge_lock lock;
    tinge_ref newest;
    bool is_root;
} registry;

void tinge_finals_add(tinge_context *context, tinge_final *final)
{
    tinge_accessor who = { context, NULL };

    tinge_lock_acquire(&registry.lock);
    if (!registry.is_root)
        tinge_root_set_add(&tinge_global_roots, (uintptr_t)&registry.newest);
    registry.is_root = true;

    tinge_final *older = tinge_accessor_load(who, &registry.newest);
    if (older)
        tinge_accessor_store(who, &older->newer, final);
    tinge_accessor_store(who, &final->older, older);
    tinge_accessor_store(who, &registry.newest, final);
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
    }
    tinge_lock_release(&registry.lock);
}
