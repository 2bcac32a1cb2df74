/* links.h: words that are cleared when an object dies. All of these are for the closing pause. */
#ifndef TINGE_UNAIDED_LIBGC_LINKS_H
#define TINGE_UNAIDED_LIBGC_LINKS_H

#include <stddef.h>

/* Short links are cleared before finalizers can keep anything, and long ones after. */
typedef enum tinge_gc_link_length {
    TINGE_GC_SHORT_LINKS,
    TINGE_GC_LONG_LINKS
} tinge_gc_link_length;

/* Clears and forgets the links to unmarked objects. */
void tinge_gc_links_clear(tinge_gc_link_length length);

/* Forgets the links that lie in unmarked objects. */
void tinge_gc_links_forget_dead(void);

#endif
