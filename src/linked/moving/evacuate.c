#include "linked/moving/evacuate.h"

#include "linked/moving/relocate.h"
#include "linked/moving/reuse.h"
#include "linked/moving/select.h"
#include "linked/moving/tracer.h"

#define PREFETCH_BYTES (2 * TINGE_KIB)

static tinge_agent *agent_of(const tinge_cycle *cycle, const tinge_step *step)
{
    return &tinge_tracer_for(step->context, tinge_generation_of(cycle))->agent;
}

/* Every page before the cursor is finished. */
static size_t first_unfinished(tinge_cycle *cycle)
{
    size_t first = cycle->cursor.next;

    while (first < tinge_selected.evacuated_count &&
           tinge_relocate_is_finished(tinge_selected.evacuated[first]))
        first++;
    cycle->cursor.next = first;
    cycle->uncopied_bytes = cycle->report.copied_bytes /
                            tinge_max(tinge_selected.evacuated_count, 1) *
                            (tinge_selected.evacuated_count - first);
    return first;
}

tinge_outcome tinge_evacuate_pages(tinge_cycle *cycle, tinge_step *step)
{
    for (size_t i = first_unfinished(cycle); i < tinge_selected.evacuated_count; i++) {
        tinge_forwarding *table = tinge_selected.evacuated[i];

        if (tinge_relocate_page(agent_of(cycle, step), table, step) &&
            (!tinge_relocate_is_finished(table) || tinge_step_is_over(step)))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

tinge_outcome tinge_evacuate_await_barriers(tinge_cycle *cycle, tinge_step *step)
{
    (void)step;
    if (first_unfinished(cycle) < tinge_selected.evacuated_count)
        return TINGE_STEP_WAIT;
    for (size_t i = 0; i < tinge_selected.evacuated_count; i++)
        if (tinge_selected.evacuated[i]->left_young)
            tinge_select_owe_promotion();
    tinge_reuse_end_relocating(tinge_generation_of(cycle));
    return TINGE_STEP_DONE;
}

/* A slot of an object that has turned old where it was (CARD-DIRTY). Most such slots point to
 * objects that were promoted with it, and healing them now saves dirtying and scanning their cards.
 */
TINGE_ALWAYS_INLINE void adopt_slot(tinge_ref *slot, void *argument)
{
    tinge_agent *agent = argument;
    tinge_colored seen = { tinge_slot_read(slot) };

    if (!(seen.bits & tinge_young->colors) || !tinge_refers(seen.bits))
        return;
    if (seen.bits & tinge_mask.bad) {
        tinge_addr object = tinge_resolve_settled(seen);
        /* If it is old, it was promoted just now, and so needs no mark (PAGE-NEW). */
        tinge_colored healed = tinge_addr_color(object, tinge_generation_at(object)->good);

        if (tinge_slot_heal(slot, &seen, healed))
            seen = healed;
    }
    if (seen.bits & tinge_young->colors)
        tinge_card_dirty(agent->cards, (uintptr_t)slot);
}

TINGE_ALWAYS_INLINE void adopt_part(tinge_addr object, tinge_addr low, tinge_addr high, void *agent)
{
    tinge_shape shape = tinge_shape_of(object);

    __builtin_prefetch((char *)tinge_addr_pointer(object) + PREFETCH_BYTES);
    tinge_object_visit_range(object, shape, low.at, high.at, adopt_slot, agent);
    if (object.at >= low.at && object.at < high.at)
        tinge_object_visit_traced(object, shape, adopt_slot, agent);
}

tinge_outcome tinge_adopt_promoted(tinge_cycle *cycle, tinge_step *step)
{
    for (size_t unit;
         (unit = tinge_stage_claim(cycle)) / TINGE_PAGE_UNITS < tinge_selected.promoted_count;) {
        tinge_addr low = tinge_addr_plus(tinge_selected.promoted[unit / TINGE_PAGE_UNITS],
                                         unit % TINGE_PAGE_UNITS * TINGE_UNIT_BYTES);

        tinge_starts_each_within(tinge_page_of(low), low, tinge_addr_plus(low, TINGE_UNIT_BYTES),
                                 adopt_part, agent_of(cycle, step));
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

void tinge_adopt_finish(tinge_cycle *cycle)
{
    (void)cycle;
    for (size_t i = 0; i < tinge_selected.promoted_count; i++) {
        tinge_page *page = tinge_page_of(tinge_selected.promoted[i]);

        if (page->start.at == tinge_selected.promoted[i].at)
            tinge_page_promote(page, TINGE_GRANULE_OLD);
    }
}
