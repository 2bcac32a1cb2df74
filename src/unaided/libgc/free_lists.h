/* free_lists.h: the lists that a program's inline allocation may look at.
 *
 * The library never fills them, so such a program falls back on a call. */
#ifndef TINGE_UNAIDED_LIBGC_FREE_LISTS_H
#define TINGE_UNAIDED_LIBGC_FREE_LISTS_H

/* In the closing pause: empties the collectable kinds' lists, whose objects nothing has marked. */
void tinge_gc_free_lists_drop(void);

#endif
