#include "linked/moving/tracer.h"

#include "base/owner.h"
#include "linked/moving/weak.h"
#include "linked/references/object_entry.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

TINGE_OF_HEAP tinge_marker tinge_markers_[2];

TINGE_OF_HEAP static tinge_tracer *tracers_;
#define tracers TINGE_IN_HEAP(tracers_)

bool tinge_tracers_init(void)
{
    tinge_marker_init(&tinge_markers[TINGE_YOUNG], tinge_config.workers);
    tinge_marker_init(&tinge_markers[TINGE_OLD], tinge_config.workers);
    tracers = tinge_meta_map(tinge_config.workers * sizeof *tracers);
    for (unsigned worker = 0; tracers && worker < tinge_config.workers; worker++) {
        tinge_agent_init(&tracers[worker].agent, worker);
        tracers[worker].agent.cards = &tracers[worker].cards;
        tracers[worker].worker = worker;
        tinge_card_queue_flush(&tracers[worker].cards);
    }
    if (tracers) /* their card buffers are then freed with the tables' */
        tinge_at_heap_end(tinge_tracers_flush);
    return tracers != NULL;
}

tinge_tracer *tinge_tracer_for(unsigned context, tinge_generation *generation)
{
    tinge_tracer *tracer = &tracers[context];

    tracer->generation = generation;
    tracer->finalizable = 0;
    tracer->follow = generation->colors & ~generation->good;
    /* The young mark that begins with an old one supplies its young-to-old roots. Later ones meet
     * no bad old color, and the old mark leaves young colors to them. */
    if (tinge_old->phase == TINGE_PHASE_MARK)
        tracer->follow |= tinge_old->colors & ~tinge_old->good;
    return tracer;
}

tinge_agent *tinge_cycle_agent(void)
{
    return &tracers[0].agent;
}

/* Relaxed: the sums are read once the mark has ended. */
static void evict_count(struct tinge_live_count *count)
{
    if (count->page) {
        if (count->has_unmoving)
            atomic_store_explicit(&count->page->has_unmoving, true, memory_order_relaxed);
        atomic_fetch_add_explicit(&count->page->live_bytes, count->bytes, memory_order_relaxed);
        atomic_fetch_add_explicit(&count->page->live_objects, count->objects, memory_order_relaxed);
        tinge_count(
            &tinge_counts.generations[tinge_generation_at(count->page->start)->id].marked_objects,
            count->objects);
        *count = (struct tinge_live_count){ 0 };
    }
}

void tinge_tracers_flush(void)
{
    for (unsigned context = 0; context < tinge_config.workers; context++)
        tinge_agent_flush(&tracers[context].agent);
}

tinge_outcome tinge_tracers_tally(tinge_cycle *cycle, tinge_step *step)
{
    for (size_t context; (context = tinge_stage_claim(cycle)) < tinge_config.workers;) {
        tinge_tracer *tracer = &tracers[context];

        for (size_t i = 0; tracer->has_counts && i < TINGE_LIVE_CACHE_ENTRIES; i++)
            evict_count(&tracer->counts[i]);
        tracer->has_counts = false;
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

TINGE_ALWAYS_INLINE struct tinge_live_count *count_for(tinge_tracer *tracer, tinge_addr addr)
{
    return &tracer->counts[(addr.at >> TINGE_GRANULE_SHIFT) % TINGE_LIVE_CACHE_ENTRIES];
}

TINGE_ALWAYS_INLINE void count_live(tinge_tracer *tracer, tinge_page *page, tinge_shape shape)
{
    struct tinge_live_count *count = count_for(tracer, page->start);
    size_t body_bytes = tinge_shape_body_bytes(shape);

    if (TINGE_UNLIKELY(count->page != page)) {
        evict_count(count);
        count->page = page;
        tracer->has_counts = true;
    }

    size_t bytes = TINGE_LIKELY(page->kind == TINGE_PAGE_SMALL)
                       ? shape.prefix_bytes + body_bytes
                       : tinge_page_footprint(TINGE_PAGE_MEDIUM, shape, body_bytes);
    count->objects++;
    count->has_unmoving |= (shape.header & TINGE_HEADER_UNMOVING) != 0;
    count->bytes += bytes;
    tracer->step_bytes += bytes;
}

TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *tracer)
{
    tinge_mark_slot(tracer, slot);
}

static void scan_part(tinge_tracer *tracer, tinge_addr object, size_t part)
{
    if (part != TINGE_INTERIOR_PART)
        tinge_scan_later_part(tinge_weak_worker_of(tracer),
                              &tracer->agent.feeds[tracer->generation->id], object, part,
                              visit_slot);
    else if (tinge_page_find_object(tinge_page_of(object), object, &object))
        tinge_have_marked(&tracer->agent, tracer->generation, object);
}

static void scan_unusual(tinge_tracer *tracer, tinge_addr object, tinge_shape shape)
{
    tinge_scan_unusual(tinge_weak_worker_of(tracer), &tracer->agent.feeds[tracer->generation->id],
                       object, shape, visit_slot);
}

/* Any object that the caller has just marked. */
static __attribute__((noinline)) void scan_any(tinge_tracer *tracer, tinge_page *page,
                                               tinge_addr object)
{
    tinge_shape shape = tinge_shape_of(object);

    count_live(tracer, page, shape);
    if (TINGE_UNLIKELY(tinge_shape_is_unusual(shape)))
        scan_unusual(tracer, object, shape);
    else
        tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, visit_slot, tracer);
}

static __attribute__((noinline)) void trace_any(tinge_tracer *tracer, const tinge_ref *slot)
{
    tinge_mark_slot(tracer, slot);
}

/* The rest is the marking loop's short way with the commonest objects and slots. It leaves all
 * others to the two functions above. */

#define SIMPLE_BYTES 512

/* What one word of a small page's marks covers. Objects that were made or copied together tend to
 * point to each other. So a visit to a patch goes on to all there that it leads to, and marks them
 * with one atomic operation at its end. A step that has scanned one of them meanwhile has only
 * raced for its slots, and the later of the two does not count it. */
#define PATCH_BYTES (64 << TINGE_SMALL_SHIFT)

_Static_assert((PATCH_BYTES + SIMPLE_BYTES) / TINGE_WORD_BYTES + 64 <= TINGE_HAND_ENTRIES_PER_SCAN,
               "the hand has room for a patch's objects and their slots, each healed once");

/* Fetching whole patches pays if this many eighths of the objects have been found within one. */
#define CLOSE_EIGHTHS 5
#define LEAST_OBJECTS_JUDGED 64

/* Copies of what cannot change meanwhile (GEN-PAUSE), which the compiler would otherwise read again
 * after every atomic. */
typedef struct loop {
    tinge_tracer *tracer;
    tinge_generation_id id;
    tinge_mark_hand hand;
    uintptr_t base;
    uintptr_t offset_mask;
    uintptr_t follow;
    uintptr_t tags;
    size_t reserved_bytes;
    /* A reference's bits above the offset, less the spare ones, and what they are for each color.
     */
    uintptr_t head_mask;
    uintptr_t good, remapped, stale;
    uint32_t sequence;
    _Atomic(tinge_page *) *pages;
    tinge_forwarding **tables;

    bool is_sole;  /* MARK-SOLE */
    bool is_close; /* as the tracer's */
    size_t objects, neighbours;
} loop;

typedef struct patch {
    size_t start;     /* an offset */
    uint64_t met;     /* objects that were marked before the visit, or that it has come to */
    uint64_t waiting; /* those that it has yet to scan */
} patch;

/* As tinge_page_of(). */
TINGE_ALWAYS_INLINE tinge_page *page_at(const loop *self, size_t offset)
{
    return atomic_load_explicit(&self->pages[offset >> TINGE_GRANULE_SHIFT], memory_order_relaxed);
}

TINGE_ALWAYS_INLINE size_t small_page_bit(size_t offset)
{
    return offset % TINGE_GRANULE_BYTES >> TINGE_SMALL_SHIFT;
}

/* Whether a word that is to be followed has its object's address, in the generation marked. */
TINGE_ALWAYS_INLINE bool needs_only_color(const loop *self, uintptr_t head, size_t offset)
{
    if (offset >= self->reserved_bytes)
        return false;
    if (head != self->remapped &&
        (head != self->stale || self->tables[offset >> TINGE_GRANULE_SHIFT]))
        return false;
    return self->id == TINGE_OLD ||
           tinge_generation_at((tinge_addr){ self->base + offset }) == tinge_young;
}

TINGE_ALWAYS_INLINE void reach(loop *self, patch *here, size_t offset)
{
    bool is_neighbour = offset - here->start < PATCH_BYTES;

    self->neighbours += is_neighbour;
    if (self->is_close && is_neighbour) {
        uint64_t bit = (uint64_t)1 << small_page_bit(offset) % 64;

        here->waiting |= bit & ~here->met;
        here->met |= bit;
    } else {
        *self->hand.top++ = offset;
    }
}

TINGE_ALWAYS_INLINE void trace_simply(loop *self, patch *here, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };

    if (!(seen.bits & self->follow) || !(self->tags >> (seen.bits & TINGE_LOW_TAG_BITS) & 1))
        return;

    uintptr_t head = seen.bits & self->head_mask;
    size_t offset = seen.bits & self->offset_mask & ~TINGE_LOW_TAG_BITS;

    if (TINGE_LIKELY(needs_only_color(self, head, offset)) &&
        tinge_slot_replace(slot, &seen, (tinge_colored){ (seen.bits ^ head) | self->good }))
        reach(self, here, offset);
    else
        trace_any(self->tracer, slot);
}

/* A short object whose slots are all listed as fields, and whose header has nothing to add. */
TINGE_ALWAYS_INLINE bool is_simple(uintptr_t header, const tinge_type *type)
{
    return !((header & ~(TINGE_HEADER_TYPE_MASK_ | TINGE_HEADER_HASHED)) | (uintptr_t)type->trace |
             (uintptr_t)type->trace_range | type->element_field_count |
             (type->flags & TINGE_TYPE_REFERENCE_) | type->weak_fields |
             type->fixed_bytes / SIMPLE_BYTES);
}

/* Its prefix and payload, with no branch: types come in no order that could be predicted. */
TINGE_ALWAYS_INLINE size_t simple_bytes(tinge_addr object, const tinge_type *type)
{
    size_t variable = type->element_bytes != 0;
    /* Relaxed: if it is the header, its value is multiplied by 0. */
    size_t length = __atomic_load_n(tinge_header_of(object) - variable, __ATOMIC_RELAXED) >> 1;
    size_t bytes = type->fixed_bytes + length * type->element_bytes;

    return tinge_round_up(bytes + !bytes, TINGE_WORD_BYTES) + (1 + variable) * TINGE_WORD_BYTES;
}

/* Acquire as in tinge_shape_of(). */
TINGE_ALWAYS_INLINE uintptr_t header_of(tinge_addr object)
{
    return __atomic_load_n(tinge_header_of(object), __ATOMIC_ACQUIRE);
}

TINGE_ALWAYS_INLINE const tinge_type *type_in(uintptr_t header)
{
    return (const tinge_type *)(header & TINGE_HEADER_TYPE_MASK_);
}

TINGE_ALWAYS_INLINE void trace_fields(loop *self, patch *here, tinge_addr object,
                                      const tinge_type *type)
{
    for (const tinge_field *field = type->fields, *end = field + type->field_count; field < end;
         field++) {
        const tinge_ref *slot = (const tinge_ref *)(object.at + field->offset);
        const tinge_ref *after = slot + field->count;

        do {
            trace_simply(self, here, slot);
        } while (++slot < after);
    }
}

static __attribute__((noinline, cold)) size_t bytes_of_all(tinge_addr start, uint64_t objects)
{
    size_t bytes = 0;

    for (; objects; objects &= objects - 1) {
        tinge_addr object =
            tinge_bit_object(start, TINGE_SMALL_SHIFT, (size_t)__builtin_ctzll(objects));

        bytes += simple_bytes(object, type_in(header_of(object)));
    }
    return bytes;
}

/* These two add to a word of `marks`. This one says whether it was the first to. */
TINGE_ALWAYS_INLINE bool mark_one(const loop *self, uint64_t *word, uint64_t marks, size_t bit)
{
    if (!self->is_sole)
        return tinge_map_set(word, bit);
    __atomic_store_n(word, marks | (uint64_t)1 << bit, __ATOMIC_RELAXED);
    return true;
}

/* Returns those that another step has marked meanwhile. */
TINGE_ALWAYS_INLINE uint64_t mark_all(const loop *self, uint64_t *word, uint64_t marks,
                                      uint64_t bits)
{
    if (!self->is_sole)
        return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED) & bits;
    __atomic_store_n(word, marks | bits, __ATOMIC_RELAXED);
    return 0;
}

/* `offset` is that of a simple object, which is not among the patch's `marks`. */
TINGE_ALWAYS_INLINE void visit_patch(loop *self, struct tinge_live_count *count, uint64_t *word,
                                     uint64_t marks, size_t offset, uintptr_t header)
{
    uint64_t scanned = (uint64_t)1 << small_page_bit(offset) % 64;
    patch here = { .start = offset - offset % PATCH_BYTES, .met = marks | scanned };
    tinge_addr object = { self->base + offset };
    uint32_t objects = 0;
    size_t bytes = 0;

    if (!self->is_close && !mark_one(self, word, marks, small_page_bit(offset) % 64))
        return;
    size_t each_bytes = simple_bytes(object, type_in(header));
    while (object.at) {
        objects++;
        bytes += each_bytes;
        trace_fields(self, &here, object, type_in(header));
        for (object.at = 0; here.waiting && !object.at; here.waiting &= here.waiting - 1) {
            size_t next = here.start + ((size_t)__builtin_ctzll(here.waiting) << TINGE_SMALL_SHIFT);
            uintptr_t its_header = header_of((tinge_addr){ self->base + next });

            if (its_header != header || type_in(header)->element_bytes) {
                if (!is_simple(its_header, type_in(its_header))) {
                    *self->hand.top++ = next;
                    continue;
                }
                each_bytes = simple_bytes((tinge_addr){ self->base + next }, type_in(its_header));
            }
            header = its_header;
            object.at = self->base + next;
            scanned |= here.waiting & -here.waiting;
        }
    }

    uint64_t twice = self->is_close ? mark_all(self, word, marks, scanned) : 0;
    if (TINGE_UNLIKELY(twice)) {
        objects -= (uint32_t)__builtin_popcountll(twice);
        bytes -= bytes_of_all((tinge_addr){ self->base + here.start }, twice);
    }
    count->objects += objects;
    count->bytes += bytes;
    self->tracer->step_bytes += bytes;
    self->objects += objects;
    self->hand.untimed += objects / 2;
}

TINGE_ALWAYS_INLINE void scan_small(loop *self, tinge_page *page, size_t offset)
{
    size_t bit = small_page_bit(offset);
    uint64_t marks = tinge_map_word(page->marks, bit / 64);

    if (marks >> bit % 64 & 1)
        return;

    tinge_addr object = { self->base + offset };
    uintptr_t header = header_of(object);
    struct tinge_live_count *count = count_for(self->tracer, object);

    if (TINGE_LIKELY(is_simple(header, type_in(header))) && TINGE_LIKELY(count->page == page))
        visit_patch(self, count, &page->marks[bit / 64], marks, offset, header);
    else if (tinge_map_set(page->marks, bit))
        scan_any(self->tracer, page, object);
}

TINGE_ALWAYS_INLINE void prefetch_entry(void *argument, tinge_mark_entry entry)
{
    const loop *self = argument;
    size_t offset = entry & self->offset_mask;
    const uintptr_t *header = tinge_header_of((tinge_addr){ self->base + offset });

    if (self->is_close) {
        const char *start = (const char *)(self->base + offset - offset % PATCH_BYTES);

#pragma GCC unroll 8
        for (size_t at = 0; at < PATCH_BYTES; at += TINGE_CACHE_LINE_BYTES)
            tinge_prefetch_to_write(start + at);
    }
    __builtin_prefetch(header - 1);
    __builtin_prefetch(header + 3);
    __builtin_prefetch(&page_at(self, offset)->marks[small_page_bit(offset) / 64], 1);
}

TINGE_ALWAYS_INLINE void scan_entry(void *argument, tinge_mark_entry entry)
{
    loop *self = argument;
    size_t offset = entry & self->offset_mask;
    tinge_addr object = { self->base + offset };
    tinge_page *page = page_at(self, offset);

    if (TINGE_UNLIKELY(tinge_entry_part(entry)))
        scan_part(self->tracer, object, tinge_entry_part(entry));
    else if (page->born[self->id] == self->sequence) /* PAGE-NEW */
        return;
    else if (TINGE_LIKELY(page->kind == TINGE_PAGE_SMALL))
        scan_small(self, page, offset);
    else if (tinge_map_set(page->marks, tinge_map_bit(page, object)))
        scan_any(self->tracer, page, object);
}

TINGE_ALWAYS_INLINE void drain(tinge_tracer *tracer, tinge_generation_id id, bool is_close,
                               uint64_t until_ns)
{
    const tinge_generation *generation = &tinge_generations[id];
    uintptr_t head = tinge_layout.prefix | tinge_layout.base;
    loop self = {
        .tracer = tracer,
        .id = id,
        .hand = { .bottom = tracer->hand, .top = tracer->hand },
        .is_close = is_close,
        .is_sole = tracer->agent.feeds[id].is_sole,
        .base = tinge_layout.base,
        .offset_mask = tinge_layout.offset_mask,
        .follow = tracer->follow,
        .tags = tinge_layout.tags,
        .reserved_bytes = tinge_layout.reserved_bytes,
        .head_mask = ~(tinge_layout.offset_mask | tinge_config.encoding.spare),
        .good = head | generation->good | tracer->finalizable,
        .remapped = head | generation->remapped,
        .stale = head | (generation->colors & ~generation->good & ~generation->remapped),
        .sequence = generation->sequence,
        .pages = tinge_page_table.pages,
        .tables = tinge_forwardings[id],
    };

    tinge_mark_drain_by_hand(&tracer->agent.feeds[id], &self.hand, prefetch_entry, scan_entry,
                             &self, until_ns);
    if (self.objects >= LEAST_OBJECTS_JUDGED)
        tracer->is_close = self.neighbours > self.objects / 8 * CLOSE_EIGHTHS;
}

tinge_outcome tinge_tracer_drain(tinge_cycle *cycle, tinge_step *step)
{
    tinge_generation_id id = cycle->orders.generation;
    tinge_tracer *tracer = tinge_tracer_for(step->context, &tinge_generations[id]);

    tracer->finalizable = cycle->marks_for_finalizers ? tinge_layout.finalizable : 0;
    tracer->step_bytes = 0;
    /* A step that could lose its processor would keep the others out for long. */
    if (!tinge_mark_feed_open_sole(&tracer->agent.feeds[id],
                                   step->may_linger || tinge_config.workers == 1))
        return TINGE_STEP_DONE;
    if (tracer->is_close)
        drain(tracer, id, true, step->until_ns);
    else
        drain(tracer, id, false, step->until_ns);
    cycle->marked_bytes += tracer->step_bytes;
    return tinge_mark_feed_close(&tracer->agent.feeds[id]);
}
