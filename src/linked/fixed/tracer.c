#include "linked/fixed/tracer.h"

#include "base/owner.h"
#include "linked/fixed/objects.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

#include <string.h>

TINGE_OF_HEAP tinge_marker tinge_fixed_marker_;

TINGE_OF_HEAP static tinge_fixed_tracer *tracers_;
#define tracers TINGE_IN_HEAP(tracers_)

bool tinge_fixed_tracers_init(void)
{
    tinge_marker_init(&tinge_fixed_marker, tinge_config.workers);
    tracers = tinge_meta_map(tinge_config.workers * sizeof *tracers);
    for (unsigned worker = 0; tracers && worker < tinge_config.workers; worker++) {
        tinge_mark_feed_init(&tracers[worker].feed, &tinge_fixed_marker, worker);
        tracers[worker].worker = worker;
        tracers[worker].tags = tinge_layout.tags;
        tracers[worker].free_bits = tinge_layout.free_bits;
        tracers[worker].origin = tinge_layout.prefix | tinge_layout.base;
        tracers[worker].reserved_bytes = tinge_layout.reserved_bytes;
    }
    return tracers != NULL;
}

tinge_fixed_tracer *tinge_fixed_tracer_for(unsigned worker)
{
    return &tracers[worker];
}

void tinge_fixed_tracers_flush(void)
{
    for (unsigned worker = 0; worker < tinge_config.workers; worker++)
        tinge_mark_feed_flush(&tracers[worker].feed);
}

void tinge_fixed_tracers_tally(tinge_cycle_report *report)
{
    for (unsigned worker = 0; worker < tinge_config.workers; worker++) {
        tinge_fixed_tracer *tracer = &tracers[worker];

        tinge_count(&tinge_counts.generations[TINGE_OLD].marked_objects, tracer->marked_objects);
        report->live_bytes += tracer->marked_bytes;
        report->padding_bytes += tracer->padding_bytes;
        tracer->marked_objects = tracer->marked_bytes = tracer->padding_bytes = 0;
    }
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *tracer)
{
    tinge_fixed_mark_slot(tracer, slot);
}

TINGE_ALWAYS_INLINE void count_marked(tinge_fixed_tracer *tracer, tinge_block_id block,
                                      tinge_shape shape)
{
    tracer->marked_objects++;
    tracer->padding_bytes += tinge_block_bytes(block) - shape.prefix_bytes - shape.payload_bytes;
    tracer->marked_bytes += tinge_block_bytes(block);
}

static void scan_part(tinge_fixed_tracer *tracer, tinge_addr object, size_t part)
{
    tinge_scan_later_part(tinge_fixed_weak_worker(tracer), &tracer->feed, object, part, visit_slot);
}

static void scan_unusual(tinge_fixed_tracer *tracer, tinge_addr object, tinge_block_id block)
{
    if (!tinge_block_mark(block))
        return;

    tinge_shape shape = tinge_shape_of(object);
    count_marked(tracer, block, shape);
    tinge_scan_unusual(tinge_fixed_weak_worker(tracer), &tracer->feed, object, shape, visit_slot);
}

/* A state's address comes from its span's descriptor, which is a miss of its own. So that is
 * fetched as an entry joins the queue, and the state once the entry is halfway through. */
TINGE_ALWAYS_INLINE void prefetch_entry(void *argument, tinge_mark_entry entry)
{
    tinge_fixed_tracer *tracer = argument;
    tinge_addr object = tinge_entry_object(entry);
    tinge_addr *recent = &tracer->recent[tracer->prefetches++ % TINGE_STATE_PREFETCH_LAG];

    __builtin_prefetch(tinge_header_of(object) - 1);
    __builtin_prefetch(tinge_header_of(object) + 3);
    __builtin_prefetch(tinge_span_at(object.at));
    if (TINGE_LIKELY(recent->at)) {
        tinge_block_id block = tinge_block_of(*recent);
        __builtin_prefetch(&block.span->states[block.index], 1);
    }
    *recent = object;
}

TINGE_ALWAYS_INLINE void scan_entry(void *argument, tinge_mark_entry entry)
{
    tinge_fixed_tracer *tracer = argument;
    tinge_addr object = tinge_entry_object(entry);

    if (TINGE_UNLIKELY(tinge_entry_part(entry))) {
        scan_part(tracer, object, tinge_entry_part(entry));
        return;
    }

    tinge_block_id block = tinge_block_of(object);
    if (tinge_block_is_marked(block))
        return;

    tinge_shape shape = tinge_shape_of(object);
    if (TINGE_UNLIKELY(tinge_shape_is_unusual(shape))) {
        scan_unusual(tracer, object, block);
        return;
    }
    tinge_block_mark_kept(block);
    count_marked(tracer, block, shape);
    tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, visit_slot, tracer);
}

size_t tinge_fixed_mark_some(tinge_fixed_tracer *tracer, const tinge_step *step)
{
    /* What an earlier cycle left there may have been swept. */
    memset(tracer->recent, 0, sizeof tracer->recent);

    size_t before_bytes = tracer->marked_bytes - tracer->padding_bytes;
    tinge_mark_drain(&tracer->feed, prefetch_entry, scan_entry, tracer, step->until_ns);
    return tracer->marked_bytes - tracer->padding_bytes - before_bytes;
}
