#include "unaided/libgc/links.h"

#include "unaided/libgc/lock.h"
#include "unaided/libgc/marks.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"
#include "unaided/libgc/table.h"

typedef struct link {
    uintptr_t place;
    uintptr_t target;
} link;

/* GC-LOCKED. */
static tinge_gc_table tables[] = {
    [TINGE_GC_SHORT_LINKS] = { .entry_bytes = sizeof(link) },
    [TINGE_GC_LONG_LINKS] = { .entry_bytes = sizeof(link) },
};

/* A link in an object that dies is cleared too, since a finalizer may yet keep that. */
void tinge_gc_links_clear(tinge_gc_link_length length)
{
    tinge_gc_table *table = &tables[length];

    for (link *each = NULL; (each = tinge_gc_table_next(table, each));) {
        if (tinge_gc_fate_of(each->target) == TINGE_GC_SURVIVES)
            continue;
        if (tinge_gc_fate_of(each->place) != TINGE_GC_WAS_FREED)
            *(void **)each->place = NULL;
        tinge_gc_table_remove(table, each);
    }
}

static void forget_dead(tinge_gc_table *table)
{
    for (link *each = NULL; (each = tinge_gc_table_next(table, each));)
        if (tinge_gc_fate_of(each->place) != TINGE_GC_SURVIVES)
            tinge_gc_table_remove(table, each);
    tinge_gc_table_shrink(table);
}

void tinge_gc_links_forget_dead(void)
{
    forget_dead(&tables[TINGE_GC_SHORT_LINKS]);
    forget_dead(&tables[TINGE_GC_LONG_LINKS]);
}

void tinge_gc_links_each(tinge_gc_link_length length,
                         void (*visit)(void **place, const void *target))
{
    for (link *each = NULL; (each = tinge_gc_table_next(&tables[length], each));)
        visit((void **)each->place, (const void *)each->target);
}

static void check_place(void **place, const char *caller)
{
    if (!place || (uintptr_t)place % sizeof *place)
        tinge_gc_abort("%s was given %p, which is not the address of an aligned word", caller,
                       (void *)place);
}

static int add(tinge_gc_table *table, void **place, uintptr_t target)
{
    link *entry = tinge_gc_table_find(table, (uintptr_t)place);
    int result = entry ? TINGE_GC_DUPLICATE : TINGE_GC_SUCCESS;

    if (!entry)
        entry = tinge_gc_table_add(table, (uintptr_t)place);
    if (!entry)
        return TINGE_GC_NO_MEMORY;
    entry->target = target;
    return result;
}

static int register_link(tinge_gc_table *table, void **place, const void *target,
                         const char *caller)
{
    check_place(place, caller);
    if (TINGE_GC_GET(GC_find_leak))
        return TINGE_GC_UNIMPLEMENTED;
    tinge_gc_lock();
    int result = add(table, place, (uintptr_t)target);
    tinge_gc_unlock();
    return result;
}

static int unregister_link(tinge_gc_table *table, void **place)
{
    tinge_gc_lock();
    link *entry = tinge_gc_table_find(table, (uintptr_t)place);
    if (entry)
        tinge_gc_table_remove(table, entry);
    tinge_gc_unlock();
    return entry != NULL;
}

static int move_locked(tinge_gc_table *table, void **from, void **to)
{
    const link *entry = tinge_gc_table_find(table, (uintptr_t)from);

    if (!entry)
        return TINGE_GC_NOT_FOUND;
    if (from == to)
        return TINGE_GC_SUCCESS;
    if (tinge_gc_table_find(table, (uintptr_t)to))
        return TINGE_GC_DUPLICATE;
    if (add(table, to, entry->target) == TINGE_GC_NO_MEMORY)
        tinge_gc_abort("there is no memory to move a disappearing link");
    unregister_link(table, from);
    return TINGE_GC_SUCCESS;
}

static int move_link(tinge_gc_table *table, void **from, void **to, const char *caller)
{
    check_place(to, caller);
    tinge_gc_lock();
    int result = move_locked(table, from, to);
    tinge_gc_unlock();
    return result;
}

TINGE_GC_EXPORT int GC_general_register_disappearing_link(void **place, const void *target)
{
    return register_link(&tables[TINGE_GC_SHORT_LINKS], place, target, __func__);
}

TINGE_GC_EXPORT int GC_register_disappearing_link(void **place)
{
    void *holder = GC_base(place);

    if (!holder)
        tinge_gc_abort("%s was given %p, which is in no object", __func__, (void *)place);
    return register_link(&tables[TINGE_GC_SHORT_LINKS], place, holder, __func__);
}

TINGE_GC_EXPORT int GC_unregister_disappearing_link(void **place)
{
    return unregister_link(&tables[TINGE_GC_SHORT_LINKS], place);
}

TINGE_GC_EXPORT int GC_move_disappearing_link(void **from, void **to)
{
    return move_link(&tables[TINGE_GC_SHORT_LINKS], from, to, __func__);
}

TINGE_GC_EXPORT int GC_register_long_link(void **place, const void *target)
{
    return register_link(&tables[TINGE_GC_LONG_LINKS], place, target, __func__);
}

TINGE_GC_EXPORT int GC_unregister_long_link(void **place)
{
    return unregister_link(&tables[TINGE_GC_LONG_LINKS], place);
}

TINGE_GC_EXPORT int GC_move_long_link(void **from, void **to)
{
    return move_link(&tables[TINGE_GC_LONG_LINKS], from, to, __func__);
}
