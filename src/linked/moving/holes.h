/* holes.h: the free space of one page, between the objects that had to stay on it (pins.h).
 *
 * Such a page hands out its holes where another moves its top. Any running thread or worker may cut
 * from it, for as long as it is new (PAGE-NEW).
 *
 * HOLE-LENT  An object that fits no hole may have a new page in exchange for the memory of holes
 *            that were discarded. So nothing is cut from those until the limit has let the page
 * take them back. Its own objects may slide, or its garbage could never be recovered. Then it
 *            discards its new holes at once. They are as large as the old, to within a kernel page
 *            for each object that stays. */
#ifndef TINGE_LINKED_MOVING_HOLES_H
#define TINGE_LINKED_MOVING_HOLES_H

#include "linked/moving/page.h"

/* For the thread that has claimed a page: forgets its holes, and says whether it will have any. */
void tinge_holes_reset(tinge_page *page, bool has_holes);

void tinge_holes_add(tinge_page *page, tinge_addr start, tinge_addr end);

/* Cuts `least` to `most` bytes from about the smallest hole that has them, which leaves the large
 * ones to large objects. Returns how many, or 0. */
size_t tinge_holes_cut(tinge_page *page, size_t least, size_t most, tinge_addr *start);

/* Whether a cut would succeed. If so, the page has taken its discarded holes back. */
bool tinge_holes_fit(tinge_page *page, size_t bytes);

/* No hole is this large. It takes no lock, and is too high only until a cut has failed. */
static inline size_t tinge_holes_bound_bytes(const tinge_page *page)
{
    return atomic_load(&page->holes.bound_bytes);
}

/* Gives the memory of the holes to the kernel, until the next cut. */
void tinge_holes_discard(tinge_page *page);

/* For a page's claimant, before it shrinks: undoes that. False if the limit or the kernel refuses
 * the memory (HOLE-LENT). */
bool tinge_holes_take_back(tinge_page *page);

/* Tries the same before objects slide into its holes, which they may do either way. */
void tinge_holes_open_to_sliding(tinge_page *page);

/* As tinge_page_free(), for a page that may have holes. */
void tinge_holes_free_page(tinge_page *page);

#endif
