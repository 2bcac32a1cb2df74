/* room.h: the room that the settings allow, and what the director last made of it. */
#ifndef TINGE_LINKED_CONTROL_ROOM_H
#define TINGE_LINKED_CONTROL_ROOM_H

#include "linked/control/director.h"

/* What the program must leave free, so that relocation has pages to copy to. */
size_t tinge_room_reserve_bytes(void);

tinge_limits tinge_room_limits(void);

/* How many final references may be added between two cycles, however cheap those are. */
size_t tinge_room_least_finals(void);

typedef struct tinge_room {
    size_t ceiling_bytes; /* SIZE_MAX if there is only the hard limit */
    bool external_is_full;
    tinge_birth birth;
    double finals_used; /* as tinge_director_finals_used() */
} tinge_room;

/* For one thread at a time. Without `holds`, no thread is to be held back. */
void tinge_room_publish(const tinge_director *director, const tinge_heap_view *heap, bool holds);

/* Any thread may ask, and takes no lock. */
tinge_room tinge_room_read(void);

#endif
