/* watches.h: the library's part in the gdb script's watchpoints.
 *
 * The script writes the address of each object that it watches into the heap's list, while every
 * thread is stopped. It also watches `changes`, and looks for its objects again when that is
 * written. With the list empty, nothing is. */
#ifndef TINGE_LINKED_CYCLE_WATCHES_H
#define TINGE_LINKED_CYCLE_WATCHES_H

#include "base/owner.h"
#include "memory/address.h"

#include <tingegc/stats.h>

#define TINGE_MOST_WATCHES 8

typedef struct tinge_watch_list {
    volatile uintptr_t changes;
    volatile uintptr_t objects[TINGE_MOST_WATCHES]; /* neutral addresses, or 0 */
} tinge_watch_list;

extern tinge_watch_list tinge_watches_;
#define tinge_watches TINGE_IN_HEAP(tinge_watches_)

/* At the end of a pause that has changed colors. */
void tinge_watches_notify(void);

/* Strikes out the objects that have died. For a step that is alone, once the generation's marks are
 * complete and before anything is freed. */
void tinge_watches_judge(tinge_generation_id generation,
                         bool (*is_dead)(tinge_generation_id generation, tinge_addr object));

#endif
