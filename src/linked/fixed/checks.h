/* checks.h: the fixed mode's checks, which stop the program at a fault. Those for the cycle do
 * nothing without TINGE_VERIFY, and the rest are not called.
 *
 * Under torture a block's tag is a sum over the strong slots that its type lists, which only the
 * store barrier keeps up. No cycle marks while a lone thread runs, so nothing else would show that
 * a barrier is missing. */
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
void tinge_fixed_verify_load(const tinge_ref *slot);

/* Likewise, for a slot that has been swapped from `before` to `after`. */
void tinge_fixed_verify_swap(const tinge_ref *slot, uintptr_t before, uintptr_t after);

#endif
