#include "linked/fixed/tracer.h"

#include "base/owner.h"
#include "linked/fixed/objects.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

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

void tinge_fixed_tracers_tally(tinge_cycle *cycle)
{
    tinge_cycle_report *report = &cycle->report;

    for (unsigned worker = 0; worker < tinge_config.workers; worker++) {
        tinge_fixed_tracer *tracer = &tracers[worker];

        tinge_count(&tinge_counts.generations[cycle->orders.generation].marked_objects,
                    tracer->marked_objects);
        report->live_bytes += tracer->marked_bytes;
        report->padding_bytes += tracer->padding_bytes;
        tracer->marked_objects = tracer->marked_bytes = tracer->padding_bytes = 0;
    }
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *tracer)
{
    tinge_fixed_mark_slot(tracer, slot);
}

static __attribute__((noinline)) void scan_part(tinge_fixed_tracer *tracer, tinge_addr object,
                                                size_t part)
{
    tinge_scan_later_part(tinge_fixed_weak_worker(tracer), &tracer->feed, object, part, visit_slot);
}

/* Marks and scans any object that was doomed a moment ago. */
static __attribute__((noinline)) void scan_any(tinge_fixed_tracer *tracer, tinge_addr object)
{
    tinge_block_id block = tinge_block_of(object);
    tinge_shape shape = tinge_shape_of(object);

    if (!tinge_shape_is_unusual(shape)) {
        tinge_block_write(block, tinge_ages.old);
        tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, visit_slot, tracer);
    } else if (tinge_block_claim(block)) {
        tinge_scan_unusual(tinge_fixed_weak_worker(tracer), &tracer->feed, object, shape,
                           visit_slot);
    } else {
        return;
    }
    tracer->marked_objects++;
    tracer->padding_bytes += tinge_block_bytes(block) - shape.prefix_bytes - shape.payload_bytes;
    tracer->marked_bytes += tinge_block_bytes(block);
}

/* The rest is the marking loop's short way with the commonest objects. */

#define SIMPLE_BYTES 512

_Static_assert(SIMPLE_BYTES / TINGE_WORD_BYTES * TINGE_TYPE_MAX_FIELDS <=
                   TINGE_HAND_ENTRIES_PER_SCAN,
               "the hand has room for a simple object's slots, even if its fields overlap");

/* Copies of what cannot change meanwhile (GEN-PAUSE), and counts, which the compiler would
 * otherwise keep in memory around every store of a state. */
typedef struct loop {
    tinge_fixed_tracer *tracer;
    tinge_mark_hand hand;
    uintptr_t base;
    tinge_span **spans;
    uintptr_t tags, address_bits, origin;
    size_t reserved_bytes;
    uint8_t old, judged;
    size_t marked_objects, marked_bytes, object_bytes;
} loop;

/* A short object whose slots are all listed as fields, and whose header has nothing to add. */
TINGE_ALWAYS_INLINE bool is_simple(uintptr_t header, const tinge_type *type)
{
    return !((header & TINGE_HEADER_EPHEMERON_KEY) | (uintptr_t)type->trace |
             (uintptr_t)type->trace_range | type->element_field_count |
             (type->flags & TINGE_TYPE_REFERENCE_) | type->weak_fields |
             type->fixed_bytes / SIMPLE_BYTES);
}

/* Its prefix and payload, with no branch: types come in no order that could be predicted. */
TINGE_ALWAYS_INLINE size_t simple_bytes(const uintptr_t *header, const tinge_type *type)
{
    size_t variable = type->element_bytes != 0;
    /* Relaxed: if it is the header, its value is multiplied by 0. */
    size_t length = __atomic_load_n(header - variable, __ATOMIC_RELAXED) >> 1;
    size_t bytes = type->fixed_bytes + length * type->element_bytes;

    return tinge_round_up(bytes + !bytes, TINGE_WORD_BYTES) + (1 + variable) * TINGE_WORD_BYTES;
}

/* As tinge_fixed_mark_slot(). */
TINGE_ALWAYS_INLINE void trace_simply(loop *self, const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_read(slot);
    size_t offset = (bits & self->address_bits) - self->origin;

    if (offset < self->reserved_bytes && (self->tags >> (bits & TINGE_LOW_TAG_BITS) & 1))
        *self->hand.top++ = offset;
}

/* As tinge_block_of(). */
TINGE_ALWAYS_INLINE tinge_block_id block_at(const loop *self, size_t offset)
{
    return tinge_span_block_at(
        __atomic_load_n(&self->spans[offset >> TINGE_SLICE_SHIFT], __ATOMIC_ACQUIRE),
        self->base + offset);
}

TINGE_ALWAYS_INLINE void prefetch_entry(void *argument, tinge_mark_entry entry)
{
    const loop *self = argument;
    size_t offset = entry & (((size_t)1 << TINGE_ENTRY_PART_SHIFT) - 1);
    const uintptr_t *header = tinge_header_of((tinge_addr){ self->base + offset });
    tinge_block_id block = block_at(self, offset);

    __builtin_prefetch(header);
    __builtin_prefetch(header + 3);
    __builtin_prefetch(&block.span->states[block.index], 1);
}

TINGE_ALWAYS_INLINE void scan_entry(void *argument, tinge_mark_entry entry)
{
    loop *self = argument;

    if (TINGE_UNLIKELY(tinge_entry_part(entry))) {
        scan_part(self->tracer, tinge_entry_object(entry), tinge_entry_part(entry));
        return;
    }

    tinge_addr object = { self->base + entry };
    tinge_block_id block = block_at(self, entry);
    if (!((tinge_block_read(block).both ^ self->old) & self->judged))
        return;

    /* Relaxed: a doomed object was made before the pause that began the mark. */
    uintptr_t header = __atomic_load_n(tinge_header_of(object), __ATOMIC_RELAXED);
    const tinge_type *type = (const tinge_type *)(header & TINGE_HEADER_TYPE_MASK_);
    if (TINGE_UNLIKELY(!is_simple(header, type))) {
        scan_any(self->tracer, object);
        return;
    }

    self->marked_objects++;
    self->marked_bytes += tinge_block_bytes(block);
    self->object_bytes += simple_bytes(tinge_header_of(object), type);
    tinge_block_write(block, self->old);
    for (const tinge_field *field = type->fields, *end = field + type->field_count; field < end;
         field++) {
        const tinge_ref *slot = (const tinge_ref *)(object.at + field->offset);
        const tinge_ref *after = slot + field->count;

        do {
            trace_simply(self, slot);
        } while (++slot < after);
    }
}

size_t tinge_fixed_mark_some(tinge_fixed_tracer *tracer, const tinge_step *step)
{
    size_t before_bytes = tracer->marked_bytes - tracer->padding_bytes;
    loop self = {
        .tracer = tracer,
        .hand = { .bottom = tracer->hand, .top = tracer->hand },
        .base = tinge_blocks.base,
        .spans = tinge_blocks.spans,
        .tags = tracer->tags,
        .address_bits = ~tracer->free_bits,
        .origin = tracer->origin,
        .reserved_bytes = tracer->reserved_bytes,
        .old = tinge_ages.old,
        .judged = tinge_ages.judged,
    };

    tinge_mark_drain_by_hand(&tracer->feed, &self.hand, prefetch_entry, scan_entry, &self,
                             step->until_ns);
    tracer->marked_objects += self.marked_objects;
    tracer->marked_bytes += self.marked_bytes;
    tracer->padding_bytes += self.marked_bytes - self.object_bytes;
    return tracer->marked_bytes - tracer->padding_bytes - before_bytes;
}
