#include "unaided/malloc/program_roots.h"

#include "base/clock.h"
#include "os/mappings.h"
#include "os/memory.h"
#include "os/write_watch.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/conservative.h"
#include "unaided/malloc/kernel_held.h"
#include "unaided/malloc/root_regions.h"
#include "unaided/malloc/shared_roots.h"
#include "unaided/suspend.h"
#include "work/workers.h"

#include <errno.h>

/* Anything smaller is scanned in the last pause sooner than the kernel could watch it. */
#define WORTH_WATCHING_BYTES (128 * TINGE_KIB)

/* A bigger mapping is taken for a reservation that is mostly empty. */
#define LARGEST_DENSE_BYTES (64 * TINGE_GIB)

/* No collector thread has less stack than this below the frame that it gave. */
#define COLLECTOR_STACK_BYTES (192 * TINGE_KIB)

/* A known stack: dead from `low` up to `live`, and in use from there up to `high`. */
typedef struct stack {
    uintptr_t low, live, high;
} stack;

static struct {
    tinge_mappings mappings;
    uintptr_t heap_end; /* just before they were read */
    stack *stacks;      /* in address order, as of the last stop */
    size_t stack_count, stack_capacity;
    bool has_io_ring;
    bool program_watches; /* it uses userfaultfd itself, so some records of writes are not ours */
} program;

/* Relaxed: it is set before the switch that it warns of, and a stop orders both. */
static _Atomic bool switches_stacks;

/* Sequentially consistent: a cycle reads it after its watch epoch has turned odd. */
static _Atomic bool watches_itself;

void tinge_program_watches_itself(void)
{
    atomic_store(&watches_itself, true);
}

void tinge_program_switches_stacks(void)
{
    if (!atomic_load_explicit(&switches_stacks, memory_order_relaxed))
        atomic_store_explicit(&switches_stacks, true, memory_order_relaxed);
}

/* The part of a mapping in which the program has changed what the heap's pages are. */
static tinge_address_range tampered_heap(const tinge_mapping *mapping)
{
    if (mapping->readable && mapping->writable && mapping->source == TINGE_MAPPED_ANONYMOUS)
        return (tinge_address_range){ 0, 0 };
    return (tinge_address_range){ tinge_max(mapping->start, tinge_blocks.base),
                                  tinge_min(mapping->end, program.heap_end) };
}

static int survey(void)
{
    /* Read first: what lies below it has been made accessible. */
    program.heap_end = tinge_blocks_end();

    int error = tinge_mappings_read(&program.mappings, TINGE_OWN_MAPPINGS);
    for (size_t i = 0; !error && i < program.mappings.count; i++) {
        const tinge_mapping *mapping = &program.mappings.items[i];
        tinge_address_range pages = tampered_heap(mapping);

        if (i && mapping[-1].end < mapping->start && mapping->start < program.heap_end)
            tinge_conservative_guard((tinge_address_range){ mapping[-1].end, mapping->start });
        if (pages.start < pages.end && (!mapping->readable || mapping->source == TINGE_MAPPED_FILE))
            tinge_conservative_guard(pages);
    }
    return error;
}

bool tinge_program_has_io_ring(void)
{
    return program.has_io_ring;
}

static bool maps_io_ring(void)
{
    for (size_t i = 0; i < program.mappings.count; i++)
        if (program.mappings.items[i].source == TINGE_MAPPED_IO_RING)
            return true;
    return false;
}

static bool contains(tinge_address_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static void note_thread(const tinge_stopped_thread *thread, void *unused)
{
    const tinge_mapping *mapping = tinge_mappings_find(&program.mappings, thread->stack_pointer);
    tinge_address_range bounds = thread->stack;

    (void)unused;
    if (mapping && mapping->source == TINGE_MAPPED_MAIN_STACK)
        bounds = (tinge_address_range){ mapping->start, mapping->end };
    if (!contains(bounds, thread->stack_pointer) || tinge_heap_contains(bounds.start))
        return;

    /* The handler may have run on an alternate stack, which may itself lie within this one. */
    uintptr_t live = tinge_max(thread->stack_pointer - TINGE_RED_ZONE_BYTES, bounds.start);
    if (contains(bounds, thread->frame))
        live = tinge_min(live, thread->frame);
    if (thread->on_alternate_stack || atomic_load_explicit(&switches_stacks, memory_order_relaxed))
        live = bounds.start;
    program.stacks[program.stack_count++] = (stack){ bounds.start, live, bounds.end };
}

static void note_collector_thread(uintptr_t frame, void *unused)
{
    const tinge_mapping *mapping = tinge_mappings_find(&program.mappings, frame);

    (void)unused;
    if (mapping && program.stack_count < program.stack_capacity)
        program.stacks[program.stack_count++] =
            (stack){ tinge_max(mapping->start, frame - COLLECTOR_STACK_BYTES), frame, frame };
}

static void count_thread(const tinge_stopped_thread *thread, void *count)
{
    (void)thread;
    ++*(size_t *)count;
}

/* A Shell sort, since qsort calls malloc. */
static void sort_stacks(stack *stacks, size_t count)
{
    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t i = gap; i < count; i++) {
            stack moved = stacks[i];
            size_t at = i;

            for (; at >= gap && stacks[at - gap].low > moved.low; at -= gap)
                stacks[at] = stacks[at - gap];
            stacks[at] = moved;
        }
    }
}

/* One thread's stack may lie within another's. Then neither is trusted to have a dead part. */
static void merge_overlapping_stacks(void)
{
    size_t count = 0;

    for (size_t i = 0; i < program.stack_count; i++) {
        stack *last = count ? &program.stacks[count - 1] : NULL;

        if (last && program.stacks[i].low < last->high)
            *last = (stack){ last->low, last->low, tinge_max(last->high, program.stacks[i].high) };
        else
            program.stacks[count++] = program.stacks[i];
    }
    program.stack_count = count;
}

static bool note_stacks(void)
{
    size_t most = TINGE_MAX_WORKERS + 2;

    tinge_suspend_each(count_thread, &most);
    if (most > program.stack_capacity) {
        tinge_meta_unmap(program.stacks, program.stack_capacity * sizeof(stack));
        program.stacks = tinge_meta_map(2 * most * sizeof(stack));
        program.stack_capacity = program.stacks ? 2 * most : 0;
    }
    program.stack_count = 0;
    if (!program.stacks)
        return false;
    tinge_suspend_each(note_thread, NULL);
    tinge_suspend_each_exempt(note_collector_thread, NULL);
    sort_stacks(program.stacks, program.stack_count);
    merge_overlapping_stacks();
    return true;
}

typedef struct root_scan {
    tinge_root_pass pass;
    tinge_scanner *scanner;
    const tinge_mapping *mapping;
    size_t next_stack; /* the first that may lie at or above the place that the scan has reached */
    tinge_root_totals totals;
} root_scan;

static bool is_running(const root_scan *scan)
{
    return scan->pass == TINGE_ROOTS_FIRST || scan->pass == TINGE_ROOTS_WRITTEN;
}

/* A JIT may keep a block's only address in an instruction, which may lie across pages. */
static void scan_generated_code(root_scan *scan, tinge_address_range range)
{
    const tinge_mapping *mapping = scan->mapping;

    if (mapping->executable && mapping->source == TINGE_MAPPED_ANONYMOUS)
        tinge_scan_code(scan->scanner, (tinge_address_range){
                                           tinge_max(range.start - sizeof(void *), mapping->start),
                                           tinge_min(range.end + sizeof(void *), mapping->end) });
}

static void scan_pages(tinge_address_range range, void *context)
{
    root_scan *scan = context;

    scan->totals.bytes += range.end - range.start;
    scan_generated_code(scan, range);
    if (tinge_scan_foreign(scan->scanner, range))
        return;

    /* A readable page that fails has been unmapped or cut off its file, and holds nothing. */
    if (is_running(scan))
        tinge_write_watch_disarm(range); /* ROOTS-ARMED */
    else if (!scan->mapping->readable && scan->mapping->source == TINGE_MAPPED_ANONYMOUS)
        scan->totals.missed_pages = true;
}

static tinge_page_backing backing_of(const tinge_mapping *mapping)
{
    if (mapping->shared)
        return TINGE_PAGES_SHARED;
    return mapping->source == TINGE_MAPPED_FILE ? TINGE_PAGES_COPY_OF_FILE : TINGE_PAGES_ANONYMOUS;
}

/* A range that was not watched a moment ago may have been moved here unscanned, armed as it was. */
static bool watch_and_scan(root_scan *scan, tinge_written_query query)
{
    int error = tinge_write_watch_add(query.range);

    program.program_watches |= error == EBUSY;
    query.all = true;
    return !error && tinge_pagemap_each_written(query, scan_pages, scan);
}

/* False if the range has yet to be scanned: a query that fails may have armed some of it. */
static bool scan_watched(root_scan *scan, tinge_address_range range)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    tinge_written_query query = { range, backing_of(scan->mapping), .rearm = is_running(scan) };

    if (!is_running(scan))
        return scan->pass == TINGE_ROOTS_LAST &&
               tinge_pagemap_each_written(query, scan_pages, scan);

    query.range = (tinge_address_range){ tinge_round_up(range.start, page_bytes),
                                         range.end & ~(page_bytes - 1) };
    return (scan->pass == TINGE_ROOTS_WRITTEN &&
            tinge_pagemap_each_written(query, scan_pages, scan)) ||
           watch_and_scan(scan, query);
}

static void scan_range(root_scan *scan, tinge_address_range range)
{
    bool watchable = range.end - range.start >= WORTH_WATCHING_BYTES && !scan->mapping->shared &&
                     !program.program_watches;

    if (watchable ? scan_watched(scan, range) : scan->pass == TINGE_ROOTS_WRITTEN)
        return;
    tinge_pagemap_each_populated(range, backing_of(scan->mapping), scan_pages, scan);
}

/* While threads run, their stacks are left to the pauses: which part is dead is not known. */
static void scan_around_stacks(root_scan *scan, tinge_address_range range)
{
    for (; scan->next_stack < program.stack_count; scan->next_stack++) {
        const stack *next = &program.stacks[scan->next_stack];
        uintptr_t skip_to = is_running(scan) ? next->high : next->live;

        if (next->low >= range.end)
            break;
        if (range.start < next->low)
            scan_range(scan, (tinge_address_range){ range.start, next->low });
        range.start = tinge_max(range.start, skip_to);
        if (skip_to > range.end)
            break;
    }
    if (range.start < range.end)
        scan_range(scan, range);
}

static void scan_around_collector(root_scan *scan, tinge_address_range range)
{
    while (range.start < range.end) {
        uintptr_t boundary;
        bool is_ours = tinge_meta_find(range.start, &boundary);

        boundary = tinge_min(boundary, range.end);
        if (!is_ours)
            scan_around_stacks(scan, (tinge_address_range){ range.start, boundary });
        range.start = boundary;
    }
}

static bool may_hold_roots(const root_scan *scan, const tinge_mapping *mapping)
{
    switch (mapping->source) {
    case TINGE_MAPPED_ANONYMOUS:
        return true;
    case TINGE_MAPPED_FILE:
        return !mapping->shared && (mapping->writable || !mapping->executable);
    case TINGE_MAPPED_MAIN_STACK:
        return !is_running(scan);
    default:
        return false;
    }
}

static void scan_mapping(root_scan *scan, const tinge_mapping *mapping)
{
    uintptr_t heap_end = tinge_blocks.base + tinge_blocks.bytes;

    /* A block with protected pages cannot be handed out again, so it stays. */
    tinge_scan_pin(scan->scanner, tampered_heap(mapping));
    if (!may_hold_roots(scan, mapping))
        return;
    scan->mapping = mapping;
    scan_around_collector(
        scan, (tinge_address_range){ mapping->start, tinge_min(mapping->end, tinge_blocks.base) });
    scan_around_collector(
        scan, (tinge_address_range){ tinge_max(mapping->start, heap_end), mapping->end });
}

/* A stack that is itself a block may have no other pointer to it. */
static void keep_own_stack(const tinge_stopped_thread *thread, void *scanner)
{
    tinge_scan_word(scanner, thread->frame);
    tinge_scan_word(scanner, thread->stack_pointer);
    tinge_scan_word(scanner, thread->thread_pointer);
    tinge_scan_word(scanner, thread->alternate_stack);
}

static void scan_live_stacks(root_scan *scan)
{
    static const tinge_mapping plain = { .readable = true };

    scan->mapping = &plain;
    for (size_t i = 0; i < program.stack_count; i++)
        tinge_pagemap_each_populated(
            (tinge_address_range){ program.stacks[i].live, program.stacks[i].high },
            TINGE_PAGES_ANONYMOUS, scan_pages, scan);
}

static void run_pass(tinge_scanner *scanner, void *context)
{
    root_scan *scan = context;

    scan->scanner = scanner;
    if (!is_running(scan))
        tinge_suspend_each(keep_own_stack, scanner);
    if (scan->pass == TINGE_ROOTS_STACKS) {
        scan_live_stacks(scan);
        return;
    }
    for (size_t i = 0; i < program.mappings.count; i++)
        scan_mapping(scan, &program.mappings.items[i]);
    if (!is_running(scan))
        tinge_scan_swapped_shared(&program.mappings, scanner);
}

static tinge_root_totals scan_roots(tinge_root_pass pass)
{
    root_scan scan = { .pass = pass };

    if (pass == TINGE_ROOTS_FIRST)
        program.program_watches = atomic_load(&watches_itself);
    tinge_conservative_scan(run_pass, &scan);
    return scan.totals;
}

static void scan_what_is_lent(tinge_scanner *scanner, void *unused)
{
    (void)unused;
    tinge_root_regions_scan(scanner);
    tinge_kernel_held_scan(scanner);
}

static void ask_kernel(void)
{
    program.has_io_ring = maps_io_ring() || tinge_threads_may_have_ring();
    tinge_conservative_scan(scan_what_is_lent, NULL);
}

/* Only the mappings that are too big to be left to tinge_write_watch_close(). */
static void unwatch(void)
{
    for (size_t i = 0; !program.program_watches && i < program.mappings.count; i++) {
        const tinge_mapping *mapping = &program.mappings.items[i];
        size_t bytes = mapping->end - mapping->start;
        uintptr_t boundary;

        if (mapping->writable && !mapping->shared && bytes > 2 * TINGE_UNWATCH_STEP_BYTES &&
            bytes < LARGEST_DENSE_BYTES && !tinge_heap_contains(mapping->start) &&
            !tinge_meta_find(mapping->start, &boundary))
            tinge_write_watch_remove((tinge_address_range){ mapping->start, mapping->end },
                                     tinge_workers_rest);
    }
}

static int run_paused(tinge_pause_request *pause)
{
    pause->start_ns = tinge_now_ns();

    int error = tinge_suspend_all(pause->cycle->own_frame);
    if (!error) {
        pause->work(pause);
        tinge_resume_all();
    }
    tinge_count_delay(TINGE_DELAY_PAUSE, pause->start_ns, tinge_now_ns());
    return error;
}

const tinge_program_access tinge_whole_program = { run_paused, survey,     note_stacks,
                                                   scan_roots, ask_kernel, unwatch };
