#include "blocks/arena.h"

#include "base/owner.h"
#include "base/sys.h"
#include "blocks/records.h"
#include "memory/granule_holes.h"
#include "memory/tables.h"
#include "os/memory.h"
#include "os/numa.h"
#include "settings/settings.h"

#include <string.h>

#define FEWEST_BLOCKS 4
#define MOST_TURNS_GIVEN 200

/* How many of the large spans that a hold has kept are tried for a fit. */
#define LARGE_SPANS_TRIED 32

TINGE_OF_HEAP tinge_block_map tinge_blocks_;
TINGE_OF_HEAP tinge_arena tinge_arenas_[TINGE_ARENAS];

/* Each list is guarded by its arena's lock. */
TINGE_OF_HEAP static tinge_span *with_room_[TINGE_BLOCK_KINDS][TINGE_ARENAS][TINGE_SPAN_CLASSES];
#define with_room TINGE_IN_HEAP(with_room_)

TINGE_OF_HEAP static struct {
    /* By slice: 1 + the arena of the span that begins there, or 0. Written with that arena's lock,
     * so a relaxed read that is repeated under the lock is exact. */
    uint8_t *owners;
    unsigned count;
    unsigned per_node; /* node 0 has the first so many, and so on */
    _Atomic bool tagged;
    _Atomic int holds;
} arenas_;
#define arenas TINGE_IN_HEAP(arenas_)

void tinge_arenas_begin_tagging(void)
{
    arenas.tagged = true;
}

bool tinge_arenas_init(bool tagged)
{
    tinge_span **spans = tinge_heap_table(TINGE_GRANULE_SLICES * sizeof(tinge_span *), true);

    arenas.owners = tinge_heap_table(TINGE_GRANULE_SLICES, false);
    if (!spans || !arenas.owners)
        return false;
    arenas.per_node = (unsigned)tinge_min(4 * tinge_max(tinge_config.workers, 1),
                                          TINGE_ARENAS / tinge_numa_node_count());
    arenas.count = arenas.per_node * tinge_numa_node_count();
    arenas.tagged = tagged;
    tinge_blocks = (tinge_block_map){
        .base = tinge_layout.base,
        .bytes = tinge_layout.reserved_bytes,
        .spans = spans,
        .fresh = { .use = TINGE_BLOCK_ALLOCATED, .mark = 1 },
    };
    return true;
}

unsigned tinge_arena_count(void)
{
    return arenas.count;
}

unsigned tinge_arenas_per_node(void)
{
    return arenas.per_node;
}

tinge_block_source tinge_arena_nearby(tinge_block_source source)
{
    if (arenas.count != arenas.per_node)
        source.arena = (uint8_t)(source.arena + tinge_numa_current_node() * arenas.per_node);
    return source;
}

static void lock_urgently(unsigned index)
{
    tinge_arena *arena = &tinge_arenas[index];

    if (tinge_lock_try(&arena->lock))
        return;
    atomic_fetch_add_explicit(&arena->waiters, 1, memory_order_relaxed);
    tinge_lock_acquire(&arena->lock);
    atomic_fetch_sub_explicit(&arena->waiters, 1, memory_order_relaxed);
}

/* A sweep takes the lock again at once, and would starve a thread that has to wake up for it. */
static void lock_after_waiters(tinge_arena *arena)
{
    for (unsigned turns = 0;
         turns < MOST_TURNS_GIVEN && atomic_load_explicit(&arena->waiters, memory_order_relaxed);
         turns++)
        TINGE_SYS(SYS_sched_yield, 0);
    tinge_lock_acquire(&arena->lock);
}

static size_t slice_of(uintptr_t address)
{
    return (address - tinge_blocks.base) >> TINGE_SLICE_SHIFT;
}

static void set_spans(uintptr_t start, size_t bytes, tinge_span *span)
{
    /* Pairs with the acquire in tinge_span_at(). */
    for (size_t slice = slice_of(start); slice < slice_of(start + bytes); slice++)
        __atomic_store_n(&tinge_blocks.spans[slice], span, __ATOMIC_RELEASE);
}

/* Relaxed: the lock orders the writers, and readers want only an estimate. */
static void count_used(const tinge_span *span, size_t added_bytes, size_t removed_bytes)
{
    size_t *used = &tinge_arenas[span->arena].used_bytes;
    __atomic_store_n(used, *used + added_bytes - removed_bytes, __ATOMIC_RELAXED);
}

/* Relaxed for the same reasons. */
static void count_spanned(const tinge_span *span, size_t added_bytes, size_t removed_bytes)
{
    size_t *spanned = &tinge_arenas[span->arena].span_bytes;
    __atomic_store_n(spanned, *spanned + added_bytes - removed_bytes, __ATOMIC_RELAXED);
}

static void enlist(tinge_span *span)
{
    span->link = &with_room[span->kind][span->arena][span->size_class];
    span->next = *span->link;
    if (span->next)
        span->next->link = &span->next;
    *span->link = span;
}

static void unlist(tinge_span *span)
{
    *span->link = span->next;
    if (span->next)
        span->next->link = span->link;
}

/* Describes `run` as blocks that are all available. On failure the run is given back. */
static tinge_span *begin_span(tinge_block_source source, unsigned size_class, tinge_run run,
                              size_t block_bytes)
{
    size_t count = size_class == TINGE_LARGE_CLASS ? 1 : run.bytes / block_bytes;
    size_t states = count + (count * block_bytes < run.bytes);
    size_t bits_at = tinge_round_up(sizeof(tinge_span) + states * sizeof(tinge_block_state), 8);
    size_t tags_at = bits_at + tinge_round_up(count, 64) / 8;
    bool tagged = arenas.tagged;
    tinge_span *span = tinge_record_take(tags_at + (tagged ? count * sizeof(uint32_t) : 0));

    if (!span) {
        tinge_slices_give(run);
        return NULL;
    }
    span->start = run.start;
    span->bytes = run.bytes;
    span->block_bytes = block_bytes;
    if (size_class != TINGE_LARGE_CLASS)
        span->reciprocal = (UINT64_C(1) << TINGE_RECIPROCAL_SHIFT) / block_bytes + 1;
    span->available = (uint64_t *)((char *)span + bits_at);
    span->tags = tagged ? (uint32_t *)((char *)span + tags_at) : NULL;
    span->block_count = span->available_count = (uint32_t)count;
    span->size_class = (uint8_t)size_class;
    span->kind = source.kind;
    span->arena = source.arena;
    memset(span->available, 0xff, count / 64 * sizeof(uint64_t));
    if (count % 64)
        span->available[count / 64] = (UINT64_C(1) << count % 64) - 1;

    enlist(span);
    count_spanned(span, span->bytes, 0);
    set_spans(run.start, run.bytes, span);
    __atomic_store_n(&arenas.owners[slice_of(run.start)], source.arena + 1, __ATOMIC_RELAXED);
    return span;
}

/* The bits of `holes` for the part of a range that lies in the span. */
static uint64_t hole_bits(const tinge_span *span, uintptr_t start, uintptr_t end)
{
    size_t first = (tinge_max(start, span->start) - span->start) / TINGE_HOLE_BYTES;
    size_t after = (tinge_min(end, span->start + span->bytes) - span->start) / TINGE_HOLE_BYTES;

    TINGE_ASSERT(first < after && after <= 64, "a span's holes are the bits of one word");
    return UINT64_MAX >> (64 - (after - first)) << first;
}

static size_t bytes_of_holes(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits) * TINGE_HOLE_BYTES;
}

/* The kernel pages that a range touches are about to be used. */
static void fill_holes(tinge_span *span, uintptr_t start, uintptr_t end)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    uint64_t filled =
        span->holes & hole_bits(span, start & ~(page_bytes - 1), tinge_round_up(end, page_bytes));

    span->holes &= ~filled;
    tinge_granules_remove_holes(bytes_of_holes(filled));
}

/* Gives back the whole kernel pages in a range that has only available blocks. */
static void make_holes(tinge_span *span, uintptr_t start, uintptr_t end)
{
    size_t page_bytes = tinge_kernel_page_bytes();

    start = tinge_round_up(start, page_bytes);
    end &= ~(page_bytes - 1);

    uint64_t made = start < end ? hole_bits(span, start, end) & ~span->holes : 0;
    if (!made)
        return;
    tinge_slices_punch(start, end - start);
    span->holes |= made;
    tinge_granules_add_holes(bytes_of_holes(made));
}

void tinge_arena_trim(tinge_span *span)
{
    uintptr_t free_from = span->start;

    if (span->trimmed || !span->available_count || span->available_count == span->block_count)
        return;
    for (size_t i = 0; i < span->block_count; i++) {
        if (span->available[i / 64] >> i % 64 & 1)
            continue;
        make_holes(span, free_from, span->start + i * span->block_bytes);
        free_from = span->start + (i + 1) * span->block_bytes;
    }
    make_holes(span, free_from, span->start + span->bytes);
    span->trimmed = true;
}

static void end_span(tinge_span *span)
{
    tinge_run run = { span->start, span->bytes, false };
    uint64_t holes = span->holes;

    unlist(span);
    count_spanned(span, 0, span->bytes);
    __atomic_store_n(&arenas.owners[slice_of(run.start)], 0, __ATOMIC_RELAXED);
    set_spans(run.start, run.bytes, NULL);
    tinge_record_give(span);
    tinge_granules_remove_holes(bytes_of_holes(holes));
    if (holes)
        tinge_slices_give_hollow(run);
    else
        tinge_slices_give(run);
}

/* Acquire pairs with the change in tinge_arenas_freeze(): a holder's look-ups are over. A new hold
 * passes through every arena's lock before it relies on being seen. */
bool tinge_arenas_are_frozen(void)
{
    return atomic_load_explicit(&arenas.holds, memory_order_acquire) != 0;
}

static bool may_end(const tinge_span *span)
{
    return span->available_count == span->block_count && !tinge_arenas_are_frozen();
}

/* The fewest slices that hold a few blocks and waste at most a sixteenth. */
static size_t span_bytes_for(size_t block_bytes)
{
    size_t bytes = tinge_round_up(FEWEST_BLOCKS * block_bytes, TINGE_SLICE_BYTES);

    while (bytes % block_bytes > bytes / 16)
        bytes += TINGE_SLICE_BYTES;
    TINGE_ASSERT(bytes <= TINGE_UNDIVIDED_RUN_BYTES, "a span with holes lies within one granule");
    return bytes;
}

static tinge_span *span_with_room(tinge_block_source source, unsigned size_class)
{
    tinge_span *span = with_room[source.kind][source.arena][size_class];
    size_t block_bytes = tinge_span_class_bytes(size_class);
    tinge_run run;

    if (span || !tinge_slices_take(span_bytes_for(block_bytes), TINGE_SLICE_BYTES, &run))
        return span;
    return begin_span(source, size_class, run, block_bytes);
}

static void count_taken(tinge_span *span, size_t count)
{
    span->unwanted = false;
    span->available_count -= (uint32_t)count;
    if (!span->available_count)
        unlist(span);
    count_used(span, count * span->block_bytes, 0);
}

static size_t take_from_span(tinge_span *span, tinge_spare_block *end, size_t most)
{
    size_t count = tinge_min(most, span->available_count);
    size_t block_bytes = span->block_bytes;
    uintptr_t start = span->start;
    tinge_spare_block *last = end - count;

    for (size_t word = 0; end != last; word++) {
        uint64_t bits = span->available[word];
        for (; bits && end != last; bits &= bits - 1) {
            size_t index = word * 64 + (size_t)__builtin_ctzll(bits);
            *--end =
                (tinge_spare_block){ (void *)(start + index * block_bytes), &span->states[index] };
        }
        span->available[word] = bits;
    }
    if (span->holes && count)
        fill_holes(span, (uintptr_t)last[count - 1].start, (uintptr_t)last->start + block_bytes);
    count_taken(span, count);
    return count;
}

size_t tinge_arena_take(tinge_block_source source, unsigned size_class, tinge_spare_block *end,
                        size_t count)
{
    size_t taken = 0;

    lock_urgently(source.arena);
    while (taken < count) {
        tinge_span *span = span_with_room(source, size_class);
        if (!span)
            break;
        taken += take_from_span(span, end - taken, count - taken);
    }
    tinge_lock_release(&tinge_arenas[source.arena].lock);
    return taken;
}

/* The word has an available block. */
static void take_set(tinge_span *span, size_t word, size_t most, tinge_spare_batch *batch)
{
    uint64_t bits = span->available[word], left = 0;
    size_t count = bits == UINT64_MAX ? 64 : (size_t)__builtin_popcountll(bits);

    if (count > most)
        for (left = bits, count = 0; count < most; count++)
            left &= left - 1;
    span->available[word] = left;
    bits ^= left;
    if (span->holes) {
        size_t first = word * 64 + (size_t)__builtin_ctzll(bits);
        size_t end = word * 64 + 64 - (size_t)__builtin_clzll(bits);

        fill_holes(span, span->start + first * span->block_bytes,
                   span->start + end * span->block_bytes);
    }
    count_taken(span, count);
    batch->sets[batch->set_count++] = (tinge_spare_set){ span, word, bits };
    batch->block_count += count;
}

void tinge_arena_take_batch(tinge_block_source source, unsigned size_class, size_t count,
                            tinge_spare_batch *batch)
{
    tinge_span *span = NULL;
    size_t word = 0;

    lock_urgently(source.arena);
    while (batch->block_count < count && batch->set_count < TINGE_BATCH_SETS) {
        if (!span || !span->available_count) {
            span = span_with_room(source, size_class);
            word = 0;
        }
        if (!span)
            break;
        while (!span->available[word])
            word++;
        take_set(span, word, count - batch->block_count, batch);
    }
    tinge_lock_release(&tinge_arenas[source.arena].lock);
}

void tinge_arena_give_batch(tinge_spare_batch *batch)
{
    for (; batch->set_count; batch->set_count--) {
        tinge_spare_set set = batch->sets[batch->set_count - 1];

        lock_urgently(set.span->arena);
        tinge_arena_put(set.span, set.word, set.bits);
        tinge_arena_unlock_span(set.span);
    }
    batch->block_count = 0;
}

size_t tinge_arena_room(tinge_block_source source, unsigned size_class, size_t most)
{
    size_t count = 0;

    lock_urgently(source.arena);
    for (const tinge_span *span = with_room[source.kind][source.arena][size_class];
         span && count < most; span = span->next)
        count += span->available_count;
    tinge_lock_release(&tinge_arenas[source.arena].lock);
    return tinge_min(count, most);
}

static void count_put(tinge_span *span, size_t count)
{
    if (!span->available_count)
        enlist(span);
    span->available_count += (uint32_t)count;
    span->trimmed = false;
    count_used(span, 0, count * span->block_bytes);
}

void tinge_arena_put(tinge_span *span, size_t word, uint64_t bits)
{
    TINGE_ASSERT(bits && !(span->available[word] & bits), "a block comes back once");
    span->available[word] |= bits;
    count_put(span, (size_t)__builtin_popcountll(bits));
}

/* A class keeps its last span, or one block coming and going would make and end it each time. */
static bool is_worth_keeping(const tinge_span *span)
{
    return span->size_class != TINGE_LARGE_CLASS && !span->next &&
           with_room[span->kind][span->arena][span->size_class] == span;
}

/* Gives back the leading blocks that lie in `span`, and returns how many those are. */
static size_t give_to_span(tinge_span *span, const tinge_spare_block *blocks, size_t count)
{
    size_t block_count = span->block_count;
    uint64_t *available = span->available;
    size_t given = 0;

    for (; given < count; given++) {
        size_t index =
            ((uintptr_t)blocks[given].state - (uintptr_t)span->states) / sizeof(tinge_block_state);
        if (index >= block_count)
            break;
        available[index / 64] |= UINT64_C(1) << index % 64;
    }
    count_put(span, given);
    if (may_end(span) && !is_worth_keeping(span))
        end_span(span);
    return given;
}

static tinge_span *span_of(tinge_spare_block block)
{
    return tinge_blocks.spans[slice_of((uintptr_t)block.start)];
}

void tinge_arena_give(tinge_spare_block *blocks, size_t count)
{
    while (count) {
        unsigned arena = span_of(blocks[0])->arena;
        size_t others = 0;

        lock_urgently(arena);
        for (size_t i = 0; i < count;) {
            tinge_span *span = span_of(blocks[i]);
            if (span->arena == arena)
                i += give_to_span(span, &blocks[i], count - i);
            else
                blocks[others++] = blocks[i++];
        }
        tinge_lock_release(&tinge_arenas[arena].lock);
        count = others;
    }
}

/* A large block freed during a hold keeps its span, which a block of about its size may reuse. */
static tinge_span *find_kept_large(tinge_block_source source, size_t bytes, size_t alignment)
{
    tinge_span *span = with_room[source.kind][source.arena][TINGE_LARGE_CLASS];

    for (unsigned tried = 0; span && tried < LARGE_SPANS_TRIED; span = span->next, tried++)
        if (span->bytes >= bytes && span->bytes / 2 <= bytes && !(span->start & (alignment - 1)))
            return span;
    return NULL;
}

tinge_span *tinge_arena_take_large(tinge_block_source source, size_t bytes, size_t alignment,
                                   bool *zeroed)
{
    tinge_run run = { .zeroed = false };
    tinge_spare_block block;

    lock_urgently(source.arena);
    tinge_span *span = find_kept_large(source, bytes, alignment);
    if (span) /* Relaxed, as is each change of a large span's sizes: see tinge_block_bytes(). */
        __atomic_store_n(&span->block_bytes, bytes, __ATOMIC_RELAXED);
    else if (tinge_slices_take(tinge_round_up(bytes, TINGE_SLICE_BYTES), alignment, &run))
        span = begin_span(source, TINGE_LARGE_CLASS, run, bytes);
    if (span)
        take_from_span(span, &block + 1, 1);
    tinge_lock_release(&tinge_arenas[source.arena].lock);

    *zeroed = run.zeroed;
    return span;
}

static bool resize_run(tinge_span *span, size_t bytes, bool *added_is_zeroed)
{
    tinge_run run = { span->start + bytes, span->bytes - bytes, false };

    if (bytes > span->bytes) {
        if (!tinge_slices_extend(span->start + span->bytes, bytes - span->bytes, &run))
            return false;
        set_spans(run.start, run.bytes, span);
    } else if (bytes < span->bytes && !tinge_arenas_are_frozen()) {
        set_spans(run.start, run.bytes, NULL);
        tinge_slices_give(run);
    } else {
        bytes = span->bytes;
    }
    count_spanned(span, bytes, span->bytes);
    __atomic_store_n(&span->bytes, bytes, __ATOMIC_RELAXED);
    *added_is_zeroed = run.zeroed;
    return true;
}

bool tinge_arena_resize_large(tinge_span *span, size_t bytes, bool *added_is_zeroed)
{
    lock_urgently(span->arena);
    bool resized = resize_run(span, tinge_round_up(bytes, TINGE_SLICE_BYTES), added_is_zeroed);
    if (resized) {
        count_used(span, bytes, span->block_bytes);
        __atomic_store_n(&span->block_bytes, bytes, __ATOMIC_RELAXED);
    }
    tinge_lock_release(&tinge_arenas[span->arena].lock);
    return resized;
}

tinge_span *tinge_arena_lock_span(size_t slice)
{
    unsigned owner = __atomic_load_n(&arenas.owners[slice], __ATOMIC_RELAXED);

    if (!owner)
        return NULL;
    lock_after_waiters(&tinge_arenas[owner - 1]);
    if (__atomic_load_n(&arenas.owners[slice], __ATOMIC_RELAXED) == owner)
        return tinge_blocks.spans[slice];
    tinge_lock_release(&tinge_arenas[owner - 1].lock);
    return NULL;
}

void tinge_arena_unlock_span(tinge_span *span)
{
    tinge_lock *lock = &tinge_arenas[span->arena].lock;

    if (may_end(span))
        end_span(span);
    tinge_lock_release(lock);
}

void tinge_arenas_freeze(int change)
{
    /* Pairs with the acquire in tinge_arenas_are_frozen(). */
    atomic_fetch_add(&arenas.holds, change);

    /* Whoever did not see the hold has finished ending spans once its lock has been free. */
    for (unsigned i = 0; change > 0 && i < arenas.count; i++) {
        tinge_lock_acquire(&tinge_arenas[i].lock);
        tinge_lock_release(&tinge_arenas[i].lock);
    }
}

void tinge_arenas_lock(void)
{
    for (unsigned i = 0; i < arenas.count; i++)
        tinge_lock_acquire(&tinge_arenas[i].lock);
}

void tinge_arenas_unlock(bool in_child)
{
    /* Relaxed, both: a child has one thread. */
    if (in_child)
        atomic_store_explicit(&arenas.holds, 0, memory_order_relaxed);
    for (unsigned i = 0; i < arenas.count; i++) {
        if (in_child)
            atomic_store_explicit(&tinge_arenas[i].waiters, 0, memory_order_relaxed);
        tinge_lock_release(&tinge_arenas[i].lock);
    }
}
