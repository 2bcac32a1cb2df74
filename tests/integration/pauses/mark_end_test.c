/* mark_end_test.c: what the mark-end pause scans, in every mode.
 *
 * The program reads one more weak reference whenever a pause is waiting for it, so no handshake can
 * collect that entry, and every mark-end pause finds an object that has yet to be scanned. */
#include "../../holding.h"
#include "linked/threads/safepoint.h"
#include "os/memory.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <stdlib.h>
#include <tingegc.h>

#define TABLES 64

typedef struct table {
    size_t number;
    tinge_ref slots[];
} table;

static tinge_thread *self;
static tinge_ref references[TABLES], tables_read[TABLES];
static _Atomic unsigned scans_in_a_pause;

/* The last thread to reach a pause runs it, and that is the program's. */
static bool is_in_a_pause(void)
{
    const uint32_t paused = TINGE_STATUS_PAUSE_WANTED | TINGE_STATUS_BLOCKED;

    return tinge_self && (atomic_load(&tinge_self->status) & paused) == paused;
}

static void trace_table(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    scans_in_a_pause += is_in_a_pause();
    for (size_t i = 0; i < length; i++)
        visit(&((table *)object)->slots[i], context);
}

static const tinge_type table_type = TINGE_TRACED_FLEX_TYPE(table, slots, trace_table);

static void start_heap(void)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    unsetenv("TINGE_CHAOS");
    unsetenv("TINGE_COLLECT_EVERY");
    unsetenv("TINGE_VERIFY"); /* it traces the whole heap while the program is stopped */
    options.max_heap_bytes = 64 * TINGE_MIB;
    cr_assert_eq(tinge_init(&options), 0);
    set_cycles_automatic(false);
    self = tinge_attach();
    cr_assert_not_null(self);
}

TestSuite(mark_end, .init = start_heap, .timeout = 60);

/* Old tables that only weak references reach. Each has a child that only its trace function finds,
 * and which holds the table's number too. */
static void make_weakly_held_tables(size_t length)
{
    table *made = NULL;
    TINGE_FRAME(self, made);

    for (size_t i = 0; i < TABLES; i++) {
        made = tinge_alloc_array(self, &table_type, length);
        made->number = i;
        size_t *child = tinge_alloc_bytes(self, sizeof *child);
        *child = i;
        tinge_store(self, &made->slots[length - 1], child);

        tinge_root_add(self, &references[i]);
        tinge_root_add(self, &tables_read[i]);
        tinge_store(self, &tables_read[i], made);
        tinge_store(self, &references[i],
                    tinge_reference_create(self, TINGE_WEAK, made, NULL, NULL));
    }
    tinge_collect(self);
    for (size_t i = 0; i < TABLES; i++)
        tinge_store(self, &tables_read[i], NULL);
}

/* Runs one old cycle, and returns how many tables it kept for the program to read. */
static size_t read_before_each_pause(void)
{
    tinge_ticket ticket = tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    size_t count = 0;

    while (!tinge_driver_has_finished(TINGE_CYCLE_OLD, ticket)) {
        uint32_t status = atomic_load(&tinge_self->status);

        if (status & TINGE_STATUS_PAUSE_WANTED && count < TABLES) {
            table *found = tinge_reference_get(self, tinge_load(self, &references[count]));

            tinge_store(self, &tables_read[count], found);
            count += found != NULL;
        }
        if (status & (TINGE_STATUS_PAUSE_WANTED | TINGE_STATUS_HANDSHAKE_WANTED))
            tinge_poll(self);
        else
            sched_yield();
    }
    return count;
}

static uint64_t old_objects_marked(void)
{
    tinge_generation_stats old;

    tinge_generation_stats_get(TINGE_OLD, &old, sizeof old);
    return old.marked_objects;
}

Test(mark_end, a_small_traced_object_does_not_keep_the_mark_from_ending)
{
    make_weakly_held_tables(8);
    cr_assert_lt(read_before_each_pause(), TABLES / 4);
    cr_assert_gt(scans_in_a_pause, 0);
}

Test(mark_end, a_large_traced_object_is_left_to_the_workers)
{
    enum { LENGTH = 10000 };

    make_weakly_held_tables(LENGTH);
    uint64_t marked_before = old_objects_marked();
    size_t count = read_before_each_pause();

    cr_assert_eq(scans_in_a_pause, 0);
    cr_assert_eq(count, TABLES, "a pause that had met a table ended the mark");
    cr_assert_geq(old_objects_marked() - marked_before, 3 * TABLES, "a child was not marked");
    for (size_t i = 0; i < TABLES; i++) {
        table *kept = tinge_load(self, &tables_read[i]);

        cr_assert_eq(kept->number, i);
        cr_assert_eq(*(size_t *)tinge_load(self, &kept->slots[LENGTH - 1]), i);
    }
}
