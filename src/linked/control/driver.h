/* driver.h: beginning and ending the linked modes' cycles, as the director and the program ask.
 *
 * It has no thread. It is the crew's work (crew.h): each step goes to the young cycle if one is
 * running, or else to the old one, or else begins one. So a young cycle inside an old mark is only
 * the driver stepping another object.
 *
 * The crew's news is signalled when memory is freed, and when a cycle begins or ends. */
#ifndef TINGE_LINKED_CONTROL_DRIVER_H
#define TINGE_LINKED_CONTROL_DRIVER_H

#include "linked/control/agenda.h"
#include "os/memory.h"

void tinge_driver_init(void);

/* A thread has the director look at the heap once for this much allocation, unless another is doing
 * so. The second waits for its turn. */
#define TINGE_CONSULT_BYTES (256 * TINGE_KIB)
void tinge_driver_consult(void);
void tinge_driver_reconsider(void);

/* Raises the goal, which a full cycle has failed to meet. */
void tinge_driver_concede(void);

/* Takes the limits and the factor from the settings again. */
void tinge_driver_limits_changed(void);

/* Holds the program below a limit that is about to be set, until this is called with 0. */
void tinge_driver_close_in(size_t bytes);

/* These are as in agenda.h. A wish is not made if there has been news since `seen` was read. */
tinge_ticket tinge_driver_ticket(void);
bool tinge_driver_has_finished(tinge_cycle_kind kind, tinge_ticket ticket);
tinge_ticket tinge_driver_demand(tinge_cycle_kind kind, const char *cause);
void tinge_driver_wish(tinge_cycle_kind kind, uint32_t seen);

/* Whether a young or old cycle that was demanded has yet to begin; and the ticket that it will
 * meet. */
bool tinge_driver_has_unmet_demand(tinge_ticket *ticket);

/* Adds 1 or -1 to the threads that are seeing a demand through themselves. */
void tinge_driver_count_waiter(int change);

/* The program offers time. This demands a cycle that would fall due before its next offer. */
void tinge_driver_anticipate(void);

/* Whether there is a cycle or a chore to work on. */
bool tinge_driver_has_work(void);

/* From the first of these until the third, nothing new is begun. What has been must be seen through
 * until the second says so. */
void tinge_driver_halt(void);
bool tinge_driver_has_halted(void);
void tinge_driver_go_on(void);

/* Until the next halt, nothing new is begun unless a thread is waiting for it. */
void tinge_driver_wind_down(void);

/* While halted: gives back all the memory that is not in use. */
void tinge_driver_trim(void);

/* While halted, around fork. */
void tinge_driver_before_fork(void);
void tinge_driver_after_fork(bool in_child);

#endif
