/* checks.h: the fixed mode's checks. Each does nothing without TINGE_VERIFY, and stops the program
 * at a fault. */
#ifndef TINGE_LINKED_FIXED_CHECKS_H
#define TINGE_LINKED_FIXED_CHECKS_H

#include <tingegc/base.h>

/* For the cycle, with the space frozen, before a mark and once its marks are final: the roots and
 * the marked objects lead only to marked objects. */
void tinge_fixed_verify_before_marking(void);
void tinge_fixed_verify_marked_heap(void);

/* For a running thread: what it gave to `call` is not known to be dead. A stale pointer escapes
 * notice once its block holds a new object. */
void tinge_fixed_verify_object(const void *object, const char *call);
void tinge_fixed_verify_slot(const tinge_ref *slot, const char *call);

#endif
