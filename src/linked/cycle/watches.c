#include "linked/cycle/watches.h"

#include <stdatomic.h>
#include <tingegc/access.h>
#include <tingegc/inspect.h>

TINGE_OF_HEAP tinge_watch_list tinge_watches_;

/* The script must find everything before it done. */
static void ring(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    tinge_watches.changes++;
}

void tinge_watches_notify(void)
{
    /* A program that is linked statically would otherwise be without it. */
    tinge_keep_alive(&tinge_debug_layout);
    for (size_t i = 0; i < TINGE_MOST_WATCHES; i++) {
        if (tinge_watches.objects[i]) {
            ring();
            return;
        }
    }
}

void tinge_watches_judge(tinge_generation_id generation,
                         bool (*is_dead)(tinge_generation_id generation, tinge_addr object))
{
    for (size_t i = 0; i < TINGE_MOST_WATCHES; i++) {
        tinge_addr object = { tinge_watches.objects[i] };

        if (tinge_heap_contains(object.at) && is_dead(generation, object)) {
            tinge_watches.objects[i] = 0;
            ring();
        }
    }
}
