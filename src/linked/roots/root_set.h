/* root_set.h: the global roots and the pins, as counted sets of addresses.
 *
 * Running mutators add and remove while the cycle visits. A visit takes the lock for a few members
 * at a time, sees every member that is there from its start to its end, and never one whose removal
 * has returned. */
#ifndef TINGE_LINKED_ROOTS_ROOT_SET_H
#define TINGE_LINKED_ROOTS_ROOT_SET_H

#include "base/futex.h"
#include "base/owner.h"
#include "work/step.h"

#include <stddef.h>

/* Zero is an empty set. */
typedef struct tinge_root_set {
    tinge_lock lock; /* guards the rest */
    struct tinge_root_member {
        uintptr_t address;
        size_t times;
    } * members;
    size_t count;
    size_t capacity;
    size_t *index; /* open addressing, twice the capacity: a member's position + 1, or 0 */
} tinge_root_set;

extern tinge_root_set tinge_global_roots_; /* addresses of slots */
#define tinge_global_roots TINGE_IN_HEAP(tinge_global_roots_)
extern tinge_root_set tinge_pinned_; /* neutral addresses of objects */
#define tinge_pinned TINGE_IN_HEAP(tinge_pinned_)

/* False if out of memory. Adding a member again always succeeds. */
bool tinge_root_set_try_add(tinge_root_set *set, uintptr_t address);

/* For a call that has no way to report a failure, which is then fatal. */
void tinge_root_set_add(tinge_root_set *set, uintptr_t address);

/* False if it is not a member. */
bool tinge_root_set_remove(tinge_root_set *set, uintptr_t address);
bool tinge_root_set_has(tinge_root_set *set, uintptr_t address);

/* Frees its memory, as its heap ends. */
void tinge_root_set_release(tinge_root_set *set);

typedef void tinge_member_fn(uintptr_t address, void *argument);

/* The second visits in steps, and keeps its place in `*left`, which starts as SIZE_MAX. */
void tinge_root_set_each(tinge_root_set *set, tinge_member_fn *visit, void *argument);
tinge_outcome tinge_root_set_step(tinge_root_set *set, size_t *left, tinge_step *step,
                                  tinge_member_fn *visit, void *argument);

#endif
