/* The page table, live maps, start maps and forwarding tables, on pages built by hand. */
#include "granules.h"
#include "linked/moving/cards.h"
#include "linked/moving/forward.h"

#define MOST_OBJECTS 20000

typedef struct pair {
    long first, second;
} pair;

typedef struct wide {
    _Alignas(16) long value;
} wide;

static const tinge_type pair_type = TINGE_TYPE(pair);
static const tinge_type wide_type = TINGE_TYPE(wide);
static const tinge_type longs_type = TINGE_ARRAY_TYPE(long);

static struct {
    tinge_addr at[MOST_OBJECTS];
    size_t count;
} made, visited;

static void start(void)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, 64);
    tinge_generations_init();
    cr_assert(tinge_page_table_init() && tinge_cards_init() && tinge_forward_init());
}

TestSuite(page, .init = start);
TestSuite(live_map, .init = start);
TestSuite(forward, .init = start);

static tinge_page *young_page(tinge_page_kind kind, size_t granules)
{
    return tinge_page_create(take(granules), kind, tinge_young, 0);
}

static void note_visit(tinge_addr object, void *unused)
{
    (void)unused;
    visited.at[visited.count++] = object;
}

/* Cuts a buffer, and fills some of it as the inline allocator would, with random objects whose
 * payloads look like headers. */
static void fill_buffer(tinge_page *page, size_t units, uint64_t *seed)
{
    const tinge_type *types[] = { &pair_type, &wide_type, &longs_type };
    tinge_addr free;
    size_t bytes = tinge_page_bump(page, units * TINGE_UNIT_BYTES, units * TINGE_UNIT_BYTES, &free);
    uintptr_t limit = free.at + bytes;
    uintptr_t end = limit - random_below(seed, 300);
    uintptr_t used = free.at;

    tinge_starts_note_buffer(page, free, bytes);
    for (;;) {
        const tinge_type *type = types[random_below(seed, 3)];
        tinge_shape shape = tinge_shape_for(type, type->element_bytes ? random_below(seed, 90) : 0);
        tinge_addr object = tinge_page_place(TINGE_PAGE_SMALL, free, shape);

        free = tinge_addr_plus(object, shape.payload_bytes);
        if (free.at > end)
            break;
        tinge_object_write_prefix(object, shape);
        for (uintptr_t at = object.at; at < free.at; at += 8)
            *(const tinge_type **)at = &pair_type;
        made.at[made.count++] = object;
        used = free.at;
    }
    /* What was never zeroed lies behind a marker. */
    if (units % 2 && used + 16 <= limit) {
        for (uintptr_t at = used; at < limit; at += 8)
            *(const tinge_type **)at = &pair_type;
        *(uintptr_t *)used = TINGE_END_OF_RUN;
    }
}

static tinge_page *filled_page(void)
{
    tinge_page *page = young_page(TINGE_PAGE_SMALL, 1);
    uint64_t seed = 11;

    for (size_t units = 1; units <= 4; units++)
        fill_buffer(page, units, &seed);
    return page;
}

/* As a mark that finds every third object would leave the page. */
static void survive_by_thirds(tinge_page *page)
{
    for (size_t i = 0; i < made.count; i += 3, page->live_objects++)
        tinge_map_set(page->marks, tinge_map_bit(page, made.at[i]));
    tinge_starts_take_marks(page);
}

static uintptr_t found_at(tinge_page *page, uintptr_t inside)
{
    tinge_addr object;

    return tinge_page_find_object(page, (tinge_addr){ inside }, &object) ? object.at : 0;
}

Test(page, every_granule_leads_to_its_page_and_its_generation)
{
    tinge_page *small = young_page(TINGE_PAGE_SMALL, 1);
    tinge_page *large = young_page(TINGE_PAGE_LARGE, 3);
    tinge_addr last = tinge_addr_plus(large->start, large->bytes - 1);

    cr_assert(tinge_page_of(last) == large && tinge_generation_at(last) == tinge_young);
    tinge_page_promote(large, TINGE_GRANULE_OLD);
    cr_assert_eq(tinge_generation_at(last), tinge_old);
    cr_assert_eq(tinge_generation_bytes(tinge_young), GRANULE);
    cr_assert_eq(tinge_generation_bytes(tinge_old), 3 * GRANULE);
    cr_assert(tinge_page_next(NULL, tinge_old) == large && !tinge_page_next(large, tinge_old));
    cr_assert(tinge_page_next(NULL, tinge_young) == small && !tinge_page_next(small, tinge_young));

    tinge_page_free(large);
    cr_assert(!tinge_generation_at(last) && !tinge_page_next(NULL, tinge_old));
    cr_assert_eq(tinge_granules_used_bytes(), GRANULE);
}

Test(page, a_page_is_new_until_its_own_generation_starts_a_mark)
{
    tinge_page *page = young_page(TINGE_PAGE_SMALL, 1);

    tinge_generation_flip_to_mark(tinge_old);
    cr_assert(tinge_is_marked(tinge_young, page->start));
    tinge_generation_flip_to_mark(tinge_young);
    cr_assert_not(tinge_is_marked(tinge_young, page->start));
    tinge_page_promote(page, TINGE_GRANULE_OLD);
    cr_assert(tinge_is_marked(tinge_old, page->start));
}

Test(page, only_the_last_piece_can_be_given_back)
{
    tinge_page *page = young_page(TINGE_PAGE_SMALL, 1);
    tinge_addr first, second;

    cr_assert_eq(tinge_page_bump(page, 8, 4096, &first), 4096);
    cr_assert_eq(tinge_page_bump(page, GRANULE, GRANULE, &second), 0);
    cr_assert_eq(tinge_page_bump(page, 8, GRANULE, &second), GRANULE - 4096);
    tinge_page_unbump(page, first, second);
    cr_assert_eq(page->top, GRANULE);
    tinge_page_unbump(page, second, tinge_addr_plus(page->start, GRANULE));
    cr_assert_eq(page->top, 4096);
}

Test(live_map, a_bit_is_set_once_and_found_again)
{
    uint64_t map[4] = { 0 };

    cr_assert(tinge_map_set(map, 63) && tinge_map_set(map, 192) && !tinge_map_set(map, 63));
    cr_assert(tinge_map_test(map, 63) && !tinge_map_test(map, 64));
    cr_assert_eq(tinge_map_next(map, 0, 256), 63);
    cr_assert_eq(tinge_map_next(map, 0, 63), TINGE_NO_BIT);
    cr_assert_eq(tinge_map_next(map, 64, 256), 192);
    cr_assert_eq(tinge_map_next(map, 193, 256), TINGE_NO_BIT);
}

Test(live_map, a_walk_of_buffers_meets_exactly_their_objects)
{
    tinge_page_each_object(filled_page(), note_visit, NULL);
    cr_assert_gt(made.count, 1000);
    cr_assert_eq(memcmp(&made, &visited, sizeof made), 0);
}

Test(live_map, any_byte_of_a_payload_leads_to_its_object_and_no_other_does)
{
    tinge_page *page = filled_page();
    size_t wrong = 0;

    for (size_t i = made.count; i--;) {
        uintptr_t at = made.at[i].at, end = at + tinge_shape_of(made.at[i]).payload_bytes;

        wrong += found_at(page, at) != at || found_at(page, end - 1) != at ||
                 found_at(page, at - 1) || found_at(page, end);
    }
    cr_assert_eq(wrong, 0);
    cr_assert_not(found_at(page, page->start.at + GRANULE - 1));
}

Test(live_map, the_starts_are_the_last_marks_and_last_through_the_next)
{
    tinge_page *page = filled_page();
    size_t wrong = 0;

    cr_assert(found_at(page, made.at[1].at));
    survive_by_thirds(page);
    cr_assert_eq(tinge_map_next(page->marks, 0, GRANULE / 8), TINGE_NO_BIT);
    tinge_map_set(page->marks, tinge_map_bit(page, made.at[0]));

    tinge_page_each_object(page, note_visit, NULL);
    cr_assert_eq(visited.count, (made.count + 2) / 3);
    for (size_t i = 0; i < made.count; i++)
        wrong += found_at(page, made.at[i].at) != (i % 3 ? 0 : made.at[i].at);
    cr_assert_eq(wrong, 0);
}

Test(live_map, a_page_starts_with_clear_maps_whatever_was_there)
{
    tinge_page *page = filled_page();
    tinge_addr first = page->start;

    survive_by_thirds(page);
    tinge_page_free(page);
    page = young_page(TINGE_PAGE_SMALL, 1);
    cr_assert_eq(page->start.at, first.at);
    cr_assert_eq(tinge_map_next(page->marks, 0, GRANULE / 8), TINGE_NO_BIT);
    cr_assert_eq(tinge_map_next(page->starts, 0, GRANULE / 8), TINGE_NO_BIT);
}

Test(live_map, the_end_of_a_medium_or_large_object_leads_to_its_start)
{
    for (tinge_page_kind kind = TINGE_PAGE_MEDIUM; kind <= TINGE_PAGE_LARGE; kind++) {
        tinge_page *page = young_page(kind, 4);
        tinge_shape shape = tinge_shape_for(&longs_type, 4 * TINGE_MIB / 8);
        tinge_addr block = tinge_addr_plus(page->start, kind == TINGE_PAGE_MEDIUM ? 3 * 4096 : 0);
        tinge_addr object = tinge_page_place(kind, block, shape);

        tinge_object_write_prefix(object, shape);
        tinge_starts_add(page, object);
        cr_assert_eq(found_at(page, object.at + 4 * TINGE_MIB - 1), object.at);
        cr_assert_not(found_at(page, object.at + 4 * TINGE_MIB) || found_at(page, block.at));
    }
}

static bool widely;

static tinge_forwarding *table_for(tinge_page *page)
{
    cr_assert(tinge_forward_reserve(tinge_young, tinge_forward_bytes(page, widely), true));
    return tinge_forward_create(tinge_young, page, widely);
}

static tinge_forwarding *table_of_thirds(void)
{
    tinge_page *page = filled_page();

    survive_by_thirds(page);
    return table_for(page);
}

static void retire(tinge_generation *generation)
{
    generation->phase = TINGE_PHASE_MARK_COMPLETED;
    tinge_forward_retire(generation);
}

Test(forward, each_live_object_has_its_own_entry_even_once_the_page_is_gone)
{
    tinge_forwarding *table = table_of_thirds();
    size_t wrong = 0;

    tinge_page_free(table->page);
    for (size_t i = 0; i < made.count; i++) {
        tinge_addr object = { 0 };

        tinge_forward_find_object(table, tinge_addr_plus(made.at[i], 7), &object);
        wrong += object.at != made.at[i / 3 * 3].at ||
                 tinge_forward_rank_of(table, object).index != i / 3 ||
                 tinge_forward_read(table, (tinge_forward_rank){ i / 3 }).at != 0;
    }
    cr_assert_eq(wrong, 0);
    cr_assert_not(tinge_forward_find_object(table, table->start, &visited.at[0]));
}

Test(forward, the_last_live_object_is_found_across_any_stretch_of_dead_ones)
{
    enum { EVERY = 97 };
    tinge_page *page = filled_page();
    size_t wrong = 0;

    cr_assert_gt(made.count, 10 * EVERY);
    for (size_t i = EVERY; i < made.count; i += EVERY) {
        tinge_map_set(page->marks, tinge_map_bit(page, made.at[i]));
        page->live_objects++;
    }
    tinge_starts_take_marks(page);

    tinge_forwarding *table = table_for(page);
    for (size_t i = 0; i < made.count; i++) {
        tinge_addr object = { 0 };

        tinge_forward_find_object(table, made.at[i], &object);
        wrong += object.at != (i < EVERY ? 0 : made.at[i / EVERY * EVERY].at);
    }
    cr_assert_eq(wrong, 0);
}

static void check_that_the_first_copy_stays(void)
{
    tinge_forwarding *table = table_of_thirds();
    tinge_forward_rank rank = tinge_forward_rank_of(table, made.at[3]);

    cr_assert_eq(tinge_forward_publish(table, rank, made.at[1]).at, made.at[1].at);
    cr_assert_eq(tinge_forward_publish(table, rank, made.at[2]).at, made.at[1].at);
    cr_assert_eq(tinge_forward_read(table, rank).at, made.at[1].at);
    cr_assert_not(tinge_forward_read(table, (tinge_forward_rank){ 0 }).at ||
                  tinge_forward_read(table, (tinge_forward_rank){ 2 }).at);
}

Test(forward, the_first_copy_to_be_published_stays)
{
    check_that_the_first_copy_stays();
}

Test(forward, the_first_copy_stays_in_a_wide_table_too)
{
    widely = true;
    check_that_the_first_copy_stays();
}

Test(forward, only_a_wide_table_reaches_past_32_gib)
{
    tinge_forwarding *narrow = table_of_thirds();
    tinge_addr far = tinge_addr_plus(narrow->start, 32 * TINGE_GIB);

    tinge_layout.reserved_bytes = 64 * TINGE_GIB; /* nothing out there is touched */
    cr_assert(
        tinge_forward_reaches(narrow, tinge_offset_to_addr((tinge_offset){ 31 * TINGE_GIB })));
    cr_assert_not(tinge_forward_reaches(narrow, far));

    retire(tinge_young);
    widely = true;
    tinge_forwarding *table = table_for(narrow->page);
    cr_assert(tinge_forward_reaches(table, far));
    tinge_forward_publish(table, (tinge_forward_rank){ 1 }, far);
    cr_assert_eq(tinge_forward_read(table, (tinge_forward_rank){ 1 }).at, far.at);
}

Test(forward, a_table_covers_its_whole_page_in_its_own_generation_until_it_is_retired)
{
    tinge_page *page = young_page(TINGE_PAGE_MEDIUM, 3);
    tinge_addr last = tinge_addr_plus(page->start, page->bytes - 1);
    tinge_forwarding *table = table_for(page);

    cr_assert_eq(tinge_forwarding_at(tinge_young, last), table);
    cr_assert_null(tinge_forwarding_at(tinge_old, last));
    retire(tinge_old);
    cr_assert_eq(tinge_forwarding_at(tinge_young, page->start), table);
    retire(tinge_young);
    cr_assert_not(tinge_forwarding_at(tinge_young, page->start) ||
                  tinge_forwarding_at(tinge_young, last));
}

Test(forward, reused_memory_makes_an_empty_table_and_trimming_spares_one_in_use)
{
    tinge_forwarding *table = table_of_thirds();
    tinge_page *page = table->page;
    tinge_forward_rank last = { page->live_objects - 1 };

    tinge_forward_publish(table, last, made.at[1]);
    tinge_forward_create(tinge_young, page, widely);
    retire(tinge_young);
    table = table_for(page);
    cr_assert_eq(tinge_forward_publish(table, last, made.at[2]).at, made.at[2].at);

    tinge_forward_trim(tinge_young, &TINGE_ENDLESS_STEP);
    cr_assert_eq(tinge_forward_read(table, last).at, made.at[2].at);
}
