#include "linked/api/inspect/stopped.h"

#include "linked/api/caller.h"
#include "linked/control/help.h"

#include <stdlib.h>

void tinge_inspect_stopped(tinge_thread *t, const char *call, void (*inspect)(void *job), void *job)
{
    tinge_waiting_caller(t, call);
    tinge_blocking_begin(t);
    tinge_cycles_suspend();
    tinge_world_stop();
    inspect(job);
    tinge_world_resume();
    tinge_cycles_resume();
    tinge_blocking_end(t);
}

void *tinge_make_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;

    size_t larger = count ? 2 * count : 256;
    void *moved = reallocarray(items, larger, item_bytes);
    if (moved)
        *capacity = larger;
    return moved;
}

void tinge_print_type_name(const tinge_type *type, FILE *stream)
{
    for (const unsigned char *at = (const unsigned char *)type->name; *at; at++)
        fputc(*at < ' ' || *at == 0x7f ? '?' : *at, stream);
}
