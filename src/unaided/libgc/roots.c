#include "unaided/libgc/roots.h"

#include "os/mappings.h"
#include "os/write_watch.h"
#include "unaided/libgc/kinds.h"
#include "unaided/libgc/linkage.h"
#include "unaided/libgc/locals.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"
#include "unaided/libgc/table.h"

#include <errno.h>
#include <link.h>

/* Anything smaller is scanned in a pause sooner than the kernel could watch it. */
#define WORTH_WATCHING_BYTES (512 * TINGE_KIB)

typedef int filter_fn(const char *library, void *start, size_t bytes);

/* GC-LOCKED. Each holds tinge_address_range. */
static tinge_gc_table registered = { .entry_bytes = sizeof(tinge_address_range) };
static tinge_gc_array excluded;
static filter_fn *filter;

/* Written by a pause's host, and read by the thread that runs the cycle. */
static tinge_gc_array surveyed;
static bool survey_failed;

static bool
    program_watches; /* it uses userfaultfd itself, so some records of writes are not ours */

TINGE_GC_EXPORT void GC_add_roots(void *start, void *end)
{
    tinge_gc_start();
    if ((uintptr_t)start <= TINGE_GC_VACATED || (uintptr_t)start >= (uintptr_t)end)
        return;

    tinge_gc_lock();
    tinge_address_range *range = tinge_gc_table_find(&registered, (uintptr_t)start);
    if (!range && (range = tinge_gc_table_add(&registered, (uintptr_t)start)))
        range->end = 0;
    if (!range)
        tinge_gc_abort("GC_add_roots found no memory");
    range->end = tinge_max(range->end, (uintptr_t)end);
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_remove_roots(void *start, void *end)
{
    tinge_gc_lock();
    for (tinge_address_range *range = NULL; (range = tinge_gc_table_next(&registered, range));)
        if (range->start >= (uintptr_t)start && range->end <= (uintptr_t)end)
            tinge_gc_table_remove(&registered, range);
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_clear_roots(void)
{
    GC_remove_roots(NULL, (void *)UINTPTR_MAX);
}

TINGE_GC_EXPORT void GC_exclude_static_roots(void *start, void *end)
{
    tinge_address_range range = { (uintptr_t)start, (uintptr_t)end };

    tinge_gc_lock();
    if (range.start < range.end && !tinge_gc_array_add(&excluded, &range, sizeof range))
        tinge_gc_abort("GC_exclude_static_roots found no memory");
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_clear_exclusion_table(void)
{
    tinge_gc_lock();
    excluded.count = 0;
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_register_has_static_roots_callback(filter_fn *wants)
{
    tinge_gc_lock();
    filter = wants;
    tinge_gc_unlock();
}

/* Where the piece that begins at `at` ends, and whether it is excluded. */
static uintptr_t end_of_piece(uintptr_t at, uintptr_t end, bool *is_excluded)
{
    const tinge_address_range *holes = excluded.items;

    for (size_t i = 0; i < excluded.count; i++) {
        *is_excluded = at >= holes[i].start && at < holes[i].end;
        if (*is_excluded)
            return holes[i].end;
        if (holes[i].start > at)
            end = tinge_min(end, holes[i].start);
    }
    return end;
}

static void survey_range(tinge_address_range range)
{
    while (range.start < range.end) {
        bool is_excluded = false;
        tinge_address_range piece = { range.start,
                                      end_of_piece(range.start, range.end, &is_excluded) };

        if (!is_excluded && !tinge_gc_array_add(&surveyed, &piece, sizeof piece))
            survey_failed = true;
        range.start = piece.end;
    }
}

static tinge_address_range range_of(const struct dl_phdr_info *module, const ElfW(Phdr) * segment)
{
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;

    return (tinge_address_range){ start, start + segment->p_memsz };
}

/* What the loader makes read-only can hold no pointer into the heap. */
static tinge_address_range writable_part(const struct dl_phdr_info *module,
                                         tinge_address_range data)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        tinge_address_range fixed = range_of(module, &module->dlpi_phdr[i]);

        if (module->dlpi_phdr[i].p_type == PT_GNU_RELRO && fixed.start <= data.start &&
            fixed.end > data.start)
            data.start = tinge_min(fixed.end, data.end);
    }
    return data;
}

/* The program itself comes first. This library's own data would keep stale addresses alive, but
 * cannot be told from the program's if it is bundled. */
static int survey_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    survey_failed |= !tinge_gc_locals_note(module);
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;

        tinge_address_range data = writable_part(module, range_of(module, segment));
        bool is_ours =
            !tinge_gc_is_bundled && (uintptr_t)&surveyed - data.start < data.end - data.start;
        if (!is_ours && data.start < data.end &&
            (!filter || filter(module->dlpi_name, (void *)data.start, data.end - data.start)))
            survey_range(data);
    }
    return TINGE_GC_GET(GC_no_dls);
}

bool tinge_gc_roots_survey(void)
{
    surveyed.count = 0;
    survey_failed = false;
    tinge_gc_locals_forget();
    dl_iterate_phdr(survey_module, NULL);
    for (tinge_address_range *range = NULL; (range = tinge_gc_table_next(&registered, range));)
        survey_range(*range);
    return !survey_failed;
}

typedef struct root_scan {
    tinge_scanner *scanner;
    tinge_root_pass pass;
    bool is_running;
    bool has_mappings;
    size_t bytes;
} root_scan;

static void scan_directly(root_scan *scan, uintptr_t start, uintptr_t end)
{
    scan->bytes += end - start;
    tinge_scan_words(scan->scanner, (const void *)start, end - start);
}

/* While the program runs, it may remove a range and unmap it. */
static void scan_pages(tinge_address_range pages, void *context)
{
    root_scan *scan = context;

    scan->bytes += pages.end - pages.start;
    if (!tinge_scan_foreign(scan->scanner, pages) && scan->is_running)
        tinge_write_watch_disarm(pages); /* ROOTS-ARMED */
}

/* The page tables tell all about private memory. The heap's pages are armed by other passes. Whole
 * mappings are to be watched, as watching a part would split one and make mremap fail. */
static bool can_be_watched(root_scan *scan, tinge_address_range range, tinge_address_range *whole)
{
    static tinge_mappings mappings;

    if (range.start < tinge_blocks.base + tinge_blocks.bytes && range.end > tinge_blocks.base)
        return false;
    if (!scan->has_mappings && tinge_mappings_read(&mappings, TINGE_OWN_MAPPINGS) != 0)
        return false;
    scan->has_mappings = true;
    *whole = range;
    while (range.start < range.end) {
        const tinge_mapping *mapping = tinge_mappings_find(&mappings, range.start);

        if (!mapping || mapping->shared)
            return false;
        whole->start = tinge_min(whole->start, mapping->start);
        range.start = whole->end = mapping->end;
    }
    return true;
}

/* A query that fails may have armed some of the pages, which are then all scanned. */
static void scan_while_running(root_scan *scan, tinge_address_range pages,
                               tinge_address_range whole)
{
    tinge_written_query query = { pages, TINGE_PAGES_ANONYMOUS, .rearm = true };

    if (program_watches ||
        (scan->pass == TINGE_ROOTS_WRITTEN && tinge_pagemap_each_written(query, scan_pages, scan)))
        return;

    int error = tinge_write_watch_add(whole);
    program_watches |= error == EBUSY;
    query.all = true;
    if (error || !tinge_pagemap_each_written(query, scan_pages, scan))
        tinge_pagemap_each_populated(pages, TINGE_PAGES_ANONYMOUS, scan_pages, scan);
}

static void scan_big_range(root_scan *scan, tinge_address_range range)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    tinge_address_range pages = { tinge_round_up(range.start, page_bytes),
                                  range.end & ~(page_bytes - 1) };
    tinge_written_query query = { pages, TINGE_PAGES_ANONYMOUS, false, false };
    tinge_address_range whole;

    if (!can_be_watched(scan, range, &whole)) {
        if (!scan->is_running)
            scan_directly(scan, range.start, range.end);
    } else if (scan->is_running) {
        scan_while_running(scan, pages, whole);
    } else {
        scan_directly(scan, range.start, pages.start);
        scan_directly(scan, pages.end, range.end);
        if (scan->pass != TINGE_ROOTS_LAST || program_watches ||
            !tinge_pagemap_each_written(query, scan_pages, scan))
            tinge_pagemap_each_populated(pages, TINGE_PAGES_ANONYMOUS, scan_pages, scan);
    }
}

size_t tinge_gc_roots_scan(tinge_scanner *scanner, tinge_root_pass pass)
{
    root_scan scan = { scanner, pass,
                       .is_running = pass == TINGE_ROOTS_FIRST || pass == TINGE_ROOTS_WRITTEN };
    const tinge_address_range *ranges = surveyed.items;

    if (pass == TINGE_ROOTS_FIRST)
        program_watches = false;
    for (size_t i = 0; i < surveyed.count; i++) {
        bool is_big = ranges[i].end - ranges[i].start >= WORTH_WATCHING_BYTES;

        if (is_big && pass != TINGE_ROOTS_STACKS)
            scan_big_range(&scan, ranges[i]);
        else if (!is_big && !scan.is_running)
            scan_directly(&scan, ranges[i].start, ranges[i].end);
    }
    return scan.bytes;
}

/* For a callback of the program's, which runs in a pause. What it pushes is scanned at once. */

static tinge_scanner *scanner_for(const char *caller)
{
    if (!tinge_gc_scanner)
        tinge_gc_abort("%s may be called only from a callback that pushes roots or marks", caller);
    return tinge_gc_scanner;
}

static void push(tinge_scanner *scanner, void *start, void *end)
{
    if (start && (uintptr_t)start < (uintptr_t)end)
        tinge_scan_words(scanner, start, (uintptr_t)end - (uintptr_t)start);
}

TINGE_GC_EXPORT void GC_push_all(void *start, void *end)
{
    push(scanner_for("GC_push_all"), start, end);
}

TINGE_GC_EXPORT void GC_push_conditional(void *start, void *end, int all)
{
    (void)all;
    push(scanner_for("GC_push_conditional"), start, end);
}

/* It is meant for stacks. */
TINGE_GC_EXPORT void GC_push_all_eager(void *start, void *end)
{
    tinge_scanner *scanner = scanner_for("GC_push_all_eager");

    tinge_scan_any_offset(scanner, true);
    push(scanner, start, end);
    tinge_scan_any_offset(scanner, false);
}
