/* mistakes.h: the checks of TINGE_VERIFY that all spaces share, and words for what they find. */
#ifndef TINGE_LINKED_CYCLE_MISTAKES_H
#define TINGE_LINKED_CYCLE_MISTAKES_H

#include "base/owner.h"
#include "linked/objects/object.h"
#include "linked/threads/local.h"
#include "linked/threads/mutator.h"
#include "settings/settings.h"

#define TINGE_TRACED_STORES 256

typedef struct tinge_check_state {
    bool are_for_torture; /* and verification was not asked for; set at the start */
    /* Relaxed, both: losing either spares a check. Loads are not looked into until the first. */
    _Atomic bool has_weak_stores;
    _Atomic bool has_traced_stores;
    /* Neutral addresses of some slots that were stored to, and that a trace function must visit.
     * Relaxed: they are read with the world stopped. */
    _Atomic uintptr_t traced_stores[TINGE_TRACED_STORES];
} tinge_check_state;

extern tinge_check_state tinge_checks_;
#define tinge_checks TINGE_IN_HEAP(tinge_checks_)

/* Torture alone walks the heap only before a cycle. */
static inline bool tinge_checks_every_phase(void)
{
    return tinge_config.verify && !tinge_checks.are_for_torture;
}

/* Where a word lies. With no more than `at`, it is a root. */
typedef struct tinge_place {
    const void *at; /* NULL for a pin */
    tinge_addr holder;
    const tinge_frame *frame;
    uint32_t variable;
    const tinge_range *range;
} tinge_place;

/* Stops the program for what a cycle has found. The text goes on from "which". */
__attribute__((noreturn, cold, format(printf, 3, 4))) void
tinge_blame(const tinge_place *place, uintptr_t bits, const char *format, ...);

/* The same for a word that points into `object`, and must point to its start. */
__attribute__((noreturn, cold)) void tinge_blame_interior(const tinge_place *place, uintptr_t bits,
                                                          tinge_addr inside, tinge_addr object);

/* The same for an object, which follows `previous` unless that is 0. */
__attribute__((noreturn, cold)) void tinge_blame_header(tinge_addr object, tinge_addr previous);
__attribute__((noreturn, cold)) void tinge_blame_object(tinge_addr object, const char *fault);

/* These stop it at a call. `holder` is the object that the argument points into, or 0. */
__attribute__((noreturn, cold)) void tinge_blame_argument(const void *object, tinge_addr holder,
                                                          const char *call);
__attribute__((noreturn, cold)) void tinge_blame_slot(const tinge_ref *slot, const char *call);

/* The usual reasons for a stale pointer. */
const char *tinge_why_stale(void);

/* That a value which refers to nothing is one that the encoding allows. */
void tinge_check_foreign(const tinge_place *place, uintptr_t value);
void tinge_check_foreign_store(uintptr_t value);

/* That the holder's type has a slot at that neutral address, and for a load a strong one. */
void tinge_check_store(tinge_addr holder, tinge_addr slot, uintptr_t value);
void tinge_check_load(tinge_addr holder, tinge_addr slot);

/* Whether the type lists a slot at that offset, as opposed to leaving it to a function. */
bool tinge_type_lists(const tinge_type *type, size_t offset);

/* A trace function may not be called until a safepoint, so the stores that it must account for are
 * checked with the world stopped. They must be forgotten before a cycle frees anything. */
typedef bool tinge_holder_fn(tinge_addr inside, tinge_addr *holder);
void tinge_check_traced_stores(tinge_holder_fn *find);
void tinge_forget_traced_stores(void);

/* With the world stopped: visits every local that may refer, and checks the rest. */
typedef void tinge_place_fn(const tinge_place *place, uintptr_t local, void *argument);
void tinge_check_locals(tinge_place_fn *visit, void *argument);

#endif
