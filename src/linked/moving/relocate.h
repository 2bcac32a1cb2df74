/* relocate.h: moving the objects of the chosen pages, while the program races to use them. */
#ifndef TINGE_LINKED_MOVING_RELOCATE_H
#define TINGE_LINKED_MOVING_RELOCATE_H

#include "linked/moving/agent.h"
#include "linked/moving/forward.h"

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

/* Takes a step in moving what is left on the table's page, and freeing it. False if another thread
 * is doing so, or the page is finished. A barrier that takes such steps announces when it stops. */
bool tinge_relocate_page(tinge_agent *agent, tinge_forwarding *table, tinge_step *step);
bool tinge_relocate_is_finished(const tinge_forwarding *table);

#endif
