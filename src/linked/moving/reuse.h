/* reuse.h: the pages with holes, which allocation and copying take before any free page. Later pins
 * then fall on pages that are pinned already, so the number of those follows the size of the heap
 * and not the number of pins.
 *
 * USE-NEW      Holes are cut only from a new page (PAGE-NEW). So a generation's pages are withdrawn
 *              at its mark start, and come back as they are evacuated.
 * USE-CARRIED  The program allocates during a cycle too. So a page that nothing has been put on may
 *              stay new through one mark, which takes the few objects on it for roots.
 * USE-CARDS    The program may allocate in old holes, but not from a young mark start to the next
 *              pause that flips colors. By the card scan, what it made there is in the start maps.
 * USE-APART    Unmoving objects have pages of their own, whose holes others take only at the goal
 *              or the limit. A few on every page would leave no room for a large object.
 */
#ifndef TINGE_LINKED_MOVING_REUSE_H
#define TINGE_LINKED_MOVING_REUSE_H

#include "linked/cycle/cycle.h"
#include "linked/moving/page.h"

#include <limits.h>

#define TINGE_ANY_AGE UINT_MAX

/* In place of an age: the pages that unmoving objects have stayed on (USE-APART). */
#define TINGE_UNMOVING_AGE (UINT_MAX - 1)

bool tinge_reuse_init(void);

/* For the thread that has evacuated a page and listed its holes. It is `bare` if only pinned
 * objects are left. */
void tinge_reuse_offer(tinge_page *page, bool bare);

/* A page with a hole of `bytes`, for objects of that age, or NULL. The caller must be running, or
 * part of the cycle. */
tinge_page *tinge_reuse_page(const tinge_generation *generation, tinge_page_kind kind, unsigned age,
                             size_t bytes);

/* Whether that is likely to find one. For any thread. */
bool tinge_reuse_has_page(const tinge_generation *generation, tinge_page_kind kind, unsigned age,
                          size_t bytes);

/* The program has needed a page, and so may well need one during the next mark (USE-CARRIED). */
void tinge_reuse_note_demand(void);

/* Whether a thread waits for a page, having found no hole and too little to borrow (HOLE-LENT). */
void tinge_reuse_note_borrower(bool is_waiting);

/* Whether the program may allocate in the generation's holes just now (USE-CARDS). */
bool tinge_reuse_is_open(const tinge_generation *generation);

/* A search for a hole that finds none proves nothing if a cycle had them meanwhile. The first call
 * comes before the search, and the second says whether one of `bytes` may have been missed. */
uint64_t tinge_reuse_version(void);
bool tinge_reuse_may_have_missed(uint64_t version, size_t bytes);

/* As tinge_page_bump() and tinge_page_unbump(), for a page with holes or without. */
size_t tinge_reuse_cut(tinge_page *page, size_t least, size_t most, tinge_addr *start);
void tinge_reuse_uncut(tinge_page *page, tinge_addr from, tinge_addr end);

/* The bytes of the generation's holes that can be had now. */
size_t tinge_reuse_free_bytes(const tinge_generation *generation);

/* Old holes are best left to survivors, since only an old cycle frees what is put there. These say
 * how many more are worth having, and whether so many are being promoted all the same that the
 * program should fill them, lest its next pins add more. */
size_t tinge_reuse_old_allowance_bytes(void);
bool tinge_reuse_old_comes_first(void);

/* How many times over the old generation has the holes for unmoving objects that are worth having.
 */
size_t tinge_reuse_old_apart_shares(void);

/* The rest is the cycle's. This is for the pause that starts the marks of `generations`, after the
 * flip. An `exact` mark carries no page (USE-CARRIED). The three stages follow that pause. */
void tinge_reuse_withdraw(unsigned generations, bool exact);
void tinge_reuse_note_withdrawn(tinge_cycle *cycle);
tinge_stage_fn tinge_reuse_index_old_holes;
tinge_stage_fn tinge_reuse_trace_carried;

/* In the relocate-start pause, and once the generation's pages have been evacuated. */
void tinge_reuse_begin_relocating(const tinge_generation *generation);
void tinge_reuse_end_relocating(const tinge_generation *generation);

/* Between cycles: gives the holes' memory to the kernel. `*left` starts as SIZE_MAX. */
tinge_outcome tinge_reuse_rest(size_t *left, tinge_step *step);

/* The same at the end of a cycle, if a thread waits to borrow that memory. */
tinge_stage_fn tinge_reuse_lend;

#endif
