/* search.h: a breadth-first search of a heap that is being held still.
 *
 * It takes a bit for each word of the heap that it touches, and 16 bytes for each object reached.
 */
#ifndef TINGE_LINKED_API_INSPECT_SEARCH_H
#define TINGE_LINKED_API_INSPECT_SEARCH_H

#include "linked/api/inspect/multimap.h"
#include "linked/api/inspect/root_list.h"

typedef struct tinge_reached {
    tinge_addr object;
    size_t from; /* the index of its parent, or of its root in the list */
} tinge_reached;

#define TINGE_FROM_ROOT ((size_t)1 << 63)

typedef enum tinge_search_outcome {
    TINGE_SEARCH_FAILED = -1,
    TINGE_SEARCH_EXHAUSTED = 0,
    TINGE_SEARCH_FOUND = 1
} tinge_search_outcome;

/* The caller sets the first group, and zeroes the rest. */
typedef struct tinge_search {
    tinge_inspect_fn *matches; /* NULL: nothing does */
    void *data;
    const tinge_context *caller; /* whose roots come last */
    const void *ignored;         /* a frame variable that is not to count as a root */

    tinge_search_outcome outcome;
    tinge_root_list list;
    tinge_reached *reached; /* in the order of the search; the last is the one found, if any */
    size_t count;
    size_t capacity;
    size_t scanned; /* how many of them have had their slots followed */
    uint64_t *seen;
    tinge_multimap waiters; /* from a key not yet reached to its ephemerons, in `reached` */
} tinge_search;

void tinge_search_run(tinge_search *search);

/* After a search that has run out: goes on to what only weak slots and references lead to. */
void tinge_search_widen(tinge_search *search);

/* Shows an object to the callback, which may end the search. */
void tinge_search_offer(tinge_search *search, tinge_addr object);

void tinge_search_free(tinge_search *search);

/* The object that a slot refers to now, or 0. */
tinge_addr tinge_search_target(const tinge_ref *slot);

/* Visits the slots that keep their objects alive, among them an ephemeron's value, and the rest. */
void tinge_search_each_slot(tinge_addr object, tinge_visit_fn *strong, tinge_visit_fn *weak,
                            void *argument);

/* The offset of a slot by which the search can have gone from `holder` to `target`. */
size_t tinge_search_slot_offset(tinge_addr holder, tinge_addr target);

#endif
