/* ranged_test.c: types whose elements a trace_range function finds. Only the test's thread works.
 */
#include "fixture.h"
#include "linked/moving/cards.h"

#define LARGE 200000 /* entries: too many for the table to be copied */
#define SMALL 1000

TestSuite(ranged, .timeout = 120);

/* Its size does not divide a card's. Only every third entry's `value` is a slot, and the others
 * hold what would be a wild pointer. */
typedef struct entry {
    long key;
    tinge_ref value;
    long spare;
} entry;

typedef struct table {
    tinge_ref owner;
    entry entries[];
} table;

#define NOT_A_POINTER (~(uintptr_t)7)

static struct {
    size_t calls, entries, widest;
    unsigned char times[LARGE];
} asked;

static void trace_entries(void *object, size_t first, size_t end, tinge_visit_fn *visit,
                          void *context)
{
    table *self = object;

    if (first >= end || end > tinge_length(object))
        abort();
    asked.calls++;
    asked.entries += end - first;
    asked.widest = tinge_max(asked.widest, end - first);
    for (size_t i = first; i < end; i++) {
        asked.times[i]++;
        if (i % 3 == 0)
            visit(&self->entries[i].value, context);
    }
}

static const tinge_type table_type = TINGE_RANGED_FLEX_TYPE(entries, (table, owner), trace_entries);

static table *new_table(tinge_thread *t, size_t length)
{
    table *made = tinge_alloc_array(t, &table_type, length);

    TINGE_FRAME(t, made);
    tinge_store(t, &made->owner, new_cell(t, -7));
    for (size_t i = 0; i < length; i++) {
        made->entries[i].key = (long)i;
        if (i % 3)
            made->entries[i].value.bits_ = NOT_A_POINTER;
        else
            tinge_store(t, &made->entries[i].value, new_cell(t, (long)i));
    }
    return made;
}

static size_t cells_of(size_t length)
{
    return (length + 2) / 3 + 1;
}

static void assert_whole(tinge_thread *t, const table *checked, size_t length)
{
    size_t wrong = 0;

    cr_assert_eq(tinge_length(checked), length);
    cr_assert_eq(cell_in(t, &checked->owner)->value, -7);
    for (size_t i = 0; i < length; i++) {
        const entry *each = &checked->entries[i];

        wrong += each->key != (long)i || (i % 3 ? each->value.bits_ != NOT_A_POINTER
                                                : cell_in(t, &each->value)->value != (long)i);
    }
    cr_assert_eq(wrong, 0);
}

Test(ranged, a_large_table_is_marked_in_parts_over_many_steps)
{
    tinge_thread *t = start_by_hand();
    table *large = new_table(t, LARGE);
    size_t most_in_a_step = 0, missed = 0;

    TINGE_FRAME(t, large);
    tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    while (!tinge_cycles[NURSERY].bars_young) {
        size_t before = asked.entries;

        take_least_step(t);
        most_in_a_step = tinge_max(most_in_a_step, asked.entries - before);
    }
    for (size_t i = 0; i < LARGE; i++)
        missed += !asked.times[i];
    cr_assert_eq(missed, 0);
    cr_assert_lt(asked.entries, LARGE + LARGE / 10);
    cr_assert_lt(asked.widest, LARGE / 100);
    cr_assert_lt(most_in_a_step, LARGE / 5);
    cr_assert_eq(survivors(t, &cell_type), cells_of(LARGE));
    assert_whole(t, large, LARGE);
}

Test(ranged, a_young_cycle_asks_only_for_the_elements_on_dirty_cards)
{
    const size_t written[] = { 0, 63, 3000, 99999, LARGE - 2 };
    enum { WRITES = sizeof written / sizeof *written };
    tinge_thread *t = start_by_hand();
    table *large = new_table(t, LARGE);
    uintptr_t places[WRITES];

    TINGE_FRAME(t, large);
    tinge_collect(t);
    tinge_collect_young(t);
    memset(&asked, 0, sizeof asked);
    tinge_collect_young(t);
    cr_assert_eq(asked.calls, 0);

    for (size_t i = 0; i < WRITES; i++) {
        tinge_store(t, &large->entries[written[i]].value, lonely_cell(t, (long)written[i]));
        places[i] = place_of(cell_in(t, &large->entries[written[i]].value));
    }
    tinge_collect_young(t);
    cr_assert_leq(asked.entries, WRITES * (TINGE_CARD_BYTES / sizeof(entry) + 2));
    for (size_t i = 0; i < WRITES; i++) {
        cr_assert(asked.times[written[i]]);
        ASSERT_MOVED(cell_in(t, &large->entries[written[i]].value), places[i]);
    }
    litter(t, 4 * MIB);
    assert_whole(t, large, LARGE);
}

Test(ranged, contents_survive_moves_and_promotion)
{
    const size_t lengths[] = { 0, 1, SMALL, 20000, LARGE };
    tinge_thread *t = start_by_hand();
    table *kept = NULL;

    TINGE_FRAME(t, kept);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        uint64_t promoted_bytes = generation_now(TINGE_YOUNG).promoted_bytes;

        kept = new_table(t, lengths[i]);

        uintptr_t before = place_of(kept);
        tinge_collect_young(t);
        if (lengths[i] <= SMALL)
            ASSERT_MOVED(kept, before);
        assert_whole(t, kept, lengths[i]);
        cr_assert_eq(survivors(t, &cell_type), cells_of(lengths[i]));
        if (OBJECTS_MOVE)
            cr_assert_gt(generation_now(TINGE_YOUNG).promoted_bytes - promoted_bytes,
                         lengths[i] * sizeof(entry));
        litter(t, 4 * MIB);
        assert_whole(t, kept, lengths[i]);
    }
}

Test(ranged, a_clone_made_at_any_point_of_a_cycle_holds_the_same_cells)
{
    tinge_thread *t = start_by_hand();
    table *kept = new_table(t, SMALL);

    TINGE_FRAME(t, kept);
    for (size_t gap = 1; gap < 30; gap += 7) {
        tinge_collect_soon();
        for (size_t steps = 1; take_least_step(t); steps++)
            if (steps % gap == 0 && steps < 100 * gap)
                kept = tinge_clone(t, kept);
        assert_whole(t, kept, SMALL);
    }
    cr_assert_eq(survivors(t, &table_type), 1);
    cr_assert_eq(allocated(t, &cell_type), cells_of(SMALL));
}

Test(ranged, a_clone_of_a_large_table_outlives_it)
{
    tinge_thread *t = start_by_hand();
    table *kept = new_table(t, LARGE);

    TINGE_FRAME(t, kept);
    tinge_collect_young(t);
    kept = tinge_clone(t, kept);
    cr_assert_eq(survivors(t, &table_type), 1);
    cr_assert_eq(allocated(t, &cell_type), cells_of(LARGE));
    assert_whole(t, kept, LARGE);
}

Test(ranged, a_type_with_no_elements_is_refused)
{
    static tinge_type malformed = {
        .size = sizeof malformed, .name = "flat", .fixed_bytes = 16, .trace_range = trace_entries
    };

    for (int by_allocating = 0; by_allocating < 2; by_allocating++) {
        pid_t child = fork_captured();

        if (child == 0) {
            tinge_thread *t = start();

            if (by_allocating)
                tinge_alloc(t, &malformed);
            else
                tinge_type_check(&malformed);
            _exit(0);
        }
        assert_stopped(child, "the type flat is malformed: it has a trace_range function");
    }
}
