/* granule_guards.h: under TINGE_TORTURE, parts of the heap that fault, since no object is there.
 *
 * Any thread may call these, for a range that it has to itself. */
#ifndef TINGE_MEMORY_GRANULE_GUARDS_H
#define TINGE_MEMORY_GRANULE_GUARDS_H

#include "memory/views.h"

/* Call once, after tinge_granules_init(). False if its table cannot be mapped. */
bool tinge_guards_init(void);

/* Makes the whole kernel pages of a range fault, in those views. They may lose their contents.
 * They are left open if the process cannot spare the mappings. */
void tinge_guards_close(tinge_addr start, size_t bytes, tinge_view_set views);

/* The same, and the rest of the range is filled with the poison. */
void tinge_guards_spoil(tinge_addr start, size_t bytes, tinge_view_set views);

/* Makes every kernel page that a range touches usable, in all views. Without guards it does
 * nothing. */
void tinge_guards_open(tinge_addr start, size_t bytes);

bool tinge_guards_cover(tinge_addr addr);

/* A reference to the far end of the heap's reservation, so that following it faults too. */
uintptr_t tinge_guards_poison(void);

#endif
