#include "linked/fixed/cards.h"

#include "blocks/eights.h"
#include "memory/granules.h"
#include "os/memory.h"

#include <string.h>

#define FEWEST_CARDS (64 * TINGE_MIB >> TINGE_CARD_SHIFT_)

_Static_assert(TINGE_SLICE_CARDS == 64, "a slice's cards are the bits of one word");

TINGE_OF_HEAP tinge_fixed_card_tables tinge_fixed_cards_;

/* With one generation, every slot has this card, and it stays dirty. */
TINGE_OF_HEAP static uint8_t only_card_;
#define only_card TINGE_IN_HEAP(only_card_)

static tinge_fixed_card_table map_table(size_t count)
{
    return (tinge_fixed_card_table){ tinge_meta_map(count), count - 1 };
}

bool tinge_fixed_cards_init(void)
{
    tinge_fixed_card_table none = { &only_card, 0 };

    only_card = 1;
    tinge_fixed_cards.live = tinge_is_generational() ? map_table(FEWEST_CARDS) : none;
    tinge_fixed_cards.shadow = tinge_is_generational() ? map_table(FEWEST_CARDS) : none;
    return tinge_fixed_cards.live.cards && tinge_fixed_cards.shadow.cards;
}

/* The heap may double before the next mark. Without the memory, a smaller table is only slower. */
void tinge_fixed_cards_prepare(void)
{
    tinge_fixed_card_table *shadow = &tinge_fixed_cards.shadow;
    size_t count = shadow->mask + 1;

    if (!tinge_is_generational())
        return;
    while (count < 2 * tinge_granules_high_water().bytes >> TINGE_CARD_SHIFT_)
        count *= 2;

    tinge_fixed_card_table larger = count > shadow->mask + 1 ? map_table(count) : *shadow;
    if (larger.cards && larger.cards != shadow->cards) {
        tinge_meta_unmap(shadow->cards, shadow->mask + 1);
        *shadow = larger;
    }
}

void tinge_fixed_cards_swap(void)
{
    TINGE_ASSERT(tinge_is_paused(), "STICKY-SWAP: the tables change places in a pause");
    tinge_fixed_cards =
        (tinge_fixed_card_tables){ tinge_fixed_cards.shadow, tinge_fixed_cards.live };
}

void tinge_fixed_cards_refresh(tinge_thread *t)
{
    t->cards_.table_ = tinge_fixed_cards.live.cards;
    t->card_mask_ = tinge_fixed_cards.live.mask;
}

void tinge_fixed_cards_dirty(const void *start, const void *end)
{
    for (uintptr_t at = (uintptr_t)start & ~(TINGE_FIXED_CARD_BYTES - 1); at < (uintptr_t)end;
         at += TINGE_FIXED_CARD_BYTES) {
        uint8_t *card = tinge_fixed_card_at(tinge_fixed_cards.live, at);

        if (!__atomic_load_n(card, __ATOMIC_RELAXED))
            __atomic_store_n(card, 1, __ATOMIC_RELAXED);
    }
}

uint64_t tinge_fixed_cards_of_slice(uintptr_t start)
{
    uint64_t eights[TINGE_SLICE_CARDS / 8];
    uint64_t any = 0, dirty = 0;

    memcpy(eights, tinge_fixed_card_at(tinge_fixed_cards.shadow, start), sizeof eights);
    for (size_t i = 0; i < TINGE_SLICE_CARDS / 8; i++)
        any |= eights[i];
    for (size_t i = 0; any && i < TINGE_SLICE_CARDS / 8; i++)
        dirty |= tinge_eight_gather(eights[i]) << 8 * i;
    return dirty;
}

/* A card that only a root maps to may stay dirty. */
tinge_outcome tinge_fixed_cards_clean(tinge_cycle *cycle, tinge_step *step)
{
    size_t *left = &cycle->cursor.left;

    if (!tinge_is_generational())
        return TINGE_STEP_DONE;
    if (tinge_stage_begins(cycle))
        *left = tinge_min(tinge_granules_high_water().bytes >> TINGE_SLICE_SHIFT,
                          (tinge_fixed_cards.shadow.mask + 1) / TINGE_SLICE_CARDS);
    while (*left) {
        uintptr_t start = tinge_blocks.base + --*left * TINGE_SLICE_BYTES;

        if (tinge_fixed_cards_of_slice(start))
            memset(tinge_fixed_card_at(tinge_fixed_cards.shadow, start), 0, TINGE_SLICE_CARDS);
        if (*left % TINGE_GRANULE_SLICES == 0 && tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}
