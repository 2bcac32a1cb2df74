/* conservative.c: the tracer, and the steps that run it on the workers.
 *
 * SCAN-GUARD  A worker reads the heap directly only while its `visits` count is odd, and checks the
 *             guards after making it so. Whoever sets a guard then waits out each odd count. Both
 *             sides are sequentially consistent, so one of them sees the other.
 * SCAN-DEFER  A thread of the program's has neither the collector's descriptors nor much stack, and
 *             must call none of the program's code. It leaves such entries to the workers. */
#include "unaided/conservative.h"

#include "base/clock.h"
#include "memory/tables.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "unaided/jobs.h"
#include "work/marker.h"

/* An entry is an address below a count of words. With no count, it is a whole block that the kind
 * scans itself, or a large one. */
#define COUNT_SHIFT 48
#define WARILY ((uintptr_t)1) /* in an address that has a count: read it as foreign memory */
#define ADDRESS_MASK (((uintptr_t)1 << COUNT_SHIFT) - 1)
#define WORD_BYTES sizeof(uintptr_t)

#define HEAP_PART_BYTES (4 * TINGE_GRANULE_BYTES)
#define LONGEST_VISIT_NS (200 * TINGE_US)
#define COPY_BYTES (32 * TINGE_KIB)
#define WARY_PART_BYTES (16 * TINGE_KIB)

/* For telling a tagged pointer from a random word. */
#define SHALLOW_BYTES (4 * TINGE_KIB)
#define NAN_SHIFT 52
#define NAN_BITS 0x7ffU
#define NOISE_REACH 16
#define NOISY_FROM 8

struct tinge_scanner {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_mark_feed feed;
    tinge_mark_feed deferring;
    tinge_mark_totals totals;
    bool takes_any_offset;
    bool is_programs; /* the step is taken by a thread of the program: see SCAN-DEFER */
    _Atomic unsigned visits;
    uintptr_t copy[COPY_BYTES / WORD_BYTES];
};

/* The bits of a guard: workers are to heed it, and all are known to. */
enum { GUARD_SET = 1, GUARD_HEEDED = 2 };

tinge_kind_rule tinge_kind_rules[TINGE_BLOCK_KINDS];
bool tinge_conservative_sees_packed;
size_t tinge_conservative_wary_from_bytes = SIZE_MAX;
const uint8_t *tinge_conservative_offsets;

static tinge_marker marker, deferred;
static tinge_scanner *scanners; /* one for each worker */
static unsigned scanner_count;
/* Sequentially consistent, both, with the counts of visits (SCAN-GUARD). */
static _Atomic uint8_t *guards; /* by slice; never cleared */
static _Atomic bool any_guard;

bool tinge_conservative_init(void)
{
    scanner_count = tinge_config.workers;
    scanners = tinge_meta_map(scanner_count * sizeof(tinge_scanner));
    guards = tinge_heap_table(TINGE_GRANULE_SLICES, false);
    tinge_jobs_init(scanner_count);
    return scanners && guards;
}

static size_t slice_of(uintptr_t address)
{
    return (address - tinge_blocks.base) >> TINGE_SLICE_SHIFT;
}

/* Returns the bits that every guard had before. */
static unsigned add_to_guards(tinge_address_range pages, uint8_t bits)
{
    unsigned common = GUARD_SET | GUARD_HEEDED;

    for (size_t slice = slice_of(pages.start); slice <= slice_of(pages.end - 1); slice++)
        common &= atomic_fetch_or(&guards[slice], bits);
    return common;
}

void tinge_conservative_guard(tinge_address_range pages)
{
    pages = tinge_blocks_clip(pages);
    if (pages.start >= pages.end)
        return;
    atomic_store(&any_guard, true);
    if (add_to_guards(pages, GUARD_SET) & GUARD_HEEDED)
        return;

    for (unsigned worker = 0; worker < scanner_count; worker++) {
        unsigned seen = atomic_load(&scanners[worker].visits);
        while (seen % 2 && atomic_load(&scanners[worker].visits) == seen)
            tinge_sleep_ns(20 * TINGE_US);
    }
    add_to_guards(pages, GUARD_HEEDED);
}

static bool is_guarded(tinge_address_range range)
{
    for (size_t slice = slice_of(range.start); slice <= slice_of(range.end - 1); slice++)
        if (atomic_load(&guards[slice]))
            return true;
    return false;
}

static void count_visit(tinge_scanner *scanner)
{
    atomic_fetch_add(&scanner->visits, 1);
}

/* A packed pointer may lie across the edge of a part of its block. */
static size_t packed_overlap_bytes(void)
{
    return tinge_conservative_sees_packed ? WORD_BYTES : 0;
}

static bool is_wary_of(size_t block_bytes)
{
    return block_bytes >= tinge_conservative_wary_from_bytes;
}

static void push_parts(tinge_address_range range, void *context)
{
    tinge_scanner *scanner = context;
    tinge_block_id block = { tinge_span_at(range.start), 0 };
    uintptr_t block_end = block.span ? block.span->start + tinge_block_bytes(block) : 0;
    bool is_wary = block.span && is_wary_of(tinge_block_bytes(block));

    /* From the top, so that they are popped in address order. */
    while (range.start < range.end) {
        size_t bytes =
            tinge_min(range.end - range.start, is_wary ? WARY_PART_BYTES : TINGE_MARK_PART_BYTES);
        size_t overlap = range.end < block_end ? packed_overlap_bytes() : 0;

        range.end -= bytes;
        bytes += overlap;
        tinge_mark_push(&scanner->feed,
                        range.end | is_wary * WARILY | bytes / WORD_BYTES << COUNT_SHIFT);
    }
}

/* A large block may be mostly untouched, and reading it would have the kernel map every page. */
static void push_large(tinge_scanner *scanner, tinge_block_id block)
{
    uintptr_t start = block.span->start;

    TINGE_ASSERT(!scanner->is_programs, "SCAN-DEFER: only a worker asks the kernel");
    tinge_pagemap_each_populated((tinge_address_range){ start, start + tinge_block_bytes(block) },
                                 TINGE_PAGES_ANONYMOUS, push_parts, scanner);
}

TINGE_ALWAYS_INLINE void push_block(tinge_scanner *scanner, tinge_block_id block)
{
    const tinge_kind_rule *rule = &tinge_kind_rules[block.span->kind];
    uintptr_t start = tinge_block_start(block);

    if (!(tinge_block_use_of(block) & rule->scanned))
        return;
    if (TINGE_UNLIKELY(rule->scan || block.span->size_class == TINGE_LARGE_CLASS))
        tinge_mark_push(&scanner->feed, start);
    else
        tinge_mark_push(&scanner->feed, start | is_wary_of(tinge_block_bytes(block)) * WARILY |
                                            tinge_block_bytes(block) / WORD_BYTES << COUNT_SHIFT);
}

TINGE_ALWAYS_INLINE void mark_address(tinge_scanner *scanner, uintptr_t address)
{
    tinge_span *span = tinge_span_at(address);
    if (!span)
        return;

    tinge_block_id block = tinge_span_block_at(span, address);
    if (tinge_block_is_marked(block))
        return;

    uintptr_t start = tinge_block_start(block);
    if ((tinge_conservative_takes_offset(address - start) || scanner->takes_any_offset) &&
        tinge_block_mark(block)) {
        scanner->totals.blocks++;
        scanner->totals.last_block = start;
        push_block(scanner, block);
    }
}

void tinge_scan_any_offset(tinge_scanner *scanner, bool any)
{
    scanner->takes_any_offset = any;
}

void tinge_scan_word(tinge_scanner *scanner, uintptr_t word)
{
    mark_address(scanner, word & ADDRESS_MASK);
}

typedef struct word_run {
    const uintptr_t *first, *end;
} word_run;

/* The loads race with the program by design, and are relaxed: any value seen is a fair guess. */
TINGE_ALWAYS_INLINE uintptr_t read_word(const uintptr_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

static bool is_nan(uintptr_t value)
{
    return (value >> NAN_SHIFT & NAN_BITS) == NAN_BITS;
}

/* Whether a word lies among random ones: many of its neighbours have high bits, no two alike, and
 * none of them is another tagged pointer. */
static bool is_amid_noise(const uintptr_t *word, word_run run)
{
    const uintptr_t *first = word - tinge_min((size_t)(word - run.first), NOISE_REACH);
    const uintptr_t *end = word + tinge_min((size_t)(run.end - word), NOISE_REACH + 1);
    uint64_t high_bytes_seen = 0;

    for (const uintptr_t *other = first; other < end; other++) {
        uintptr_t value = read_word(other);

        if (other == word || value <= ADDRESS_MASK)
            continue;
        if (tinge_span_at(value & ADDRESS_MASK))
            return false;
        high_bytes_seen |= UINT64_C(1) << (value >> COUNT_SHIFT ^ value >> 56) % 64;
    }
    return __builtin_popcountll(high_bytes_seen) >= NOISY_FROM;
}

/* With its high bits ignored, one random word in a million points into a block of 256 MiB. So a
 * tagged word that points deep into a large block is weighed first. */
static __attribute__((noinline)) void mark_tagged(tinge_scanner *scanner, uintptr_t value,
                                                  const uintptr_t *word, word_run run)
{
    uintptr_t address = value & ADDRESS_MASK;
    const tinge_span *span = tinge_span_at(address);

    if (span && (span->size_class != TINGE_LARGE_CLASS || address - span->start < SHALLOW_BYTES ||
                 is_nan(value) || !is_amid_noise(word, run)))
        mark_address(scanner, address);
}

/* With `packed`, also each word's upper half joined to the next one's lower half. */
TINGE_ALWAYS_INLINE void scan_run(tinge_scanner *scanner, word_run run, bool packed)
{
    uintptr_t base = tinge_blocks.base;
    size_t bytes = tinge_blocks.bytes;
    uintptr_t last = 0;

    for (const uintptr_t *word = run.first; word < run.end; word++) {
        uintptr_t value = read_word(word);
        uintptr_t joined = last >> 32 | value << 32;

        if ((value & ADDRESS_MASK) - base < bytes) {
            if (TINGE_LIKELY(value <= ADDRESS_MASK))
                mark_address(scanner, value);
            else
                mark_tagged(scanner, value, word, run);
        }
        if (packed && TINGE_UNLIKELY(joined - base < bytes) && word > run.first)
            tinge_scan_word(scanner, joined);
        last = value;
    }
}

TINGE_ALWAYS_INLINE word_run words_in(uintptr_t start, uintptr_t end)
{
    return (word_run){ (const uintptr_t *)start, (const uintptr_t *)(end & ~(WORD_BYTES - 1)) };
}

void tinge_scan_words(tinge_scanner *scanner, const void *start, size_t bytes)
{
    uintptr_t first = tinge_round_up((uintptr_t)start, WORD_BYTES);

    scan_run(scanner, words_in(first, (uintptr_t)start + bytes), false);
}

bool tinge_scan_foreign(tinge_scanner *scanner, tinge_address_range range)
{
    bool read_all = true;

    for (uintptr_t at = tinge_round_up(range.start, WORD_BYTES); at < range.end;) {
        size_t wanted = tinge_min(range.end - at, COPY_BYTES);
        size_t got = tinge_peek(scanner->copy, at, wanted);

        tinge_scan_words(scanner, scanner->copy, got);
        at += got;
        if (got < wanted) {
            read_all &= tinge_pagemap_is_hole(at);
            at = tinge_round_up(at + 1, tinge_kernel_page_bytes());
        }
    }
    return read_all;
}

void tinge_scan_code(tinge_scanner *scanner, tinge_address_range range)
{
    const char *copy = (const char *)scanner->copy;

    for (uintptr_t at = range.start; at + WORD_BYTES <= range.end;) {
        size_t got = tinge_peek(scanner->copy, at, tinge_min(range.end - at, COPY_BYTES));

        for (size_t i = 0; i + WORD_BYTES <= got; i++) {
            uintptr_t address;

            __builtin_memcpy(&address, copy + i, sizeof address);
            mark_address(scanner, address);
        }
        at = got >= WORD_BYTES ? at + got - (WORD_BYTES - 1)
                               : tinge_round_up(at + got + 1, tinge_kernel_page_bytes());
    }
}

static void scan_guarded(tinge_address_range range, void *context)
{
    tinge_scanner *scanner = context;

    if (!tinge_scan_foreign(scanner, range))
        scanner->totals.missed_pages = true;
}

static void scan_or_defer_guarded(tinge_scanner *scanner, tinge_address_range range)
{
    if (scanner->is_programs)
        tinge_mark_push(&scanner->deferring,
                        range.start | (range.end - range.start) / WORD_BYTES << COUNT_SHIFT);
    else
        tinge_pagemap_each_populated(range, TINGE_PAGES_ANONYMOUS, scan_guarded, scanner);
}

TINGE_ALWAYS_INLINE void scan_heap_range(tinge_scanner *scanner, tinge_address_range range)
{
    TINGE_ASSERT(atomic_load_explicit(&scanner->visits, memory_order_relaxed) % 2,
                 "SCAN-GUARD: the heap is read only during a visit");
    if (TINGE_UNLIKELY(atomic_load(&any_guard)) && is_guarded(range))
        scan_or_defer_guarded(scanner, range);
    else if (tinge_conservative_sees_packed)
        scan_run(scanner, words_in(range.start, range.end), true);
    else
        scan_run(scanner, words_in(range.start, range.end), false);
}

static void scan_clipped(tinge_scanner *scanner, tinge_address_range range,
                         tinge_address_range clip, size_t block_bytes)
{
    range.start = tinge_max(range.start, clip.start - packed_overlap_bytes());
    range.end = tinge_min(range.end, clip.end + packed_overlap_bytes());
    if (range.start >= range.end)
        return;
    if (is_wary_of(block_bytes))
        scan_guarded(range, scanner);
    else
        scan_heap_range(scanner, range);
}

/* Neighbouring marked blocks are scanned as one run, unless that would join their halves. */
static void scan_marked_in_span(tinge_scanner *scanner, tinge_span *span, tinge_address_range clip)
{
    const tinge_kind_rule *rule = &tinge_kind_rules[span->kind];
    tinge_block_id block = tinge_span_block_at(span, clip.start);
    size_t last = tinge_span_block_at(span, clip.end - 1).index;
    size_t block_bytes = tinge_block_bytes(block);
    uintptr_t at = span->start + block.index * block_bytes;
    uintptr_t run_start = at;

    for (; block.index <= last; block.index++, at += block_bytes) {
        tinge_block_state state = tinge_block_read(block);
        bool wanted = (state.use & rule->scanned) && state.mark == tinge_blocks.fresh.mark;

        if (wanted && !rule->scan && !tinge_conservative_sees_packed)
            continue;
        if (wanted && !rule->scan)
            scan_clipped(scanner, (tinge_address_range){ at, at + block_bytes }, clip, block_bytes);
        else if (wanted)
            rule->scan(scanner, block, clip);
        if (run_start < at)
            scan_clipped(scanner, (tinge_address_range){ run_start, at }, clip, block_bytes);
        run_start = at + block_bytes;
    }
    scan_clipped(scanner, (tinge_address_range){ run_start, at }, clip, block_bytes);
}

/* The part of `range` that begins at `at` and lies in one span, or in one slice if none is there.
 */
static tinge_address_range next_piece(const tinge_span *span, uintptr_t at, uintptr_t end)
{
    uintptr_t piece_end = tinge_round_up(at + 1, TINGE_SLICE_BYTES);

    /* Relaxed: a large span that is seen too short is met again at its next slice. */
    if (span)
        piece_end =
            tinge_max(piece_end, span->start + __atomic_load_n(&span->bytes, __ATOMIC_RELAXED));
    return (tinge_address_range){ at, tinge_min(piece_end, end) };
}

void tinge_scan_marked(tinge_scanner *scanner, tinge_address_range range)
{
    while (range.start < range.end) {
        tinge_span *span = tinge_span_at(range.start);
        tinge_address_range piece = next_piece(span, range.start, range.end);

        if (span && tinge_kind_rules[span->kind].scanned)
            scan_marked_in_span(scanner, span, piece);
        range.start = piece.end;
    }
}

void tinge_scan_pin(tinge_scanner *scanner, tinge_address_range range)
{
    while (range.start < range.end) {
        tinge_span *span = tinge_span_at(range.start);
        uintptr_t next = next_piece(span, range.start, range.end).end;

        mark_address(scanner, range.start);
        if (span && span->size_class != TINGE_LARGE_CLASS)
            next = tinge_min(next, tinge_block_start(tinge_span_block_at(span, range.start)) +
                                       span->block_bytes);
        range.start = next;
    }
}

void tinge_conservative_begin(void)
{
    tinge_marker_init(&marker, tinge_config.workers);
    tinge_marker_init(&deferred, 1);
    for (unsigned worker = 0; worker < scanner_count; worker++) {
        tinge_mark_feed_init(&scanners[worker].feed, &marker, worker);
        scanners[worker].totals = (tinge_mark_totals){ 0 };
        tinge_mark_feed_init(&scanners[worker].deferring, &deferred, worker);
        scanners[worker].takes_any_offset = scanners[worker].is_programs = false;
    }
}

tinge_mark_totals tinge_conservative_take_totals(void)
{
    tinge_mark_totals sum = { 0 };

    for (unsigned worker = 0; worker < scanner_count; worker++) {
        tinge_mark_totals *part = &scanners[worker].totals;

        sum.blocks += part->blocks;
        sum.last_block = tinge_max(sum.last_block, part->last_block);
        sum.missed_pages |= part->missed_pages;
        *part = (tinge_mark_totals){ 0 };
    }
    return sum;
}

static void discard_entries(tinge_mark_feed *feed)
{
    while (tinge_mark_pop(feed) || tinge_mark_feed_underflow(feed))
        continue;
    tinge_mark_feed_flush(feed);
}

void tinge_conservative_end(void)
{
    discard_entries(&scanners[0].feed);
    discard_entries(&scanners[0].deferring);
}

void tinge_conservative_scan(tinge_scan_fn *scan, void *context)
{
    TINGE_ASSERT(!tinge_jobs_are_running(), "JOB-QUIET: the poster has context 0");
    count_visit(&scanners[0]);
    scan(&scanners[0], context);
    count_visit(&scanners[0]);
    tinge_mark_feed_flush(&scanners[0].feed);
}

typedef struct heap_job {
    tinge_job job;
    tinge_scan_part_fn *scan;
    void *context;
    _Atomic size_t next_offset; /* relaxed: it only deals out the parts */
    size_t bytes;
} heap_job;

static tinge_outcome scan_heap_part(tinge_job *job, tinge_step *step)
{
    heap_job *self = (heap_job *)job;
    tinge_scanner *scanner = &scanners[step->context];
    size_t offset =
        atomic_fetch_add_explicit(&self->next_offset, HEAP_PART_BYTES, memory_order_relaxed);
    size_t end = tinge_min(offset + HEAP_PART_BYTES, self->bytes);

    if (offset >= end)
        return TINGE_STEP_DONE;
    count_visit(scanner);
    self->scan(scanner,
               (tinge_address_range){ tinge_blocks.base + offset, tinge_blocks.base + end },
               self->context);
    count_visit(scanner);
    tinge_mark_feed_flush(&scanner->feed);
    return end < self->bytes ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static bool has_heap_parts(tinge_job *job)
{
    const heap_job *self = (heap_job *)job;

    return atomic_load_explicit(&self->next_offset, memory_order_relaxed) < self->bytes;
}

void tinge_conservative_scan_heap(tinge_scan_part_fn *scan, void *context)
{
    heap_job self = { .job = { scan_heap_part, has_heap_parts, TINGE_NO_DEADLINE, false },
                      .scan = scan,
                      .context = context,
                      .bytes = tinge_blocks_end() - tinge_blocks.base };

    tinge_job_run(&self.job);
}

void tinge_scan_span(tinge_scanner *scanner, tinge_span *span)
{
    tinge_block_id first = { span, 0 };

    if (span->size_class != TINGE_LARGE_CLASS)
        scan_marked_in_span(scanner, span,
                            (tinge_address_range){ span->start, span->start + span->bytes });
    else if (tinge_block_is_marked(first))
        push_block(scanner, first);
}

TINGE_ALWAYS_INLINE void prefetch_entry(void *scanner, tinge_mark_entry entry)
{
    const char *start = (const char *)(entry & ADDRESS_MASK);

    (void)scanner;
    __builtin_prefetch(start);
    __builtin_prefetch(start + tinge_min((entry >> COUNT_SHIFT) * WORD_BYTES - 1, 64));
}

static __attribute__((noinline)) void scan_unusual(tinge_scanner *scanner, tinge_mark_entry entry)
{
    uintptr_t start = entry & ADDRESS_MASK & ~WARILY;
    tinge_block_id block;

    if (scanner->is_programs)
        tinge_mark_push(&scanner->deferring, entry);
    else if (entry & WARILY)
        scan_guarded((tinge_address_range){ start, start + (entry >> COUNT_SHIFT) * WORD_BYTES },
                     scanner);
    else if (!tinge_block_find(start, &block))
        return;
    else if (tinge_kind_rules[block.span->kind].scan)
        tinge_kind_rules[block.span->kind].scan(scanner, block,
                                                (tinge_address_range){ 0, UINTPTR_MAX });
    else if (block.span->size_class == TINGE_LARGE_CLASS)
        push_large(scanner, block);
}

TINGE_ALWAYS_INLINE void scan_entry(void *scanner, tinge_mark_entry entry)
{
    uintptr_t start = entry & ADDRESS_MASK;
    size_t bytes = (entry >> COUNT_SHIFT) * WORD_BYTES;

    if (TINGE_LIKELY(bytes && !(entry & WARILY)))
        scan_heap_range(scanner, (tinge_address_range){ start, start + bytes });
    else
        scan_unusual(scanner, entry);
}

/* One stack of them. */
static void take_deferred(tinge_scanner *scanner)
{
    for (tinge_mark_entry entry = tinge_mark_feed_underflow(&scanner->deferring); entry;
         entry = tinge_mark_pop(&scanner->deferring))
        tinge_mark_push(&scanner->feed, entry);
}

static tinge_outcome drain_some(tinge_job *job, tinge_step *step)
{
    tinge_scanner *scanner = &scanners[step->context];

    (void)job;
    scanner->is_programs = step->taker != TINGE_BY_WORKER;
    if (!scanner->is_programs)
        take_deferred(scanner);
    tinge_mark_feed_open(&scanner->feed);
    count_visit(scanner);
    tinge_mark_drain(&scanner->feed, prefetch_entry, scan_entry, scanner,
                     tinge_min(step->until_ns, tinge_now_ns() + LONGEST_VISIT_NS));
    count_visit(scanner);
    scanner->is_programs = false;
    tinge_mark_feed_flush(&scanner->deferring);
    return tinge_mark_feed_close(&scanner->feed);
}

bool tinge_conservative_has_entries(void)
{
    return tinge_marker_has_work(&marker) || tinge_marker_has_work(&deferred);
}

static bool has_entries(tinge_job *job)
{
    (void)job;
    return tinge_conservative_has_entries();
}

bool tinge_conservative_drain(uint64_t deadline_ns)
{
    return tinge_job_run(&(tinge_job){ drain_some, has_entries, deadline_ns, true });
}

void tinge_conservative_after_fork(void)
{
    for (unsigned worker = 0; worker < scanner_count; worker++)
        if (atomic_load(&scanners[worker].visits) % 2)
            count_visit(&scanners[worker]);
    tinge_mark_space_after_fork();
}
