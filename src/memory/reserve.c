/* reserve.c: how much address space the heap gets, and where.
 *
 * Sizes are tried from the generous to the least that will do. For each, a base is sought, and with
 * views one address bit for each color: any bit will do whose view is free, so they need not be
 * neighbours. Everything is held by inaccessible mappings before any of it is replaced. */
#include "memory/reserve.h"

#include "base/log.h"
#include "base/output.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/tables.h"
#include "memory/views.h"
#include "os/machine.h"
#include "os/memory.h"
#include "settings/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <tingegc/stats.h>

/* Without views the colors lie from here up, above any address. */
#define FIRST_UNMAPPED_COLOR_SHIFT 48

/* Higher bases would crowd the stack or a position-independent program. */
#define HIGHEST_BASE_SHIFT 45

/* Below 4 GiB, ordinary integers would look like pointers. */
#define LOWEST_BASE_SHIFT 32

#define UNMAPPED_FINALIZABLE_BIT ((uintptr_t)1 << 62)

/* An encoding may use every bit from here up. */
#define FIRST_HIGH_TAG_SHIFT 47

/* Under torture objects move to addresses that have not been used for long. */
#define LEAST_TORTURED_BYTES (8 * TINGE_GIB)

#define NEARBY_TRIES 4096

/* Heaps leave the rest of the address space to the program, and each but the default one asks for
 * no more than a part of what the others have left of this. */
#define ALL_HEAPS_BYTES ((size_t)96 << 40)
#define PARTS_LEFT 16

TINGE_OF_HEAP tinge_heap_layout tinge_layout_;
TINGE_OF_PROCESS static _Atomic size_t all_held_bytes; /* relaxed: it is only advice */
TINGE_OF_HEAP static size_t held_bytes_;
#define held_bytes TINGE_IN_HEAP(held_bytes_)

typedef struct plan {
    tinge_backing backing;
    unsigned colors;
    bool can_alias;
    tinge_encoding encoding;
} plan;

static size_t whole_granules(size_t bytes)
{
    return bytes & ~(TINGE_GRANULE_BYTES - 1);
}

static size_t power_of_two_from(size_t bytes)
{
    return (size_t)1 << (64 - __builtin_clzll(bytes - 1));
}

/* The old generation's colors come first, since a heap may have no other. */
static void add_color(tinge_heap_layout *layout, unsigned index, uintptr_t bit)
{
    unsigned generation = index < TINGE_COLORS ? TINGE_OLD : TINGE_YOUNG;

    layout->color_bits[generation][index % TINGE_COLORS] = bit;
    layout->generation_colors[generation] |= bit;
    layout->all_colors |= bit;
}

static bool reserve_views(const plan *wanted, tinge_heap_layout *layout)
{
    unsigned found = 0;

    for (uintptr_t bit = layout->offset_mask + 1;
         found < wanted->colors && bit <= (uintptr_t)1 << HIGHEST_BASE_SHIFT; bit <<= 1) {
        if (!(layout->base & bit) &&
            tinge_range_reserve(layout->base | bit, layout->reserved_bytes) == 0)
            add_color(layout, found++, bit);
    }
    return found == wanted->colors;
}

/* How many times its size a heap takes, if its colors lie together. */
static size_t span_factor(const plan *wanted)
{
    if (wanted->encoding.tags)
        return wanted->colors ? (size_t)2 << wanted->colors : 1;
    return wanted->backing == TINGE_BACKING_VIEWS ? (size_t)1 << wanted->colors : 1;
}

static void add_colors_from(uintptr_t first, uintptr_t finalizable, const plan *wanted,
                            tinge_heap_layout *layout)
{
    for (unsigned i = 0; i < wanted->colors; i++)
        add_color(layout, i, first << i);
    layout->finalizable = wanted->colors ? finalizable : 0;
    layout->all_colors |= layout->finalizable;
    layout->free_bits = layout->all_colors | TINGE_LOW_TAG_BITS | wanted->encoding.spare;
}

static int reserve_span(const plan *wanted, tinge_heap_layout *layout)
{
    tinge_encoding encoding = wanted->encoding;
    uintptr_t first_color = layout->offset_mask + 1;

    layout->span_bytes = first_color * span_factor(wanted);
    layout->tags = encoding.tags;
    layout->prefix = encoding.prefix & ~encoding.spare;
    layout->prefix_mask = UINTPTR_MAX << FIRST_HIGH_TAG_SHIFT & ~encoding.spare;
    layout->tag_bits = TINGE_LOW_TAG_BITS | encoding.prefix | encoding.spare;
    layout->box = layout->prefix | (uintptr_t)__builtin_ctzll(encoding.tags);
    add_colors_from(first_color, first_color << wanted->colors, wanted, layout);
    return tinge_range_reserve(layout->base, layout->span_bytes);
}

/* Holds all that a heap at `base` needs, or nothing. */
static int reserve_at(const plan *wanted, uintptr_t base, size_t bytes, tinge_heap_layout *layout)
{
    *layout = (tinge_heap_layout){
        .base = base,
        .offset_mask = power_of_two_from(bytes) - 1,
        .reserved_bytes = bytes,
        .tags = 1,
        .has_views = wanted->backing == TINGE_BACKING_VIEWS,
    };
    if (wanted->encoding.tags)
        return reserve_span(wanted, layout);

    int error = tinge_range_reserve(base, bytes);
    if (error)
        return error;

    if (!layout->has_views) {
        add_colors_from((uintptr_t)1 << FIRST_UNMAPPED_COLOR_SHIFT, UNMAPPED_FINALIZABLE_BIT,
                        wanted, layout);
        layout->stray_colors = layout->all_colors;
        return 0;
    }
    if (!reserve_views(wanted, layout)) {
        tinge_views_unmap(layout);
        return -ENOMEM;
    }
    layout->finalizable = UNMAPPED_FINALIZABLE_BIT;
    layout->all_colors |= layout->finalizable;
    layout->free_bits = layout->all_colors | TINGE_LOW_TAG_BITS;
    return 0;
}

/* Just below where the kernel would put it, which is a part of the address space that exists and
 * that sanitizers allow. Asking for spare room to align in could exceed `ulimit -v`. */
static int reserve_nearby(const plan *wanted, size_t bytes, tinge_heap_layout *layout)
{
    size_t span = power_of_two_from(bytes) * span_factor(wanted);
    size_t sample_bytes = span_factor(wanted) > 1 ? span : bytes;
    long sample =
        tinge_sys_map(0, sample_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (sample < 0)
        return (int)sample;
    tinge_sys_unmap((uintptr_t)sample, sample_bytes);

    uintptr_t highest =
        wanted->encoding.tags ? ((uintptr_t)1 << FIRST_HIGH_TAG_SHIFT) - span : UINTPTR_MAX;
    uintptr_t base = tinge_min((uintptr_t)sample, highest) & ~(span - 1);
    for (unsigned i = 0; i < NEARBY_TRIES && base >> LOWEST_BASE_SHIFT; i++, base -= span) {
        if (reserve_at(wanted, base, bytes, layout) == 0)
            return 0;
    }
    return -EEXIST;
}

/* Bases with few bits set, which leaves the most for colors: 100, 101, 110 and 111 in binary,
 * shifted ever less far until one lies in the address space and is free. */
static int reserve_anywhere(const plan *wanted, size_t bytes, tinge_heap_layout *layout)
{
    size_t span = power_of_two_from(bytes) * (wanted->encoding.tags ? span_factor(wanted) : 1);
    int error = -ENOMEM;

    for (unsigned shift = HIGHEST_BASE_SHIFT; shift >= LOWEST_BASE_SHIFT; shift--) {
        for (uintptr_t top = 4; top < 8; top++) {
            uintptr_t base = top << (shift - 2);
            if (base % span)
                continue;

            error = reserve_at(wanted, base, bytes, layout);
            if (!error)
                return 0;
        }
    }
    return error;
}

static int map_views(const plan *wanted, size_t bytes, int (*share)(const tinge_heap_layout *),
                     tinge_heap_layout *layout)
{
    int error = reserve_anywhere(wanted, bytes, layout);
    if (error && reserve_nearby(wanted, bytes, layout) != 0)
        return error;

    error = share(layout);
    if (error)
        tinge_views_unmap(layout);
    return error;
}

static int map_heap(const plan *wanted, size_t bytes, tinge_heap_layout *layout)
{
    if (wanted->backing != TINGE_BACKING_VIEWS)
        return reserve_nearby(wanted, bytes, layout) == 0 ? 0
                                                          : reserve_anywhere(wanted, bytes, layout);

    if (wanted->can_alias && map_views(wanted, bytes, tinge_views_share_anonymous, layout) == 0)
        return 0;

    int error = map_views(wanted, bytes, tinge_views_share_file, layout);
    layout->is_file = true;
    return error;
}

static unsigned view_count(const plan *wanted)
{
    return wanted->backing == TINGE_BACKING_VIEWS ? wanted->colors + 1 : 1;
}

/* How many times its reservation a heap takes of the address space. */
static size_t held_factor(const plan *wanted)
{
    return wanted->encoding.tags ? span_factor(wanted) : view_count(wanted);
}

/* Under `ulimit -v`, the program's stacks and the collector's tables need their share too. */
static size_t generous_bytes(const plan *wanted, size_t limit_bytes)
{
    size_t bytes = power_of_two_from(limit_bytes * (limit_bytes <= TINGE_GIB ? 4 : 2));
    size_t share = tinge_address_space_left() / 8 * 5 / held_factor(wanted);
    size_t taken = atomic_load_explicit(&all_held_bytes, memory_order_relaxed);
    size_t part =
        (ALL_HEAPS_BYTES - tinge_min(taken, ALL_HEAPS_BYTES)) / PARTS_LEFT / held_factor(wanted);

    if (tinge_heap_number)
        share = tinge_min(share, power_of_two_from(part + 2) / 2);
    if (tinge_config.torture && wanted->colors)
        bytes = tinge_max(bytes, LEAST_TORTURED_BYTES);
    return whole_granules(tinge_min(bytes, share));
}

static void warn_of_failure(const plan *wanted, size_t bytes, int error)
{
    const char *cause = tinge_address_space_left() == SIZE_MAX ? "" : " under ulimit -v";
    const char *reason = error == -EEXIST ? "the addresses are taken" : tinge_error_text(-error);
    const char *remedy = bytes > TINGE_MIN_HEAP_BYTES ? "Lower TINGE_MAX_HEAP"
                                                      : "Allow the process more address space";

    if (wanted->encoding.tags && wanted->colors)
        tinge_warn("cannot reserve %zu times a heap of %zu MiB, as an encoding needs where objects "
                   "move%s: %s. %s, or build in the fixed mode (-DTINGE_MODE_FIXED)",
                   span_factor(wanted), bytes / TINGE_MIB, cause, reason, remedy);
    else if (wanted->backing == TINGE_BACKING_VIEWS)
        tinge_warn("cannot map %u views of a heap of %zu MiB%s: %s. %s, or build in the plain mode "
                   "(-DTINGE_MODE_PLAIN), which needs no views",
                   view_count(wanted), bytes / TINGE_MIB, cause, reason, remedy);
    else
        tinge_warn("cannot reserve a heap of %zu MiB%s: %s. %s", bytes / TINGE_MIB, cause, reason,
                   remedy);
}

static void fit_default_limit(size_t reserved_bytes)
{
    size_t fitting = tinge_max(whole_granules(reserved_bytes / 4 * 3), TINGE_MIN_HEAP_BYTES);

    if (!tinge_config.max_heap_is_default || fitting >= tinge_config.max_heap_bytes)
        return;
    tinge_config.max_heap_bytes = fitting;
    tinge_config.soft_max_heap_bytes = tinge_min(tinge_config.soft_max_heap_bytes, fitting);
    tinge_log("address space is short: the heap's limit is %zu MiB", fitting / TINGE_MIB);
}

bool tinge_reserve_heap(tinge_backing backing, bool generational)
{
    plan wanted = {
        .backing = backing,
        .colors = backing == TINGE_BACKING_COLORLESS ? 0 : (1U + generational) * TINGE_COLORS,
        .encoding = tinge_config.encoding,
        .can_alias = backing == TINGE_BACKING_VIEWS && tinge_views_can_alias(),
    };
    size_t limit = whole_granules(tinge_config.max_heap_bytes);
    TINGE_CHECK(limit && limit <= TINGE_MAX_HEAP_BYTES, "the heap's limit has not been resolved");

    size_t least = tinge_config.max_heap_is_default ? TINGE_MIN_HEAP_BYTES : limit;
    size_t bytes = tinge_max(generous_bytes(&wanted, limit), least);
    tinge_heap_layout layout;

    for (int error; (error = map_heap(&wanted, bytes, &layout)) != 0;) {
        if (bytes == least) {
            warn_of_failure(&wanted, least, error);
            return false;
        }
        bytes = tinge_max(power_of_two_from(bytes) / 2, least);
    }

    tinge_views_seclude(&layout);
    fit_default_limit(bytes);
    tinge_layout = layout;
    held_bytes = bytes * held_factor(&wanted);
    atomic_fetch_add_explicit(&all_held_bytes, held_bytes, memory_order_relaxed);
    return true;
}

void tinge_release_heap(void)
{
    if (tinge_layout.base)
        tinge_views_unmap(&tinge_layout);
    atomic_fetch_sub_explicit(&all_held_bytes, held_bytes, memory_order_relaxed);
    held_bytes = 0;
    tinge_heap_tables_forget();
    tinge_layout = (tinge_heap_layout){ 0 };
}
