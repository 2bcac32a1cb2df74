/* sabotage.c: stands between tinge-stress and the library, and breaks the call that the variable
 * SABOTAGE names, to show that the checks can fail. The linker's --wrap routes the calls here. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tingegc.h>
#include <unistd.h>

#define INTERCEPT(name)                                                                            \
    __typeof__(tinge_##name) real_##name __asm__("__real_tinge_" #name),                           \
        broken_##name __asm__("__wrap_tinge_" #name)

INTERCEPT(copy_refs);
INTERCEPT(identity_hash);
INTERCEPT(root_add);
INTERCEPT(root_remove);
INTERCEPT(compare_exchange);
INTERCEPT(clone);
INTERCEPT(pin);
INTERCEPT(unpin);
INTERCEPT(pinned_object);
INTERCEPT(collect_young);

static bool breaks(const char *what)
{
    const char *chosen = getenv("SABOTAGE");
    return chosen && strcmp(chosen, what) == 0;
}

void broken_copy_refs(tinge_thread *t, tinge_ref *to, const tinge_ref *from, size_t count)
{
    real_copy_refs(t, to, from, breaks("short-copy") && count ? count - 1 : count);
}

uint64_t broken_identity_hash(tinge_thread *t, const void *object)
{
    return breaks("hash-of-address") ? (uintptr_t)object : real_identity_hash(t, object);
}

void broken_root_add(tinge_thread *t, tinge_ref *slot)
{
    if (!breaks("lost-roots"))
        real_root_add(t, slot);
}

void broken_root_remove(tinge_thread *t, tinge_ref *slot)
{
    if (!breaks("lost-roots"))
        real_root_remove(t, slot);
}

bool broken_compare_exchange(tinge_thread *t, tinge_ref *slot, void *expected, void *desired)
{
    return !breaks("spurious-failure") && real_compare_exchange(t, slot, expected, desired);
}

void *broken_clone(tinge_thread *t, const void *object)
{
    if (breaks("crash"))
        (void)raise(SIGKILL);
    while (breaks("hang"))
        pause();
    return real_clone(t, object);
}

/* In the plain mode a pin's address is the object's own. */
void *broken_pin(tinge_thread *t, void *object)
{
    return breaks("lost-pins") ? object : real_pin(t, object);
}

void broken_unpin(tinge_thread *t, void *address)
{
    if (!breaks("lost-pins"))
        real_unpin(t, address);
}

void *broken_pinned_object(tinge_thread *t, void *address)
{
    return breaks("lost-pins") ? address : real_pinned_object(t, address);
}

/* In the fork workload, only a child calls it. */
void broken_collect_young(tinge_thread *t)
{
    if (breaks("crash-in-child"))
        (void)raise(SIGKILL);
    real_collect_young(t);
}
