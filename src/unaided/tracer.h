/* tracer.h: the inner loop of conservative marking. Only conservative.c and scanners.c include it.
 *
 * SCAN-DEFER  A thread of the program's has neither the collector's descriptors nor much stack, and
 *             must call none of the program's code. It leaves such entries to the workers. */
#ifndef TINGE_UNAIDED_TRACER_H
#define TINGE_UNAIDED_TRACER_H

#include "unaided/conservative.h"
#include "work/marker.h"

/* An entry is an address below a count of words. With no count, it is a whole block that the kind
 * scans itself, or a large one. */
#define COUNT_SHIFT 48
#define WARILY ((uintptr_t)1) /* in an address that has a count: read it as foreign memory */
#define ADDRESS_MASK (((uintptr_t)1 << COUNT_SHIFT) - 1)
#define WORD_BYTES sizeof(uintptr_t)

#define COPY_BYTES (32 * TINGE_KIB)

/* A pair that lies beside the block just scanned is likely to be in the cache. It is scanned next,
 * without waiting in the prefetch queue, which keeps to the order in which a structure was built.
 * Larger blocks gain more from the queue. One entry leads to only so many, so a step stays short.
 */
#define NEAR_BYTES ((size_t)128)
#define NEAR_BLOCK_BYTES ((size_t)16)
#define NEAR_BLOCKS 256

#define HAND_ENTRIES                                                                               \
    (TINGE_HAND_KEPT_ENTRIES + NEAR_BLOCKS * NEAR_BLOCK_BYTES / WORD_BYTES +                       \
     TINGE_MAX_SMALL_BLOCK_BYTES / WORD_BYTES)

struct tinge_scanner {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_mark_feed feed;
    tinge_mark_feed deferring;
    tinge_mark_totals totals;
    bool takes_any_offset;
    bool is_programs;           /* the step is taken by a thread of the program (SCAN-DEFER) */
    _Atomic unsigned visits;    /* SCAN-GUARD */
    _Atomic bool marks_plainly; /* MARK-PLAIN */
    uintptr_t copy[COPY_BYTES / WORD_BYTES];
    tinge_mark_entry hand[HAND_ENTRIES];
};

typedef struct word_run {
    const uintptr_t *first, *end;
} word_run;

/* The uncommon cases, which push to the scanner's feed. */
void tinge_scanner_mark_block(tinge_scanner *scanner, tinge_block_id block);
void tinge_scanner_mark_tagged(tinge_scanner *scanner, uintptr_t value, const uintptr_t *word,
                               word_run run);
void tinge_scanner_scan_entry(tinge_scanner *scanner, tinge_mark_entry entry);

/* During a visit: whether the program has said that a part of the range may be unreadable. */
bool tinge_scanners_find_guard(tinge_address_range range);

/* A manner of tracing is a constant set of these. */
enum {
    PACKED = 1,  /* also take each word's upper half joined to the next one's lower half */
    BY_HAND = 2, /* push to the tracer's hand */
    PLAINLY = 4  /* mark without an exchange (MARK-PLAIN) */
};

/* Copies of what the loop reads. A store to a state may alias any variable, but not a local. */
typedef struct tracer {
    tinge_scanner *scanner;
    unsigned fresh;
    unsigned condemned; /* the one state that it marks itself, or none */
    size_t marked;
    size_t timed_to;   /* the count at which the clock is to be read next */
    uint64_t until_ns; /* 0 once that has passed */
    tinge_mark_hand hand;

    /* The span of the last pointer, in which the next is likely to be. */
    tinge_span *span;
    uintptr_t start;
    size_t bytes; /* 0 if its blocks are not simply read */
    uint64_t reciprocal;
    size_t block_bytes;
    tinge_mark_entry entry; /* but for the address; 0 if they hold no pointers */
} tracer;

TINGE_ALWAYS_INLINE tracer tracer_for(tinge_scanner *scanner)
{
    return (tracer){ .scanner = scanner,
                     .fresh = tinge_blocks.fresh.both,
                     .condemned = tinge_blocks.fresh.both ^ TINGE_BLOCK_MARK_BIT,
                     .hand = { scanner->hand, scanner->hand } };
}

TINGE_ALWAYS_INLINE tinge_mark_entry entry_for(uintptr_t start, size_t bytes)
{
    return start | bytes / WORD_BYTES << COUNT_SHIFT;
}

/* False if the address is in no span. */
TINGE_ALWAYS_INLINE bool turn_to_span_at(tracer *self, uintptr_t address)
{
    tinge_span *span = tinge_span_at(address);

    if (!span)
        return false;

    const tinge_kind_rule *rule = &tinge_kind_rules[span->kind];
    size_t bytes = tinge_block_bytes((tinge_block_id){ span, 0 });
    bool is_usual = span->reciprocal && bytes < tinge_conservative_wary_from_bytes && !rule->scan;

    self->span = span;
    self->start = span->start;
    self->reciprocal = span->reciprocal;
    self->block_bytes = bytes;
    self->bytes = is_usual ? span->bytes : 0;
    self->entry = rule->scanned & TINGE_BLOCK_ALLOCATED ? entry_for(0, bytes) : 0;
    return true;
}

/* For an address in the span that the tracer has turned to. */
TINGE_ALWAYS_INLINE void trace_in_span(tracer *self, uintptr_t address, unsigned manner)
{
    tinge_block_id block = { self->span,
                             (address - self->start) * self->reciprocal >> TINGE_RECIPROCAL_SHIFT };
    unsigned state = tinge_block_read(block).both;

    if (state == self->fresh || !state)
        return;

    uintptr_t start = self->start + block.index * self->block_bytes;
    if (address != start && !self->scanner->takes_any_offset &&
        !tinge_conservative_takes_offset(address - start))
        return;
    if (TINGE_UNLIKELY(state != self->condemned || !self->bytes || !(manner & BY_HAND))) {
        if (!tinge_state_is_marked((tinge_block_state){ .both = (uint8_t)state }))
            tinge_scanner_mark_block(self->scanner, block);
        return;
    }
    if (manner & PLAINLY)
        tinge_block_write(block, self->fresh);
    else if (!tinge_block_mark(block))
        return;
    self->marked++;
    if (self->entry)
        *self->hand.top++ = start | self->entry;
}

/* The loads race with the program by design, and are relaxed: any value seen is a fair guess. */
TINGE_ALWAYS_INLINE uintptr_t read_word(const uintptr_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

TINGE_ALWAYS_INLINE void trace_run(tracer *self, word_run run, unsigned manner)
{
    uintptr_t last = 0;

    for (const uintptr_t *word = run.first; word < run.end; word++) {
        uintptr_t value = read_word(word);
        uintptr_t joined = last >> 32 | value << 32;

        if (value - self->start < self->bytes) {
            trace_in_span(self, value, manner);
        } else if ((value & ADDRESS_MASK) - tinge_blocks.base < tinge_blocks.bytes) {
            if (TINGE_UNLIKELY(value > ADDRESS_MASK))
                tinge_scanner_mark_tagged(self->scanner, value, word, run);
            else if (turn_to_span_at(self, value))
                trace_in_span(self, value, manner);
        }
        if (manner & PACKED && TINGE_UNLIKELY(joined - tinge_blocks.base < tinge_blocks.bytes) &&
            word > run.first)
            tinge_scan_word(self->scanner, joined);
        last = value;
    }
}

TINGE_ALWAYS_INLINE word_run words_in(uintptr_t start, uintptr_t end)
{
    return (word_run){ (const uintptr_t *)start, (const uintptr_t *)(end & ~(WORD_BYTES - 1)) };
}

#endif
