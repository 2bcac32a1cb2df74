/* conservative.c: the ways of scanning memory. tracer.h has the inner loop. */
#include "unaided/conservative.h"

#include "os/memory.h"
#include "unaided/tracer.h"

#define WARY_PART_BYTES (16 * TINGE_KIB)

/* For telling a tagged pointer from a random word. */
#define SHALLOW_BYTES (4 * TINGE_KIB)
#define NAN_SHIFT 52
#define NAN_BITS 0x7ffU
#define NOISE_REACH 16
#define NOISY_FROM 8

tinge_kind_rule tinge_kind_rules[TINGE_BLOCK_KINDS];
bool tinge_conservative_sees_packed;
size_t tinge_conservative_wary_from_bytes = SIZE_MAX;
const uint8_t *tinge_conservative_offsets;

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
        tinge_mark_push(&scanner->feed, entry_for(range.end, bytes) | is_wary * WARILY);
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

static void push_block(tinge_scanner *scanner, tinge_block_id block)
{
    const tinge_kind_rule *rule = &tinge_kind_rules[block.span->kind];
    size_t bytes = tinge_block_bytes(block);

    if (!(tinge_block_use_of(block) & rule->scanned))
        return;
    if (rule->scan || block.span->size_class == TINGE_LARGE_CLASS)
        tinge_mark_push(&scanner->feed, tinge_block_start(block));
    else
        tinge_mark_push(&scanner->feed,
                        entry_for(tinge_block_start(block), bytes) | is_wary_of(bytes) * WARILY);
}

void tinge_scanner_mark_block(tinge_scanner *scanner, tinge_block_id block)
{
    if (!tinge_block_mark(block))
        return;
    scanner->totals.blocks++;
    scanner->totals.last_block = tinge_block_start(block);
    push_block(scanner, block);
}

static void mark_address(tinge_scanner *scanner, uintptr_t address)
{
    tracer alone = tracer_for(scanner);

    if (turn_to_span_at(&alone, address))
        trace_in_span(&alone, address, 0);
}

TINGE_ALWAYS_INLINE void scan_run(tinge_scanner *scanner, word_run run, unsigned manner)
{
    tracer alone = tracer_for(scanner);

    trace_run(&alone, run, manner);
}

void tinge_scan_any_offset(tinge_scanner *scanner, bool any)
{
    scanner->takes_any_offset = any;
}

void tinge_scan_word(tinge_scanner *scanner, uintptr_t word)
{
    mark_address(scanner, word & ADDRESS_MASK);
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
void tinge_scanner_mark_tagged(tinge_scanner *scanner, uintptr_t value, const uintptr_t *word,
                               word_run run)
{
    uintptr_t address = value & ADDRESS_MASK;
    const tinge_span *span = tinge_span_at(address);

    if (span && (span->size_class != TINGE_LARGE_CLASS || address - span->start < SHALLOW_BYTES ||
                 is_nan(value) || !is_amid_noise(word, run)))
        mark_address(scanner, address);
}

void tinge_scan_words(tinge_scanner *scanner, const void *start, size_t bytes)
{
    uintptr_t first = tinge_round_up((uintptr_t)start, WORD_BYTES);

    scan_run(scanner, words_in(first, (uintptr_t)start + bytes), 0);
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
        tinge_mark_push(&scanner->deferring, entry_for(range.start, range.end - range.start));
    else
        tinge_pagemap_each_populated(range, TINGE_PAGES_ANONYMOUS, scan_guarded, scanner);
}

static void scan_heap_range(tinge_scanner *scanner, tinge_address_range range)
{
    TINGE_ASSERT(atomic_load_explicit(&scanner->visits, memory_order_relaxed) % 2,
                 "SCAN-GUARD: the heap is read only during a visit");
    if (TINGE_UNLIKELY(tinge_scanners_find_guard(range)))
        scan_or_defer_guarded(scanner, range);
    else if (tinge_conservative_sees_packed)
        scan_run(scanner, words_in(range.start, range.end), PACKED);
    else
        scan_run(scanner, words_in(range.start, range.end), 0);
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

void tinge_scan_span(tinge_scanner *scanner, tinge_span *span)
{
    tinge_block_id first = { span, 0 };

    if (span->size_class != TINGE_LARGE_CLASS)
        scan_marked_in_span(scanner, span,
                            (tinge_address_range){ span->start, span->start + span->bytes });
    else if (tinge_block_is_marked(first))
        push_block(scanner, first);
}

void tinge_scanner_scan_entry(tinge_scanner *scanner, tinge_mark_entry entry)
{
    uintptr_t start = entry & ADDRESS_MASK & ~WARILY;
    tinge_address_range range = { start, start + (entry >> COUNT_SHIFT) * WORD_BYTES };
    tinge_block_id block;

    if (range.start < range.end && !(entry & WARILY))
        scan_heap_range(scanner, range);
    else if (scanner->is_programs)
        tinge_mark_push(&scanner->deferring, entry);
    else if (entry & WARILY)
        scan_guarded(range, scanner);
    else if (!tinge_block_find(start, &block))
        return;
    else if (tinge_kind_rules[block.span->kind].scan)
        tinge_kind_rules[block.span->kind].scan(scanner, block,
                                                (tinge_address_range){ 0, UINTPTR_MAX });
    else if (block.span->size_class == TINGE_LARGE_CLASS)
        push_large(scanner, block);
}
