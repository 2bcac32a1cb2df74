/* conservative.h: marking the block heap from words that may or may not be pointers.
 *
 * A word keeps a block alive if its low 48 bits point at or into it, unless it points deep into a
 * large block and is to all appearances random data. Blocks are read while the
 * program writes to them, so a client that marks concurrently must scan again what was written.
 *
 * One thread at a time drives a marking, with the space frozen, and with pagemap.h open whenever it
 * scans. Nothing here calls malloc. */
#ifndef TINGE_UNAIDED_CONSERVATIVE_H
#define TINGE_UNAIDED_CONSERVATIVE_H

#include "blocks/blocks.h"
#include "os/pagemap.h"

/* One worker's part in a marking. */
typedef struct tinge_scanner tinge_scanner;

/* How a kind of block is treated. The first two members are sets of uses. */
typedef struct tinge_kind_rule {
    uint8_t condemned; /* these begin unmarked; the other blocks in use are roots */
    uint8_t scanned;   /* these may hold pointers */
    /* Finds at least those of a block's pointers that lie in `part`, on any worker and perhaps more
     * than once. The block may be freed meanwhile. NULL takes every word. */
    void (*scan)(tinge_scanner *scanner, tinge_block_id block, tinge_address_range part);
    /* Whether an allocated block is a root, though it is condemned. It is asked on any worker, once
     * every thread has been stopped since the condemning. May be NULL. */
    bool (*is_root)(tinge_block_id block);
} tinge_kind_rule;

/* Changed only between markings, or for a kind that has no block yet. */
extern tinge_kind_rule tinge_kind_rules[TINGE_BLOCK_KINDS];

/* Whether a pointer in a block may lie at any multiple of 4 bytes, as in a packed struct. It may
 * change between markings. */
extern bool tinge_conservative_sees_packed;

/* For a client that is not told of guards (see below): a block of this size or more may have one,
 * and is always read with care. Set before the first marking. */
extern __attribute__((visibility("hidden"))) size_t tinge_conservative_wary_from_bytes;

/* NULL, or a byte for each offset below the limit. Then a word keeps a block only if it points at
 * its start, or at an offset whose byte is set. Relaxed: it may allow more during a marking, for
 * words that are written from then on. */
#define TINGE_OFFSETS 4096
extern __attribute__((visibility("hidden"))) const uint8_t *tinge_conservative_offsets;

static inline bool tinge_offset_is_in(const uint8_t *valid, size_t offset)
{
    return !valid || (offset < TINGE_OFFSETS && __atomic_load_n(&valid[offset], __ATOMIC_RELAXED));
}

static inline bool tinge_conservative_takes_offset(size_t offset)
{
    return !offset || tinge_offset_is_in(
                          __atomic_load_n(&tinge_conservative_offsets, __ATOMIC_RELAXED), offset);
}

/* Call once, after tinge_blocks_init(). False if its tables cannot be mapped. */
bool tinge_conservative_init(void);

/* Says that the heap's pages in a range may become unreadable, so that they are read with care from
 * now on. It returns once no worker is reading them directly. Any thread may call it. */
void tinge_conservative_guard(tinge_address_range pages);

/* Marking is much faster by plain stores (MARK-PLAIN). A client may allow them in a pause, if its
 * threads end them before they free a condemned block or change its flags. Such a thread does both
 * in one busy region, or if no pause would stop it, ends them for good. That waits for a step. */
typedef enum tinge_plain_marks {
    TINGE_PLAIN_MARKS_ENDED,
    TINGE_PLAIN_MARKS_ENDING,
    TINGE_PLAIN_MARKS_ALLOWED
} tinge_plain_marks;

extern
    __attribute__((visibility("hidden"))) _Atomic tinge_plain_marks tinge_conservative_plain_marks;

void tinge_conservative_allow_plain_marks(void);
void tinge_conservative_end_plain_marks(bool for_good);

void tinge_conservative_begin(void);

typedef struct tinge_mark_totals {
    size_t blocks;
    uintptr_t last_block; /* the start of one of them */
    bool missed_pages;    /* a guarded page could not be read, so the marks cannot be trusted */
} tinge_mark_totals;

/* What has been marked since the beginning or the last call. */
tinge_mark_totals tinge_conservative_take_totals(void);

/* Drops whatever is still to be scanned. */
void tinge_conservative_end(void);

/* For scanning: each marks what it finds, and leaves those blocks for a drain to scan. */

void tinge_scan_word(tinge_scanner *scanner, uintptr_t word);

/* While set, this scanner takes a word at any offset, as a stack needs. */
void tinge_scan_any_offset(tinge_scanner *scanner, bool any);

/* Memory that is known to be readable. */
void tinge_scan_words(tinge_scanner *scanner, const void *start, size_t bytes);

/* Memory that may fault. False if some page that may hold data could not be read. */
bool tinge_scan_foreign(tinge_scanner *scanner, tinge_address_range range);

/* Reads it the same way, and takes an address at any byte, as machine code holds them. */
void tinge_scan_code(tinge_scanner *scanner, tinge_address_range range);

/* The parts of marked blocks that lie in a range of the heap. */
void tinge_scan_marked(tinge_scanner *scanner, tinge_address_range range);

/* The marked blocks of a span. */
void tinge_scan_span(tinge_scanner *scanner, tinge_span *span);

/* Marks every block in use that overlaps a range of the heap. */
void tinge_scan_pin(tinge_scanner *scanner, tinge_address_range range);

/* The parts of a marking. All but the first are jobs (jobs.h). */

typedef void tinge_scan_fn(tinge_scanner *scanner, void *context);
typedef void tinge_scan_part_fn(tinge_scanner *scanner, tinge_address_range part, void *context);

/* Calls `scan` on this thread. */
void tinge_conservative_scan(tinge_scan_fn *scan, void *context);

/* Shares the heap among calls of `scan`, a few granules each. */
void tinge_conservative_scan_heap(tinge_scan_part_fn *scan, void *context);

/* Scans until nothing is left (true) or the clock passes `deadline_ns`. */
bool tinge_conservative_drain(uint64_t deadline_ns);

bool tinge_conservative_has_entries(void);

/* In a forked child: forgets a marking that was under way. */
void tinge_conservative_after_fork(void);

#endif
