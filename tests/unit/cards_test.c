#include "granules.h"
#include "linked/moving/cards.h"
#include "memory/views.h"

#include <pthread.h>

#define CARD TINGE_CARD_BYTES
#define FEW_CARDS ((size_t)64)

static tinge_card_queue queue;

static void start(void)
{
    choose_limit(16 * GRANULE);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true) && tinge_cards_init());
    cr_assert(tinge_views_open(tinge_layout.reserved_bytes));
    tinge_card_queue_flush(&queue);
}

static void start_overlapping(void)
{
    tinge_card.most = FEW_CARDS;
    start();
}

TestSuite(cards, .init = start);
TestSuite(overlapping, .init = start_overlapping);

static uintptr_t at(size_t card)
{
    return tinge_layout.base + card * CARD;
}

static bool is_dirty(size_t card)
{
    return tinge_cards_any_dirty(tinge_card.live, at(card), 1);
}

/* The first 64 cards, one to a bit. */
static uint64_t dirty_bits(void)
{
    uint64_t bits = 0;

    for (size_t card = 0; card < 64; card++)
        bits |= (uint64_t)is_dirty(card) << card;
    return bits;
}

/* Empties a table's queue, counting each card's entries in `times`. Returns how many there were. */
static size_t drain(tinge_card_table *table, unsigned *times)
{
    size_t count = 0;

    for (tinge_card_buffer *buffer; (buffer = tinge_cards_take_buffer(table)); free(buffer))
        for (size_t i = buffer->first; i < TINGE_CARD_BUFFER_ENTRIES; i++, count++)
            times[buffer->entries[i]]++;
    return count;
}

Test(cards, a_card_covers_512_bytes_in_every_view)
{
    cr_assert(tinge_card_dirty(&queue, at(3) + 511));
    cr_assert_eq(dirty_bits(), 1 << 3);
    for (int id = TINGE_YOUNG; id <= TINGE_OLD; id++)
        for (int color = 0; color < TINGE_COLORS; color++)
            cr_assert_not(tinge_card_dirty(&queue, at(3) | tinge_layout.color_bits[id][color]));
    cr_assert_not(tinge_cards_any_dirty(tinge_card.shadow, at(0), 64 * CARD));
}

Test(cards, a_range_dirties_and_tests_every_card_that_it_touches)
{
    tinge_cards_dirty_range(&queue, at(1), 0);
    tinge_cards_dirty_range(&queue, at(4), CARD);
    tinge_cards_dirty_range(&queue, at(9) - 1, CARD + 2);
    cr_assert_eq(dirty_bits(), 1 << 4 | 7 << 8);

    cr_assert_not(tinge_cards_any_dirty(tinge_card.live, at(5), 3 * CARD));
    cr_assert(tinge_cards_any_dirty(tinge_card.live, at(5), 3 * CARD + 1));
    cr_assert(tinge_cards_any_dirty(tinge_card.live, at(5) - 1, 3 * CARD));
    cr_assert_not(tinge_cards_any_dirty(tinge_card.live, at(4) + 8, 0));
}

Test(cards, cleaning_spares_a_card_that_the_range_only_partly_covers)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        size_t from = random_below(&seed, 40 * CARD), bytes = random_below(&seed, 24 * CARD);
        uint64_t expected = 0;

        tinge_cards_clean_range(tinge_card.live, at(0), 64 * CARD);
        for (size_t card = 0; card < 64; card++) {
            if (random_below(&seed, round % 2 ? 2 : 12))
                continue;
            tinge_card_dirty(&queue, at(card));
            if (card * CARD < from || (card + 1) * CARD > from + bytes)
                expected |= (uint64_t)1 << card;
        }
        tinge_cards_clean_range(tinge_card.live, at(0) + from, bytes);
        cr_assert_eq(dirty_bits(), expected, "round %d", round);
    }
}

Test(cards, forgetting_cleans_both_tables)
{
    tinge_card_dirty(&queue, at(1));
    tinge_cards_swap();
    tinge_card_queue_flush(&queue);
    tinge_cards_dirty_range(&queue, at(7), 2 * CARD);

    tinge_cards_forget((tinge_addr){ at(0) }, 8 * CARD);
    cr_assert_eq(dirty_bits(), 1 << 8);
    cr_assert_not(tinge_cards_any_dirty(tinge_card.shadow, at(0), 64 * CARD));
}

Test(cards, clean_words_are_skipped_and_a_dirty_one_is_claimed_once)
{
    tinge_card_table *table = tinge_card.live;

    tinge_card_dirty(&queue, at(8 * 500 + 1));
    tinge_card_dirty(&queue, at(8 * 500 + 7));
    cr_assert_eq(tinge_cards_next_dirty_word(table, 0, 400), 400);
    cr_assert_eq(tinge_cards_next_dirty_word(table, 0, 1000), 500);
    cr_assert_eq(tinge_cards_next_dirty_word(table, 501, 1000), 1000);

    cr_assert_eq(tinge_cards_claim_word(table, 500), UINT64_C(0x0100000000000100));
    cr_assert_eq(tinge_cards_claim_word(table, 500), 0);
    cr_assert_eq(tinge_cards_next_dirty_word(table, 0, 1000), 1000);
}

Test(cards, full_buffers_go_at_once_and_the_rest_at_a_flush)
{
    enum { COUNT = 2 * TINGE_CARD_BUFFER_ENTRIES + 5 };
    unsigned times[COUNT] = { 0 };

    tinge_cards_dirty_range(&queue, at(0), COUNT * CARD);
    tinge_cards_dirty_range(&queue, at(0), COUNT * CARD);
    cr_assert_eq(drain(tinge_card.live, times), COUNT - 5);

    /* The entries belong to the table that was dirtied, though it is the shadow by now. */
    tinge_cards_swap();
    tinge_card_queue_flush(&queue);
    cr_assert_eq(drain(tinge_card.live, times), 0);
    cr_assert_eq(drain(tinge_card.shadow, times), 5);
    for (size_t card = 0; card < COUNT; card++)
        cr_assert_eq(times[card], 1);
    cr_assert_eq(tinge_card.shadow->queued, COUNT);
    cr_assert_eq(tinge_counts.generations[TINGE_OLD].cards_dirtied, COUNT);
    cr_assert(tinge_card_dirty(&queue, at(0)), "the queue did not turn to the live table");
}

enum { RACED_CARDS = 60000, RACERS = 4 };

static void *dirty_all(void *unused)
{
    tinge_card_queue own = { tinge_card.live->cards, 0, NULL };

    tinge_cards_dirty_range(&own, at(0), RACED_CARDS * CARD);
    tinge_card_queue_flush(&own);
    return unused;
}

Test(cards, racing_threads_leave_no_dirty_card_unqueued)
{
    static unsigned times[RACED_CARDS];
    pthread_t threads[RACERS];
    size_t unqueued = 0;

    for (int i = 0; i < RACERS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, dirty_all, NULL), 0);
    for (int i = 0; i < RACERS; i++) {
        drain(tinge_card.live, times);
        pthread_join(threads[i], NULL);
    }
    drain(tinge_card.live, times);
    for (size_t card = 0; card < RACED_CARDS; card++)
        unqueued += !times[card];
    cr_assert_eq(unqueued, 0);
}

Test(overlapping, a_dirty_card_stands_for_every_address_that_maps_to_it)
{
    tinge_card_dirty(&queue, at(5 * FEW_CARDS + 2));
    cr_assert_eq(dirty_bits(), 1 << 2);
    cr_assert(is_dirty(9 * FEW_CARDS + 2));
}

Test(overlapping, a_range_wraps_round_the_table)
{
    tinge_cards_dirty_range(&queue, at(FEW_CARDS - 1), 3 * CARD);
    cr_assert_eq(dirty_bits(), (uint64_t)1 << 63 | 3);

    tinge_cards_claim_word(tinge_card.live, 7);
    cr_assert(tinge_cards_any_dirty(tinge_card.live, at(FEW_CARDS - 5), 5 * CARD + 1));
    cr_assert_not(tinge_cards_any_dirty(tinge_card.live, at(FEW_CARDS - 5), 5 * CARD));
}

Test(overlapping, a_range_longer_than_the_table_queues_each_card_once)
{
    unsigned times[FEW_CARDS] = { 0 };

    tinge_cards_dirty_range(&queue, at(10) + 8, 5 * FEW_CARDS * CARD);
    tinge_card_queue_flush(&queue);
    cr_assert_eq(dirty_bits(), UINT64_MAX);
    cr_assert_eq(drain(tinge_card.live, times), FEW_CARDS);
}

Test(overlapping, only_a_scan_cleans_a_card)
{
    tinge_card_dirty(&queue, at(FEW_CARDS + 2));
    tinge_cards_forget((tinge_addr){ at(0) }, FEW_CARDS * CARD);
    cr_assert(is_dirty(FEW_CARDS + 2));
    tinge_cards_claim_word(tinge_card.live, 0);
    cr_assert_eq(dirty_bits(), 0);
}
