/* The parts of the preloaded collector that need no preloaded process. */
#include "base/clock.h"
#include "blocks/verify.h"
#include "memory/granules.h"
#include "memory/reserve.h"
#include "os/mappings.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "unaided/conservative.h"
#include "unaided/heap_passes.h"
#include "unaided/malloc/growth.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>

static size_t trigger_after(size_t used_mib, size_t reclaimed_mib, tinge_reclaim rule,
                            size_t limit_mib)
{
    tinge_last_cycle last = { .live_bytes = (used_mib - reclaimed_mib) * TINGE_MIB,
                              .reclaimed_bytes = reclaimed_mib * TINGE_MIB };
    tinge_heap_wish wish = { tinge_growth_bytes(last, rule), limit_mib * TINGE_MIB };

    return tinge_trigger_bytes(last.live_bytes, wish, wish.limit_bytes) / TINGE_MIB;
}

Test(trigger, backs_off_when_a_cycle_finds_no_leaks)
{
    cr_assert_eq(trigger_after(0, 0, TINGE_RECLAIM_EITHER, 9999), 32);
    cr_assert_eq(trigger_after(200, 100, TINGE_RECLAIM_EITHER, 9999), 200);
    cr_assert_eq(trigger_after(101, 1, TINGE_RECLAIM_EITHER, 9999), 300);
    cr_assert_eq(trigger_after(101, 1, TINGE_RECLAIM_UNREACHABLE, 9999), 175);
    cr_assert_eq(trigger_after(101, 1, TINGE_RECLAIM_FREED, 160), SIZE_MAX / TINGE_MIB);
}

Test(trigger, leaves_room_below_the_limit_and_never_spins)
{
    cr_assert_eq(trigger_after(100, 0, TINGE_RECLAIM_EITHER, 160), 140);
    cr_assert_gt(trigger_after(159, 0, TINGE_RECLAIM_UNREACHABLE, 160), 170);
}

Test(trigger, pacing_grows_from_nothing_to_a_stall)
{
    const size_t due = 100 * TINGE_MIB;
    uint64_t last_ns = 0;

    cr_assert_eq(tinge_pace_ns(due + 15 * TINGE_MIB, due, TINGE_GIB), 0);
    for (size_t used = due + 18 * TINGE_MIB; used < 2 * due; used += 2 * TINGE_MIB) {
        uint64_t wait_ns = tinge_pace_ns(used, due, TINGE_GIB);
        cr_assert(wait_ns && wait_ns >= last_ns && wait_ns <= 5 * TINGE_MS);
        last_ns = wait_ns;
    }
    cr_assert_eq(last_ns, 5 * TINGE_MS);
    cr_assert_eq(tinge_pace_ns(2 * due + TINGE_MIB, due, TINGE_GIB), UINT64_MAX);
    cr_assert_eq(tinge_pace_ns(due + 16 * TINGE_MIB, due, due + 10 * TINGE_MIB), UINT64_MAX);
}

Test(trigger, a_quiet_program_is_looked_at_ever_less_often)
{
    tinge_last_cycle last = { .live_bytes = TINGE_GIB, .duration_ns = TINGE_SECOND };

    cr_assert(tinge_trigger_unasked(last, TINGE_GIB, 10 * TINGE_SECOND, 1));
    cr_assert_not(tinge_trigger_unasked(last, TINGE_GIB, 10 * TINGE_SECOND, 3));
    cr_assert(tinge_trigger_unasked(last, TINGE_GIB, 400 * TINGE_SECOND, 1000));
    cr_assert_not(tinge_trigger_unasked(last, TINGE_GIB, 400 * TINGE_SECOND, 0));
    cr_assert(tinge_trigger_unasked(last, 2 * TINGE_GIB, 60 * TINGE_SECOND, 0));
}

static int read_listing(tinge_mappings *list, FILE *listing)
{
    char path[64];

    fflush(listing);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(listing));
    return tinge_mappings_read(list, path);
}

Test(mappings, every_line_counts_however_long_or_many)
{
    FILE *listing = tmpfile();
    tinge_mappings list = { 0 };

    fprintf(listing, "1000-2000 rw-p 00000000 08:01 77   /long/%09000d\n", 1);
    fprintf(listing, "2000-3000 rw-s 00000000 00:01 5    /dev/zero (deleted)\n");
    fprintf(listing, "3000-4000 ---p 00000000 00:00 0 \n");
    fprintf(listing, "4000-5000 rw-s 00000000 00:0e 9    anon_inode:[io_uring]\n");
    for (unsigned page = 16; page < 10016; page++)
        fprintf(listing, "%x000-%x000 r-xp 00000000 00:00 0    [stack]\n", page, page + 1);
    cr_assert_eq(read_listing(&list, listing), 0);

    cr_assert_eq(list.count, 10004);
    cr_assert(list.items[0].source == TINGE_MAPPED_FILE && list.items[0].writable);
    cr_assert(list.items[1].source == TINGE_MAPPED_ANONYMOUS && list.items[1].shared);
    cr_assert(list.items[2].source == TINGE_MAPPED_ANONYMOUS && !list.items[2].readable);
    cr_assert_eq(list.items[3].source, TINGE_MAPPED_IO_RING);
    cr_assert_eq(tinge_mappings_find(&list, 0x10fff), &list.items[4]);
    cr_assert_null(tinge_mappings_find(&list, 0x5000));

    fprintf(listing, "not a mapping\n");
    cr_assert_eq(read_listing(&list, listing), EINVAL);
}

static void note_range(tinge_address_range range, void *last)
{
    cr_assert_eq(((tinge_address_range *)last)->end, 0);
    *(tinge_address_range *)last = range;
}

Test(mappings, only_shared_anonymous_memory_with_pages_in_swap_is_named)
{
    FILE *details = tmpfile();
    tinge_address_range found = { 0 };
    char path[64];

    fputs("1000-2000 rw-s 00000000 00:01 5    /dev/zero (deleted)\nSwap:   0 kB\nSwapPss: 4 kB\n"
          "2000-3000 rw-p 00000000 00:00 0 \nSwap:   4 kB\n"
          "3000-9000 rw-s 00000000 00:01 6    /memfd:x (deleted)\nRss: 0 kB\nSwap:   8 kB\n"
          "9000-a000 rw-s 00000000 08:01 7    /data\nSwap:   4 kB\n",
          details);
    fflush(details);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(details));
    cr_assert(tinge_mappings_each_swapped(path, note_range, &found));
    cr_assert(found.start == 0x3000 && found.end == 0x9000);
    cr_assert_not(tinge_mappings_each_swapped("/proc/self/none", note_range, &found));
}

static uintptr_t *parent, *child;

static void scan_parent(tinge_scanner *scanner, void *unused)
{
    (void)unused;
    tinge_scan_word(scanner, (uintptr_t)parent);
}

/* Marks a parent that does not point to its child. */
static void mark_parent(void)
{
    cr_redirect_stderr();
    tinge_settings_default(&tinge_config);
    tinge_config.max_heap_bytes = tinge_config.soft_max_heap_bytes = 16 * TINGE_MIB;
    tinge_config.workers = 1;
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, false) &&
              tinge_granules_init(TINGE_COMMIT_LAZY) && tinge_blocks_init(false) &&
              tinge_conservative_init() && tinge_pagemap_open() == 0);

    tinge_block_cache *cache = tinge_block_cache_create(0, true);
    parent = tinge_blocks_alloc(cache, 32, 16);
    child = tinge_blocks_alloc(cache, 32, 16);
    tinge_kind_rules[0] =
        (tinge_kind_rule){ .condemned = TINGE_BLOCK_IN_USE, .scanned = TINGE_BLOCK_IN_USE };
    tinge_blocks_freeze();
    tinge_conservative_begin();
    tinge_conservative_condemn();
    tinge_conservative_scan(scan_parent, NULL);
    cr_assert(tinge_conservative_drain(UINT64_MAX));
    cr_assert_eq(tinge_conservative_take_totals().blocks, 1);
}

TestSuite(fixed_verify, .init = mark_parent);

Test(fixed_verify, passes_a_sound_heap)
{
    tinge_blocks_verify_spans();
    tinge_conservative_verify();
}

Test(fixed_verify, catches_a_write_that_marking_missed, .signal = SIGABRT)
{
    *parent = (uintptr_t)child;
    tinge_conservative_verify();
}

Test(fixed_verify, catches_a_block_that_is_free_and_in_use, .signal = SIGABRT)
{
    tinge_span *span = tinge_span_at((uintptr_t)parent);

    span->available[0] |= 1;
    span->available_count++;
    tinge_blocks_verify_spans();
}
