/* growth.h: how far each policy lets the heap grow between cycles. */
#ifndef TINGE_UNAIDED_MALLOC_GROWTH_H
#define TINGE_UNAIDED_MALLOC_GROWTH_H

#include "settings/settings.h"
#include "unaided/trigger.h"

/* As in tinge_heap_wish. */
size_t tinge_growth_bytes(tinge_last_cycle last, tinge_reclaim rule);

#endif
