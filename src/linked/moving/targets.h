/* targets.h: the pages that objects are copied to, one for each node, age and size.
 *
 * Workers and mutators share them, so a cycle leaves few pages part full. They are new pages
 * (PAGE-NEW), and so must be let go before their generation's next mark. */
#ifndef TINGE_LINKED_MOVING_TARGETS_H
#define TINGE_LINKED_MOVING_TARGETS_H

#include "linked/moving/page.h"

typedef struct tinge_destination {
    unsigned node;
    unsigned age; /* TINGE_AGE_OLD, or a young one */
    tinge_page_kind kind;
} tinge_destination;

/* Part of a target page that one thread fills. Zero is an empty one. */
typedef struct tinge_chunk {
    tinge_page *page;
    tinge_addr start;
    tinge_addr free;
    tinge_addr end;
} tinge_chunk;

/* Replaces the chunk with one of `least` to `most` bytes. False if no page can be had. */
bool tinge_chunk_refill(tinge_chunk *chunk, tinge_destination to, size_t least, size_t most);

/* Gives back what is left of it, where that is possible. */
void tinge_chunk_release(tinge_chunk *chunk);

/* Offers the free end of a page that was compacted in place. */
void tinge_targets_offer(tinge_destination to, tinge_page *page);

/* While nothing is being relocated. */
void tinge_targets_retire(const tinge_generation *generation);

/* Between cycles: gives the memory of their unused ends to the kernel. */
void tinge_targets_rest(void);

#endif
