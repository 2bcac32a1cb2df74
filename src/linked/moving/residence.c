#include "linked/moving/residence.h"

#include "linked/objects/generation.h"
#include "settings/settings.h"

#define HUGE_PIECE_BYTES (64 * TINGE_GRANULE_BYTES)
#define SMALL_PIECE_BYTES (2 * TINGE_GRANULE_BYTES)

tinge_outcome tinge_residence_drop(tinge_view_set views, tinge_cursor *cursor, tinge_step *step)
{
    /* Torture gives every page back as it is freed. */
    size_t end = (views.colors || views.neutral) && tinge_layout.has_views && !tinge_config.torture
                     ? tinge_granules_high_water().bytes
                     : 0;
    size_t most_bytes = step->may_linger            ? end
                        : tinge_granules_are_huge() ? HUGE_PIECE_BYTES
                                                    : SMALL_PIECE_BYTES;

    while (cursor->next < end) {
        size_t bytes = tinge_min(most_bytes, end - cursor->next);

        tinge_views_drop(views, (tinge_offset){ cursor->next }, bytes);
        cursor->next += bytes;
        if (cursor->next < end && tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

/* Between two short steps, a program can map all of a view's huge pages again. The neutral view
 * then makes way for the next one too, since the program hardly uses it. */
tinge_view_set tinge_residence_before_flip(uintptr_t outgoing, const tinge_step *step)
{
    bool is_soon_back = outgoing && !step->may_linger && tinge_granules_are_huge();

    return (tinge_view_set){ .colors = outgoing, .neutral = is_soon_back };
}

/* Flips drop the views, so the program would otherwise take a fault for each small page of the
 * nursery in every cycle. A large page is left to be touched as it is used. */
void tinge_residence_prefault(const tinge_extent *extent, const tinge_generation *generation)
{
    if (!tinge_layout.has_views || extent->bytes > TINGE_GRANULE_BYTES ||
        tinge_granules_committed_bytes() <= TINGE_SMALL_HEAP_BYTES || tinge_granules_are_huge())
        return;
    /* Relaxed: a blocked taker may race with a flip, and then maps the view that is to go. */
    tinge_views_prefault(__atomic_load_n(&generation->good, __ATOMIC_RELAXED), extent->start,
                         extent->bytes);
}
