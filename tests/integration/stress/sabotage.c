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
INTERCEPT(collect);
INTERCEPT(resize);
INTERCEPT(exchange_value);
INTERCEPT(range_add_records);
INTERCEPT(range_add_mapped);
INTERCEPT(stack_create);
INTERCEPT(alloc_unmoving_call);
INTERCEPT(unmoving_address);
INTERCEPT(weak_load_call);
INTERCEPT(heap_destroy);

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

void broken_collect(tinge_thread *t)
{
    if (!breaks("no-clearing"))
        real_collect(t);
}

void *broken_resize(tinge_thread *t, const void *object, size_t length)
{
    if (breaks("short-resize"))
        object = real_resize(t, object, length / 2);
    return real_resize(t, object, length);
}

/* The run's tags are 1, 3 and 6. */
tinge_value broken_exchange_value(tinge_thread *t, tinge_ref *slot, tinge_value value)
{
    bool changes = breaks("lost-tags") && (value & TINGE_IMMEDIATE_MASK) == 3;
    return real_exchange_value(t, slot, changes ? value - 2 : value);
}

static const tinge_record *without_pointers(const tinge_record *record)
{
    static tinge_record fewer;
    if (!fewer.bytes)
        fewer = (tinge_record){ record->bytes, record->locals & ~record->pointers, 0 };
    return &fewer;
}

void broken_range_add_records(tinge_thread *t, tinge_range *range, const tinge_record *record)
{
    real_range_add_records(t, range, breaks("lost-records") ? without_pointers(record) : record);
}

static void map_nothing(tinge_range *range, tinge_local_visit_fn *visit, void *context)
{
    (void)range, (void)visit, (void)context;
}

void broken_range_add_mapped(tinge_thread *t, tinge_range *range, tinge_stack_map_fn *map)
{
    real_range_add_mapped(t, range, breaks("lost-maps") ? map_nothing : map);
}

tinge_stack *broken_stack_create(tinge_thread *t, const tinge_record *record, size_t count)
{
    return real_stack_create(t, record && breaks("lost-stacks") ? without_pointers(record) : record,
                             count);
}

void *broken_alloc_unmoving_call(tinge_thread *t, const tinge_type *type, size_t length)
{
    bool moves = breaks("unmoving-moves") && type == &tinge_refs_type;
    return (moves ? tinge_alloc_slow : real_alloc_unmoving_call)(t, type, length);
}

void *broken_unmoving_address(tinge_thread *t, const void *object)
{
    return breaks("unmoving-moves") ? (void *)(uintptr_t)object : real_unmoving_address(t, object);
}

tinge_value broken_weak_load_call(tinge_thread *t, const tinge_weak_ref *slot)
{
    tinge_value value = real_weak_load_call(t, slot);
    bool is_object = value && !(value & TINGE_IMMEDIATE_MASK) && value != slot->ref_.bits_;
    return is_object && breaks("early-clearing") ? 0 : value;
}

int broken_heap_destroy(tinge_heap *heap, tinge_finalize which)
{
    return real_heap_destroy(heap, breaks("no-finalizers") ? TINGE_FINALIZE_NONE : which);
}
