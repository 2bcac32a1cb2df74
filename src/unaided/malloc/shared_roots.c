#include "unaided/malloc/shared_roots.h"

#include "base/clock.h"
#include "base/sys.h"

/* The disk gets about two seconds in all. */
#define FIRST_WAIT_NS (500 * TINGE_US)
#define MOST_TRIES 12

static void scan_pages(tinge_address_range pages, void *scanner)
{
    tinge_scan_foreign(scanner, pages);
}

static void fetch(tinge_address_range pages, void *any)
{
    *(bool *)any = true;
    tinge_sys_advise(pages.start, pages.end - pages.start, MADV_WILLNEED);
}

/* Returns whether any may have been in swap. */
static bool fetch_all(void)
{
    bool any = false;

    return !tinge_mappings_each_swapped(TINGE_OWN_MAPPING_DETAILS, fetch, &any) || any;
}

static bool is_shared_root(const tinge_mapping *mapping)
{
    return mapping->shared && mapping->source == TINGE_MAPPED_ANONYMOUS;
}

static void scan_all(const tinge_mappings *mappings, tinge_scanner *scanner, bool populated_only)
{
    for (const tinge_mapping *each = mappings->items; each < mappings->items + mappings->count;
         each++) {
        tinge_address_range pages = { each->start, each->end };

        if (is_shared_root(each) && populated_only)
            tinge_pagemap_each_populated(pages, TINGE_PAGES_SHARED, scan_pages, scanner);
        else if (is_shared_root(each))
            scan_pages(pages, scanner);
    }
}

/* A page that has been fetched counts as in swap until it is read. A scan is whole if none did so
 * either before or after it. */
void tinge_scan_swapped_shared(const tinge_mappings *mappings, tinge_scanner *scanner)
{
    bool has_any = false;

    for (size_t i = 0; i < mappings->count; i++)
        has_any |= is_shared_root(&mappings->items[i]);
    if (!has_any || !tinge_swap_is_in_use())
        return;

    bool before = fetch_all();
    for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
        if (before)
            tinge_sleep_ns(FIRST_WAIT_NS << tries);
        scan_all(mappings, scanner, true);

        bool after = fetch_all();
        if (!before && !after)
            return;
        before = after;
    }
    scan_all(mappings, scanner, false);
}
