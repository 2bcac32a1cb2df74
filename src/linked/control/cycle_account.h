/* cycle_account.h: a finished cycle of a linked heap, in the statistics and the log. */
#ifndef TINGE_LINKED_CONTROL_CYCLE_ACCOUNT_H
#define TINGE_LINKED_CONTROL_CYCLE_ACCOUNT_H

#include "linked/control/director.h"

void tinge_cycle_count(tinge_generation_id generation, const tinge_cycle_report *report);
void tinge_cycle_log(tinge_generation_id generation, const char *cause,
                     const tinge_cycle_history *history, const tinge_cycle_report *report);

#endif
