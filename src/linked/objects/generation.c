#include "linked/objects/generation.h"
#include "base/owner.h"

TINGE_OF_HEAP tinge_generation tinge_generations_[2];
TINGE_OF_HEAP tinge_masks tinge_mask_;

static void derive_masks(void)
{
    uintptr_t colors = tinge_young->colors | tinge_old->colors;

    tinge_mask.good = tinge_young->good | tinge_old->good;
    tinge_mask.bad = tinge_layout.all_colors & ~tinge_mask.good;
    tinge_mask.weak_good = tinge_mask.good | tinge_young->remapped | tinge_old->remapped;
    tinge_mask.weak_bad = colors & ~tinge_mask.weak_good;
}

void tinge_generations_init(void)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        const uintptr_t *bits = tinge_layout.color_bits[id];

        tinge_generations[id] = (tinge_generation){
            .id = id,
            .is_used = id == TINGE_OLD || tinge_layout.generation_colors[id],
            .phase = TINGE_PHASE_RELOCATE,
            .sequence = 1,
            .good = bits[TINGE_REMAPPED],
            .marked = bits[TINGE_MARKED1],
            .remapped = bits[TINGE_REMAPPED],
            .colors = tinge_layout.generation_colors[id],
        };
    }
    derive_masks();
}

void tinge_generation_flip_to_mark(tinge_generation *generation)
{
    TINGE_ASSERT(generation->phase == TINGE_PHASE_RELOCATE, "a mark follows a relocation");
    generation->marked ^= generation->colors & ~generation->remapped;
    generation->good = generation->marked;
    generation->phase = TINGE_PHASE_MARK;
    generation->sequence++;
    derive_masks();
}

void tinge_generation_complete_mark(tinge_generation *generation)
{
    TINGE_ASSERT(generation->phase == TINGE_PHASE_MARK, "a mark ends once");
    generation->phase = TINGE_PHASE_MARK_COMPLETED;
}

void tinge_generation_begin_relocating(tinge_generation *generation, bool flips)
{
    TINGE_ASSERT(generation->phase == TINGE_PHASE_MARK_COMPLETED, "a relocation follows a mark");
    if (flips)
        generation->good = generation->remapped;
    generation->phase = TINGE_PHASE_RELOCATE;
    derive_masks();
}
