/* advice.c: a block's flag says only that it has had some advice. Every kind that the program has
 * ever given to the heap is then undone, which for most programs is one. */
#include "unaided/malloc/advice.h"

#include "base/sys.h"
#include "unaided/conservative.h"

#include <errno.h>

static const struct {
    int advice, opposite;
} kinds[] = {
    { MADV_DONTFORK, MADV_DOFORK },
    { MADV_WIPEONFORK, MADV_KEEPONFORK },
    { MADV_GUARD_INSTALL, MADV_GUARD_REMOVE },
    { MADV_DONTDUMP, MADV_DODUMP },
    { MADV_MERGEABLE, MADV_UNMERGEABLE },
    { MADV_HUGEPAGE, MADV_NOHUGEPAGE },
    { MADV_RANDOM, MADV_NORMAL },
    { MADV_SEQUENTIAL, MADV_NORMAL },
    { .advice = TINGE_ADVICE_PROTECT },
    { .advice = TINGE_ADVICE_LOCK },
};

#define KIND_COUNT (sizeof kinds / sizeof *kinds)

/* A set of those. Relaxed: whoever hands a block on orders this with it. */
static _Atomic unsigned given;

/* 0 for advice that does not last. */
static unsigned bit_of(int advice)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        if (kinds[i].advice == advice)
            return 1U << i;
    return 0;
}

static tinge_address_range pages_around(tinge_address_range range)
{
    size_t page_bytes = tinge_kernel_page_bytes();

    return (tinge_address_range){ range.start & ~(page_bytes - 1),
                                  tinge_round_up(range.end, page_bytes) };
}

/* Visits the blocks that overlap a range of pages that are in use, until `visit` is false. */
static bool each_block_in(tinge_address_range range, bool (*visit)(tinge_block_id block))
{
    for (uintptr_t at = range.start; at < range.end;) {
        tinge_span *span = tinge_span_at(at);
        uintptr_t next = tinge_round_up(at + 1, TINGE_SLICE_BYTES);

        if (span) {
            tinge_block_id block = tinge_span_block_at(span, at);
            uintptr_t block_end = tinge_block_start(block) + tinge_block_bytes(block);

            if (!visit(block))
                return false;
            if (block_end > at)
                next = tinge_min(block_end, span->start + span->bytes);
        }
        at = next;
    }
    return true;
}

static bool set_flag(tinge_block_id block)
{
    tinge_block_set_flag(block, TINGE_BLOCK_ADVISED, true);
    return true;
}

static bool lacks_flag(tinge_block_id block)
{
    return !tinge_block_has_flag(block, TINGE_BLOCK_ADVISED);
}

void tinge_advice_note(tinge_address_range range, int advice)
{
    if (!tinge_blocks.bytes)
        return;
    range = tinge_blocks_clip(range);
    if (range.start >= range.end || !bit_of(advice))
        return;
    atomic_fetch_or_explicit(&given, bit_of(advice), memory_order_relaxed);
    each_block_in(range, set_flag);
    if (advice == MADV_GUARD_INSTALL)
        tinge_conservative_guard(pages_around(range));
}

static void undo_kind(size_t kind, tinge_address_range pages)
{
    size_t bytes = pages.end - pages.start;

    if (kinds[kind].advice == TINGE_ADVICE_LOCK)
        TINGE_SYS(SYS_munlock, pages.start, bytes);
    else if (kinds[kind].advice != TINGE_ADVICE_PROTECT)
        tinge_sys_advise(pages.start, bytes, kinds[kind].opposite);
    else if (TINGE_SYS(SYS_pkey_mprotect, pages.start, bytes, PROT_READ | PROT_WRITE, 0) != 0)
        tinge_sys_protect(pages.start, bytes, PROT_READ | PROT_WRITE);
}

/* A page that blocks share is left to the last of them. Each clears its flag before it looks at the
 * others', so two that are freed at once do not both leave it. */
void tinge_advice_undo(tinge_block_id block)
{
    uintptr_t start = tinge_block_start(block), end = start + tinge_block_bytes(block);
    tinge_address_range pages = pages_around((tinge_address_range){ start, end });
    unsigned kinds_given = atomic_load_explicit(&given, memory_order_relaxed);

    tinge_block_set_flag(block, TINGE_BLOCK_ADVISED, false);
    atomic_thread_fence(memory_order_seq_cst);
    if (!each_block_in((tinge_address_range){ pages.start, start }, lacks_flag))
        pages.start += tinge_kernel_page_bytes();
    if (!each_block_in((tinge_address_range){ end, pages.end }, lacks_flag))
        pages.end -= tinge_kernel_page_bytes();
    for (size_t kind = 0; pages.start < pages.end && kind < KIND_COUNT; kind++)
        if (kinds_given >> kind & 1)
            undo_kind(kind, pages);
}

static void undo_if_unmarked(tinge_block_id block, void *unused)
{
    (void)unused;
    if (!lacks_flag(block) && !tinge_block_is_marked(block))
        tinge_advice_undo(block);
}

void tinge_advice_undo_unmarked(void)
{
    if (atomic_load_explicit(&given, memory_order_relaxed))
        tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), undo_if_unmarked, NULL);
}

/* msync fails if any of a range is unmapped, and this kind of mmap if any is mapped. */
static void fill_holes(uintptr_t start, size_t bytes) /* NOLINT(misc-no-recursion) */
{
    size_t half = bytes / 2 & ~(tinge_kernel_page_bytes() - 1);

    if (TINGE_SYS(SYS_msync, start, bytes, MS_ASYNC) != -ENOMEM)
        return;

    long mapped =
        tinge_sys_map(start, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1);
    if (mapped == (long)start)
        return;
    /* Some emulators take the address for a hint. */
    if (mapped > 0)
        tinge_sys_unmap((uintptr_t)mapped, bytes);
    if (half) {
        fill_holes(start, half);
        fill_holes(start + half, bytes - half);
    }
}

void tinge_advice_after_fork(void)
{
    if (atomic_load_explicit(&given, memory_order_relaxed) & bit_of(MADV_DONTFORK))
        fill_holes(tinge_blocks.base, tinge_blocks_end() - tinge_blocks.base);
}
