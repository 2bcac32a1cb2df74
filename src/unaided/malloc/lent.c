/* lent.c: a bit for each place where a block may begin, and a flag for each slice that has any set.
 * All are relaxed: a stop orders them with the sifting. */
#include "unaided/malloc/lent.h"

#include "blocks/blocks.h"
#include "memory/tables.h"
#include "os/signals.h"

#define WORD_REACH_BYTES (64 * (size_t)TINGE_BLOCK_ALIGNMENT)
#define WORDS_A_SLICE (TINGE_SLICE_BYTES / WORD_REACH_BYTES)

typedef struct record {
    _Atomic uint64_t *words;
    _Atomic bool *slices;
    _Atomic bool is_used;
} record;

static record records[TINGE_BORROWERS];
static _Atomic uint64_t signals;

bool tinge_lent_init(void)
{
    for (record *each = records; each < records + TINGE_BORROWERS; each++) {
        each->words =
            tinge_heap_table(TINGE_GRANULE_SLICES * WORDS_A_SLICE * sizeof *each->words, false);
        each->slices = tinge_heap_table(TINGE_GRANULE_SLICES * sizeof *each->slices, false);
        if (!each->words || !each->slices)
            return false;
    }
    return true;
}

/* As in marking, the top 16 bits are ignored. */
static bool note(record *lent, uintptr_t word)
{
    uintptr_t address = word << 16 >> 16;
    size_t offset = address - tinge_blocks.base;

    if (!lent->slices || !tinge_span_at(address))
        return false;
    atomic_fetch_or_explicit(&lent->words[offset / WORD_REACH_BYTES],
                             UINT64_C(1) << offset / TINGE_BLOCK_ALIGNMENT % 64,
                             memory_order_relaxed);
    /* A pause that came between the flag and the bit would clear the flag. */
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&lent->slices[offset / TINGE_SLICE_BYTES], true, memory_order_relaxed);
    atomic_store_explicit(&lent->is_used, true, memory_order_relaxed);
    return true;
}

void tinge_lend(tinge_borrower borrower, uintptr_t word)
{
    note(&records[borrower], word);
}

void tinge_lend_to_signal(int number, uintptr_t word)
{
    if (number > 0 && number < NSIG && note(&records[TINGE_LENT_TO_SIGNALS], word))
        atomic_fetch_or_explicit(&signals, tinge_signal_bit(number), memory_order_relaxed);
}

void tinge_lend_for_good(const void *inside)
{
    uintptr_t address = (uintptr_t)inside << 16 >> 16;
    tinge_block_id block;

    /* A pause that found the address without the flag would forget it. */
    if (records[TINGE_LENT_FOR_GOOD].slices && tinge_block_find(address, &block)) {
        tinge_block_set_flag(block, TINGE_BLOCK_KEPT, true);
        note(&records[TINGE_LENT_FOR_GOOD], address);
    }
    tinge_keep_reachable(inside);
}

uint64_t tinge_lent_signals(void)
{
    return atomic_load_explicit(&signals, memory_order_relaxed);
}

/* Returns whether any bit is left. */
static bool sift_word(record *lent, size_t index, tinge_lent_fn *stays, void *context)
{
    uint64_t before = atomic_load_explicit(&lent->words[index], memory_order_relaxed);
    uint64_t left = before;

    for (uint64_t bits = before; bits; bits &= bits - 1) {
        size_t place = index * 64 + (size_t)__builtin_ctzll(bits);
        tinge_block_id block;

        if (!tinge_block_find(tinge_blocks.base + place * TINGE_BLOCK_ALIGNMENT, &block) ||
            !stays(block, context))
            left &= ~(UINT64_C(1) << place % 64);
    }
    if (left != before)
        atomic_store_explicit(&lent->words[index], left, memory_order_relaxed);
    return left != 0;
}

void tinge_lent_sift(tinge_borrower borrower, tinge_lent_fn *stays, void *context)
{
    record *lent = &records[borrower];
    size_t slices = (tinge_blocks_end() - tinge_blocks.base) / TINGE_SLICE_BYTES;

    if (!atomic_load_explicit(&lent->is_used, memory_order_relaxed))
        return;
    for (size_t slice = 0; slice < slices; slice++) {
        bool has_any = false;

        if (!atomic_load_explicit(&lent->slices[slice], memory_order_relaxed))
            continue;
        for (size_t i = 0; i < WORDS_A_SLICE; i++)
            has_any |= sift_word(lent, slice * WORDS_A_SLICE + i, stays, context);
        atomic_store_explicit(&lent->slices[slice], has_any, memory_order_relaxed);
    }
}
