/* guards.h: pages of objects that the program has made inaccessible, as for a fiber's stack. */
#ifndef TINGE_UNAIDED_LIBGC_GUARDS_H
#define TINGE_UNAIDED_LIBGC_GUARDS_H

/* Between marking and sweeping, with the space frozen: makes the pages of dead objects usable. */
void tinge_gc_guards_remove_from_dead(void);

#endif
