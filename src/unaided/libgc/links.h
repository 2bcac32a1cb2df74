/* links.h: words that are cleared when an object dies. */
#ifndef TINGE_UNAIDED_LIBGC_LINKS_H
#define TINGE_UNAIDED_LIBGC_LINKS_H

#include <stddef.h>

/* Short links are cleared before finalizers can keep anything, and long ones after. */
typedef enum tinge_gc_link_length {
    TINGE_GC_SHORT_LINKS,
    TINGE_GC_LONG_LINKS
} tinge_gc_link_length;

/* In the closing pause: clears and forgets the links to unmarked objects. */
void tinge_gc_links_clear(tinge_gc_link_length length);

/* Likewise: forgets the links that lie in unmarked objects. */
void tinge_gc_links_forget_dead(void);

/* With the lock. */
void tinge_gc_links_each(tinge_gc_link_length length,
                         void (*visit)(void **place, const void *target));

#endif
