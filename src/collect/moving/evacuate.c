#include "collect/moving/evacuate.h"

#include "collect/driver.h"
#include "collect/moving/relocate.h"
#include "collect/moving/reuse.h"
#include "collect/moving/trace.h"
#include "collect/pacer.h"
#include "threads/workers.h"

#define PREFETCH_BYTES (2 * TINGE_KIB)

typedef struct job {
    tinge_generation *generation;
    const tinge_selection *selection;
    _Atomic size_t next; /* relaxed: it only divides the work */
} job;

static size_t take_next(job *shared)
{
    tinge_pacer_make_way();
    return atomic_fetch_add_explicit(&shared->next, 1, memory_order_relaxed);
}

static void evacuate_task(unsigned worker, void *argument)
{
    job *shared = argument;
    tinge_tracer *tracer = tinge_tracer_for(worker, shared->generation);

    for (size_t i; (i = take_next(shared)) < shared->selection->evacuated_count;)
        tinge_relocate_page(&tracer->agent, shared->selection->evacuated[i]);
    tinge_tracer_flush(tracer);
}

/* A slot of an object that has turned old where it was (CARD-DIRTY). Most such slots point to
 * objects that were promoted with it, and healing them now saves dirtying and scanning their cards.
 */
TINGE_ALWAYS_INLINE void adopt_slot(tinge_ref *slot, void *argument)
{
    tinge_agent *agent = argument;
    tinge_colored seen = { tinge_slot_read(slot) };

    if (!(seen.bits & tinge_young->colors) || (seen.bits & TINGE_IMMEDIATE_MASK))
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

static void adopt_object(tinge_addr object, void *agent)
{
    __builtin_prefetch((char *)tinge_addr_pointer(object) + PREFETCH_BYTES);
    tinge_object_visit(object, tinge_shape_of(object), adopt_slot, agent);
}

static void adopt_task(unsigned worker, void *argument)
{
    job *shared = argument;
    tinge_tracer *tracer = tinge_tracer_for(worker, shared->generation);

    for (size_t i; (i = take_next(shared)) < shared->selection->promoted_count;) {
        tinge_page *page = shared->selection->promoted[i];

        tinge_map_each_object(page, page->starts, adopt_object, &tracer->agent);
        tinge_page_promote(page, TINGE_GRANULE_OLD);
    }
    tinge_tracer_flush(tracer);
}

static void run(tinge_task_fn *task, size_t pages, tinge_generation *generation,
                const tinge_selection *selection)
{
    job shared = { .generation = generation, .selection = selection };

    if (pages)
        tinge_workers_run((unsigned)tinge_min(tinge_driver_workers(generation->id), pages), task,
                          &shared);
}

void tinge_evacuate(tinge_generation *generation, const tinge_selection *selection)
{
    run(evacuate_task, selection->evacuated_count, generation, selection);
    for (size_t i = 0; i < selection->evacuated_count; i++) {
        tinge_relocate_await(selection->evacuated[i]);
        if (selection->evacuated[i]->left_young)
            tinge_select_owe_promotion();
    }
    tinge_reuse_end_relocating(generation);
    run(adopt_task, selection->promoted_count, generation, selection);
}
