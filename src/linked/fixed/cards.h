/* cards.h: which parts of the fixed mode's heap have been stored to since the last mark began.
 *
 * STICKY-CARDS  Every store of a reference dirties its slot's card in the live table, with no
 *               safepoint in between. Whatever is young was made after the last mark began
 *               (STICKY-AGES), so an old object's slot that refers to it lies on a dirty card.
 * STICKY-SWAP   Two tables change places in the pause that starts a mark, and a thread turns to the
 *               live one before it runs on. So nobody dirties the shadow as it is read and cleaned,
 *               and all accesses to cards are relaxed.
 *
 * The index is masked. So a root has a card too, and so has a heap that has outgrown its table. A
 * dirty card stands for every address that maps to it. */
#ifndef TINGE_LINKED_FIXED_CARDS_H
#define TINGE_LINKED_FIXED_CARDS_H

#include "base/owner.h"
#include "blocks/slices.h"
#include "linked/cycle/cycle.h"

#include <tingegc/access.h>

#define TINGE_FIXED_CARD_BYTES ((size_t)1 << TINGE_CARD_SHIFT_)
#define TINGE_SLICE_CARDS (TINGE_SLICE_BYTES >> TINGE_CARD_SHIFT_)

typedef struct tinge_fixed_card_table {
    uint8_t *cards;
    size_t mask;
} tinge_fixed_card_table;

typedef struct tinge_fixed_card_tables {
    tinge_fixed_card_table live, shadow;
} tinge_fixed_card_tables;

extern tinge_fixed_card_tables tinge_fixed_cards_;
#define tinge_fixed_cards TINGE_IN_HEAP(tinge_fixed_cards_)

bool tinge_fixed_cards_init(void);

/* Before a mark starts: makes the table that is about to be live big enough for the heap. */
void tinge_fixed_cards_prepare(void);
void tinge_fixed_cards_swap(void);

/* For the handle's owner (STICKY-SWAP). */
void tinge_fixed_cards_refresh(tinge_thread *t);

static inline uint8_t *tinge_fixed_card_at(tinge_fixed_card_table table, uintptr_t address)
{
    return &table.cards[address >> TINGE_CARD_SHIFT_ & table.mask];
}

/* For a running thread or a step: dirties the cards of the slots from `start` up to `end`. */
void tinge_fixed_cards_dirty(const void *start, const void *end);

/* A bit for each card of the slice at `start` that is dirty in the shadow. */
uint64_t tinge_fixed_cards_of_slice(uintptr_t start);

/* A stage for a step that is alone: cleans the shadow. */
tinge_stage_fn tinge_fixed_cards_clean;

#endif
