#include "collect/moving/trace.h"

#include "collect/moving/weak.h"
#include "collect/object_entry.h"
#include "os/settings.h"
#include "telemetry/counters.h"

tinge_marker tinge_markers[2];

static tinge_tracer *tracers;

bool tinge_tracers_init(void)
{
    tinge_marker_init(&tinge_markers[TINGE_YOUNG], tinge_config.workers);
    tinge_marker_init(&tinge_markers[TINGE_OLD], tinge_config.workers);
    tracers = tinge_meta_map(tinge_config.workers * sizeof *tracers);
    for (unsigned worker = 0; tracers && worker < tinge_config.workers; worker++) {
        tinge_agent_init(&tracers[worker].agent, worker);
        tracers[worker].agent.cards = &tracers[worker].cards;
        tracers[worker].worker = worker;
    }
    return tracers != NULL;
}

tinge_tracer *tinge_tracer_for(unsigned worker, tinge_generation *generation)
{
    tinge_tracer *tracer = &tracers[worker];

    tracer->generation = generation;
    tracer->finalizable = 0;
    tracer->follow = generation->colors & ~generation->good;
    /* The young mark that begins with an old one supplies its young-to-old roots. Later ones meet
     * no bad old color, and the old mark leaves young colors to them. */
    if (tinge_old->phase == TINGE_PHASE_MARK)
        tracer->follow |= tinge_old->colors & ~tinge_old->good;
    tinge_card_queue_flush(&tracer->cards);
    return tracer;
}

tinge_agent *tinge_driver_agent(void)
{
    return &tracers[0].agent;
}

/* Relaxed: the sums are read once the task has ended. */
static void evict_count(tinge_tracer *tracer, struct tinge_live_count *count)
{
    if (count->page) {
        atomic_fetch_add_explicit(&count->page->live_bytes, count->bytes, memory_order_relaxed);
        atomic_fetch_add_explicit(&count->page->live_objects, count->objects, memory_order_relaxed);
        tinge_count(&tinge_counts.generations[tracer->generation->id].marked_objects,
                    count->objects);
        *count = (struct tinge_live_count){ 0 };
    }
}

void tinge_tracer_flush(tinge_tracer *tracer)
{
    for (size_t i = 0; tracer->has_counts && i < TINGE_LIVE_CACHE_ENTRIES; i++)
        evict_count(tracer, &tracer->counts[i]);
    tracer->has_counts = false;
    tinge_agent_flush(&tracer->agent);
}

TINGE_ALWAYS_INLINE void count_live(tinge_tracer *tracer, tinge_page *page, tinge_shape shape)
{
    struct tinge_live_count *count =
        &tracer->counts[(page->start.at >> TINGE_GRANULE_SHIFT) % TINGE_LIVE_CACHE_ENTRIES];
    size_t body_bytes = tinge_shape_body_bytes(shape);

    if (TINGE_UNLIKELY(count->page != page)) {
        evict_count(tracer, count);
        count->page = page;
        tracer->has_counts = true;
    }
    count->objects++;
    count->bytes += TINGE_LIKELY(page->kind == TINGE_PAGE_SMALL)
                        ? shape.prefix_bytes + body_bytes
                        : tinge_page_footprint(TINGE_PAGE_MEDIUM, shape, body_bytes);
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *tracer)
{
    tinge_trace_slot(tracer, slot);
}

static void scan_part(tinge_tracer *tracer, tinge_addr object, size_t part)
{
    tinge_scan_later_part(tinge_weak_worker_of(tracer),
                          &tracer->agent.feeds[tracer->generation->id], object, part, visit_slot);
}

static void scan_unusual(tinge_tracer *tracer, tinge_addr object, tinge_shape shape)
{
    tinge_scan_unusual(tinge_weak_worker_of(tracer), &tracer->agent.feeds[tracer->generation->id],
                       object, shape, visit_slot);
}

TINGE_ALWAYS_INLINE void prefetch_entry(void *tracer, tinge_mark_entry entry)
{
    tinge_addr object = tinge_entry_object(entry);
    const tinge_page *page = tinge_page_of(object);

    (void)tracer;
    __builtin_prefetch(tinge_header_of(object) - 1);
    __builtin_prefetch(tinge_header_of(object) + 3);
    __builtin_prefetch(&page->marks[tinge_map_bit(page, object) / 64], 1);
}

TINGE_ALWAYS_INLINE void scan_entry(void *argument, tinge_mark_entry entry)
{
    tinge_tracer *tracer = argument;
    tinge_addr object = tinge_entry_object(entry);

    if (TINGE_UNLIKELY(tinge_entry_part(entry))) {
        scan_part(tracer, object, tinge_entry_part(entry));
        return;
    }

    tinge_page *page = tinge_page_of(object);
    size_t bit = tinge_map_bit(page, object);
    if (tinge_page_is_new(page, tracer->generation) || tinge_map_test(page->marks, bit) ||
        !tinge_map_set(page->marks, bit))
        return;

    tinge_shape shape = tinge_shape_of(object);
    count_live(tracer, page, shape);
    if (TINGE_UNLIKELY(tinge_shape_is_unusual(shape)))
        scan_unusual(tracer, object, shape);
    else
        tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, visit_slot, tracer);
}

bool tinge_trace_some(tinge_tracer *tracer, size_t budget)
{
    return tinge_mark_drain(&tracer->agent.feeds[tracer->generation->id], prefetch_entry,
                            scan_entry, tracer, budget);
}
