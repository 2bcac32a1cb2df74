/* relocate.h: moving the objects of the chosen pages, while the program races to use them. */
#ifndef TINGE_COLLECT_MOVING_RELOCATE_H
#define TINGE_COLLECT_MOVING_RELOCATE_H

#include "collect/moving/agent.h"
#include "heap/forward.h"

tinge_addr tinge_relocate_unmoved(tinge_agent *agent, tinge_forwarding *table, tinge_addr from,
                                  tinge_forward_rank rank);

/* Where the object that was at `from` is, after moving it if nobody has. It cannot fail, and waits
 * only for a thread that is compacting the object's page. */
static inline tinge_addr tinge_relocate_object(tinge_agent *agent, tinge_forwarding *table,
                                               tinge_addr from)
{
    tinge_forward_rank rank = tinge_forward_rank_of(table, from);
    tinge_addr to = tinge_forward_read(table, rank);

    return to.at ? to : tinge_relocate_unmoved(agent, table, from, rank);
}

/* Moves what is left on the table's page and frees it, unless another thread has taken that on. */
void tinge_relocate_page(tinge_agent *agent, tinge_forwarding *table);

/* Waits until whoever took the page on has finished with it. */
void tinge_relocate_await(tinge_forwarding *table);

#endif
