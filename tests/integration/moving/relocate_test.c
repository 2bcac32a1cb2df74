/* Moving objects: the race to copy, compaction in place, and the three sizes of page. */
#include "fixture.h"
#include "linked/moving/relocate.h"

TestSuite(relocate, .init = start_heap);

Test(relocate, a_medium_page_gives_back_the_granules_that_it_never_used)
{
    put(0, tinge_alloc_bytes(self, 2 * TINGE_MIB - 4 * TINGE_KIB));
    const tinge_page *page = page_of(get(0));
    cr_assert(page->kind == TINGE_PAGE_MEDIUM && page->bytes > TINGE_GRANULE_BYTES);

    run_cycle();
    cr_assert_eq(page_of(get(0)), page, "a full page was evacuated");
    cr_assert_eq(tinge_granules_used_bytes(), TINGE_GRANULE_BYTES);
}

Test(relocate, a_mutator_that_gets_there_first_makes_the_copy_that_stays)
{
    put(0, make_list(10, 0));
    tinge_addr from = peek(&roots[0]);

    run_to(TINGE_HOLD_RELOCATE_STARTED);
    cr_assert_eq(stats().relocated_objects, 0);
    cell *head = get(0);
    tinge_addr to = addr_of(head);
    cr_assert_neq(to.at, from.at);
    tinge_store(self, &head->other, make(99));
    finish_cycle();

    cr_assert_eq(stats().mutator_relocated_objects, 1);
    cr_assert_eq(stats().relocated_objects, 10);
    cr_assert_eq(stats().relocated_bytes, 10 * CELL_BYTES);
    head = get(0);
    cr_assert_eq(addr_of(head).at, to.at);
    assert_cell(tinge_load(self, &head->other), 99);
    assert_list(head, 10);
}

static void load_and_change(void *unused)
{
    (void)unused;
    ((cell *)get(0))->value = 2;
}

/* Goes on as a thread does that found the object's entry empty a moment ago. */
static tinge_addr relocate_late(tinge_addr from)
{
    tinge_forwarding *table = tinge_forwarding_at(tinge_nursery(), from);

    return tinge_relocate_unmoved(tinge_agent_of(tinge_self), table, from,
                                  tinge_forward_rank_of(table, from));
}

Test(relocate, a_mutator_that_loses_the_race_takes_the_winners_copy_and_drops_its_own)
{
    helper winner;

    put(0, make(1));
    tinge_addr from = peek(&roots[0]);
    run_to(TINGE_HOLD_RELOCATE_STARTED);
    start_attached(&winner, load_and_change, NULL);
    join(&winner);
    size_t top = page_of(get(0))->top;

    cr_assert_eq(relocate_late(from).at, addr_of(get(0)).at);
    assert_cell(get(0), 2);
    cr_assert_eq(page_of(get(0))->top, top, "the losing copy's space was not given back");
    finish_cycle();
    cr_assert_eq(stats().relocated_objects, 1);
}

Test(relocate, a_mutator_that_comes_after_the_page_is_gone_does_not_read_it)
{
    put(0, make(1));
    tinge_addr from = peek(&roots[0]);
    run_cycle();
    *tinge_header_of(from) = 0;

    assert_cell(tinge_addr_pointer(relocate_late(from)), 1);
    cr_assert_eq(stats().mutator_relocated_objects, 0);
}

enum { RACERS = 4, RACED_CELLS = 20000 };

static void count_on_each_cell(void *unused)
{
    (void)unused;
    for (cell *at = get(0); at; at = tinge_load(self, &at->next))
        __atomic_fetch_add(&at->value, 1, __ATOMIC_RELAXED); /* the join orders the sums */
}

Test(relocate, racing_threads_and_workers_agree_on_one_copy)
{
    helper racers[RACERS];
    long expected = RACERS;

    put(0, make_list(RACED_CELLS, 100));
    run_to(TINGE_HOLD_RELOCATE_STARTED);
    for (int i = 0; i < RACERS; i++)
        start_attached(&racers[i], count_on_each_cell, NULL);
    AWAIT(stats().mutator_relocated_objects > 0);
    finish_cycle();
    for (int i = 0; i < RACERS; i++)
        join(&racers[i]);

    for (cell *at = get(0); at; at = tinge_load(self, &at->next))
        assert_cell(at, expected++);
    cr_assert_eq(expected, RACERS + RACED_CELLS);
    cr_assert_eq(stats().relocated_objects, RACED_CELLS);
}

Test(relocate, sparse_pages_are_packed_and_dense_ones_stay)
{
    put(0, make_list(CELLS_PER_PAGE, 0));
    put(1, make_list(8000, 1000));
    tinge_addr dense = peek(&roots[0]);
    cr_assert_geq(stats().used_bytes, 5 * TINGE_GRANULE_BYTES);

    run_cycle();
    cr_assert_eq(peek(&roots[0]).at, dense.at);
    cr_assert_eq(stats().relocated_objects, 8000);
    cr_assert_eq(stats().used_bytes, 2 * TINGE_GRANULE_BYTES);
    assert_list(get(0), CELLS_PER_PAGE);
    assert_list(get(1), 8000);
}

Test(relocate, an_emptied_page_is_reused_while_stale_slots_still_point_into_it)
{
    put(0, make_list(100, 0));
    tinge_addr from = peek(&roots[0]);
    run_cycle();

    while (!tinge_generation_at(from))
        make_garbage(TINGE_GRANULE_BYTES);
    make_garbage(TINGE_GRANULE_BYTES / 4);
    cr_assert_eq(tinge_colored_strip((tinge_colored){ tinge_slot_read(&roots[0]) }).at, from.at);
    cr_assert_neq(((cell *)tinge_addr_pointer(from))->value, 0, "the old copy is still there");
    assert_list(get(0), 100);
}

Test(relocate, each_size_of_object_gets_its_kind_of_page)
{
    const struct {
        size_t bytes;
        tinge_page_kind kind;
    } sizes[] = {
        { 0, TINGE_PAGE_SMALL },
        { 256 * TINGE_KIB, TINGE_PAGE_SMALL },
        { 256 * TINGE_KIB + 1, TINGE_PAGE_MEDIUM },
        { 4 * TINGE_MIB, TINGE_PAGE_MEDIUM },
        { 4 * TINGE_MIB + 1, TINGE_PAGE_LARGE },
    };
    tinge_addr before[5];

    for (int i = 0; i < 5; i++) {
        put(i, memset(tinge_alloc_bytes(self, sizes[i].bytes), 'a' + i, sizes[i].bytes));
        cr_assert_eq(page_of(get(i))->kind, sizes[i].kind);
        before[i] = peek(&roots[i]);
    }
    /* Garbage for the page of the largest medium object. */
    cr_assert_eq(page_of(tinge_alloc_bytes(self, 2 * TINGE_MIB)), page_of(get(3)));
    run_cycle();
    for (int i = 0; i < 5; i++) {
        const char *bytes = get(i);

        cr_assert_eq(addr_of(bytes).at == before[i].at, sizes[i].kind == TINGE_PAGE_LARGE,
                     "object %d: only a large one stays", i);
        cr_assert_eq(page_of(bytes)->kind, sizes[i].kind);
        cr_assert_eq(tinge_length(bytes), sizes[i].bytes);
        cr_assert(!i || (*bytes == 'a' + i && !memcmp(bytes, bytes + 1, sizes[i].bytes - 1)));
        put(i, NULL);
    }
    tinge_collect(self);
    cr_assert_eq(stats().used_bytes, 0);
}

Test(relocate, reused_memory_of_every_size_comes_back_zeroed)
{
    const size_t sizes[] = { 200 * TINGE_KIB, MEDIUM_BYTES, LARGE_BYTES };

    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 3; i++) {
            char *bytes = tinge_alloc_bytes(self, sizes[(i + round) % 3]);
            size_t length = tinge_length(bytes);

            cr_assert(!*bytes && !memcmp(bytes, bytes + 1, length - 1));
            memset(bytes, 0xff, length);
        }
        run_cycle();
    }
}

static void start_small_heap(void)
{
    set("TINGE_MAX_HEAP", "24M");
    set("TINGE_WORKERS", "1");
    start_heap();
}

TestSuite(in_place, .init = start_small_heap);

Test(in_place, with_no_free_page_one_is_compacted_and_the_others_move_into_it)
{
    put(0, make_list(6000, 1000));
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    exhaust_pages();
    finish_cycle();

    cr_assert_eq(stats().in_place_pages, 1);
    cr_assert_eq(tinge_generation_bytes(tinge_young) + tinge_generation_bytes(tinge_old),
                 TINGE_GRANULE_BYTES);
    assert_list(get(0), 6000);
    tinge_collect(self);
    assert_list(get(0), 6000);
}

Test(in_place, a_mutator_with_no_room_compacts_the_page_itself)
{
    put(0, make_list(100, 1000));
    tinge_page *page = page_of(get(0));
    run_to(TINGE_HOLD_RELOCATE_STARTED);
    exhaust_pages();

    cr_assert_eq(page_of(get(0)), page);
    cr_assert_eq(stats().in_place_pages, 1);
    cr_assert_eq(stats().mutator_relocated_objects, 100);
    cr_assert_eq(stats().stalls, 1);
    cr_assert_eq(page->top, 100 * CELL_BYTES);
    finish_cycle();
    assert_list(get(0), 100);
}

typedef struct wide {
    _Alignas(16) long value;
} wide;

Test(in_place, hashes_and_alignment_survive_the_shortest_slides)
{
    enum { COUNT = 300 };
    static const tinge_type wide_type = TINGE_TYPE(wide);
    uint64_t hashes[COUNT];

    put(0, tinge_alloc_refs(self, COUNT));
    for (long i = 0; i < COUNT; i++) {
        if (i % 7 == 1)
            tinge_alloc_bytes(self, 8);

        long *value = i % 2 ? tinge_alloc(self, &wide_type) : tinge_alloc_bytes(self, 48);
        *value = i;
        hashes[i] = tinge_identity_hash(self, value);
        tinge_store(self, &((tinge_ref *)get(0))[i], value);
    }
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    exhaust_pages();
    finish_cycle();

    cr_assert_eq(stats().in_place_pages, 1);
    cr_assert_gt(stats().relocated_objects, 0);
    for (long i = 0; i < COUNT; i++) {
        const long *value = tinge_load(self, &((tinge_ref *)get(0))[i]);

        cr_assert(*value == i && tinge_identity_hash(self, value) == hashes[i] &&
                      (i % 2 == 0 || (uintptr_t)value % 16 == 0),
                  "object %ld", i);
    }
}

Test(in_place, a_medium_object_slides_over_itself)
{
    tinge_alloc_bytes(self, MEDIUM_BYTES);
    size_t *words = tinge_alloc_bytes(self, 2 * MEDIUM_BYTES);
    TINGE_FRAME(self, words);
    tinge_page *page = page_of(words);

    for (size_t i = 0; i < 2 * MEDIUM_BYTES / sizeof *words; i++)
        words[i] = i;
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    exhaust_pages();
    finish_cycle();

    size_t right = 0;
    while (right < 2 * MEDIUM_BYTES / sizeof *words && words[right] == right)
        right++;
    cr_assert_eq(right, 2 * MEDIUM_BYTES / sizeof *words);
    cr_assert_eq(addr_of(words).at, page->start.at + TINGE_BLOCK_PREFIX_BYTES);
}

Test(in_place, a_local_that_is_registered_twice_is_forwarded_once)
{
    /* The third cell slides to where the second was, which has a forwarding entry of its own. */
    make(0);
    put(0, make(1));
    cell *local = make(2);
    TINGE_FRAME(self, local, local);
    tinge_addr second = peek(&roots[0]);

    run_to(TINGE_HOLD_PAGES_CHOSEN);
    exhaust_pages();
    finish_cycle();
    assert_cell(local, 2);
    cr_assert_eq(addr_of(local).at, second.at);
}
