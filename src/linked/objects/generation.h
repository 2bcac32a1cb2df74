/* generation.h: each generation's color, phase and sequence number, and the masks they make.
 *
 * GEN-PAUSE  Everything here changes only in a pause, so any thread that a
 *            pause would wait for, and any worker, reads it without ordering.
 *
 * A heap with one generation uses the old one alone. */
#ifndef TINGE_LINKED_OBJECTS_GENERATION_H
#define TINGE_LINKED_OBJECTS_GENERATION_H

#include "base/owner.h"
#include "memory/address.h"

#include <tingegc/stats.h>

typedef enum tinge_phase {
    TINGE_PHASE_RELOCATE, /* also between cycles: pointers may be stale until the next mark */
    TINGE_PHASE_MARK,
    TINGE_PHASE_MARK_COMPLETED
} tinge_phase;

typedef struct tinge_generation {
    tinge_generation_id id;
    bool is_used; /* set at the start */
    tinge_phase phase;
    uint32_t sequence; /* counts mark starts */
    uintptr_t good;    /* the one good color bit */
    uintptr_t marked;  /* the color of the latest mark */
    uintptr_t remapped;
    uintptr_t colors; /* all three */
} tinge_generation;

typedef struct tinge_masks {
    uintptr_t good;
    uintptr_t bad; /* a slot with one of these needs the load barrier's slow path */
    uintptr_t
        weak_good; /* a slot with one of these has a current address, if not a marked target */
    uintptr_t weak_bad;
} tinge_masks;

extern tinge_generation tinge_generations_[2];
#define tinge_generations TINGE_IN_HEAP(tinge_generations_)

/* The unions over both generations. */
extern tinge_masks tinge_mask_;
#define tinge_mask TINGE_IN_HEAP(tinge_mask_)

#define tinge_young (&tinge_generations[TINGE_YOUNG])
#define tinge_old (&tinge_generations[TINGE_OLD])

/* Call after tinge_reserve_heap(). */
void tinge_generations_init(void);

void tinge_generation_flip_to_mark(tinge_generation *generation);
void tinge_generation_complete_mark(tinge_generation *generation);

/* Unless it `flips`, the marking color stays good until the next mark. */
void tinge_generation_begin_relocating(tinge_generation *generation, bool flips);

static inline bool tinge_is_generational(void)
{
    return tinge_young->is_used;
}

/* Where new objects go. */
static inline tinge_generation *tinge_nursery(void)
{
    return tinge_is_generational() ? tinge_young : tinge_old;
}

/* The generation that the pointer's target was in when the pointer took its color. */
static inline tinge_generation *tinge_generation_of_color(tinge_colored ref)
{
    return ref.bits & tinge_young->colors ? tinge_young : tinge_old;
}

#endif
