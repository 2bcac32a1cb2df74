/* The pass that heals old slots ahead of the program. */
#include "fixture.h"
#include "linked/moving/remap.h"

#define CELLS 20000
#define ARRAY_SLOTS (LARGE_BYTES / sizeof(tinge_ref))

TestSuite(remap, .init = start_heap);

static void trace_cell(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    (void)length;
    visit(&((cell *)object)->next, context);
}

static const tinge_type traced_type = TINGE_TRACED_TYPE(cell, trace_cell);

/* Root 0 is a list whose cells point forward, so that copying heals none. Root 1 is a large array
 * that holds every cell, and root 2 an object with a trace function. */
static void make_stale_heap(void)
{
    put(1, tinge_alloc_refs(self, ARRAY_SLOTS));
    for (long i = 0; i < 2 * CELLS; i++) {
        cell *added = make(i / 2);
        tinge_store(self, (tinge_ref *)get(1) + (size_t)i * (ARRAY_SLOTS / CELLS / 2), added);
    }
    tinge_collect(self);

    tinge_ref *array = get(1);
    for (size_t i = 0, step = ARRAY_SLOTS / CELLS; i < CELLS; i++) {
        cell *kept = tinge_load(self, &array[i * step]);

        tinge_store(self, &array[i * step + step / 2], NULL);
        tinge_store(self, &kept->next, tinge_load(self, &array[(i + 1) * step]));
    }
    put(0, tinge_load(self, &array[0]));
    put(2, tinge_alloc(self, &traced_type));
    tinge_store(self, &((cell *)get(2))->next, get(0));
    tinge_collect(self);
    cr_assert_geq(stats_of(TINGE_OLD).relocated_bytes, CELLS * CELL_BYTES);
}

static size_t stale_array_slots(void)
{
    const tinge_ref *array = tinge_addr_pointer(peek(&roots[1]));
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_SLOTS; i++)
        count += is_stale(&array[i]);
    return count;
}

/* Whether the driver has nothing left to do, read while it stands still. */
static bool pass_is_over(void)
{
    tinge_blocking_begin(self);
    tinge_cycles_suspend();
    bool due = tinge_remap_is_due();
    tinge_cycles_resume();
    tinge_blocking_end(self);
    return !due;
}

static void load_array_slots(size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_cell(tinge_load(self, (tinge_ref *)get(1) + i * (ARRAY_SLOTS / CELLS)), (long)i);
}

Test(remap, a_few_stale_loads_bring_no_pass)
{
    make_stale_heap();
    load_array_slots(1000);
    cr_assert(pass_is_over());
    cr_assert_eq(stale_array_slots(), CELLS - 1000);
}

Test(remap, stale_loads_bring_a_pass_that_heals_every_kind_of_object)
{
    make_stale_heap();
    load_array_slots(CELLS / 4);
    AWAIT(pass_is_over());

    cr_assert_eq(stale_array_slots(), 0);
    cr_assert_not(is_stale(&peek_cell(2)->next));
    cr_assert_eq(peek(&peek_cell(2)->next).at, peek(&roots[0]).at);
    for (cell *at = get(0); at; at = tinge_load(self, &at->next))
        cr_assert_not(is_stale(&at->next));
    load_array_slots(CELLS);
    assert_list(get(0), CELLS);
}

Test(remap, an_old_cycle_ends_a_pass_that_has_not_finished)
{
    make_stale_heap();
    tinge_blocking_begin(self);
    tinge_cycles_suspend();
    tinge_blocking_end(self);
    load_array_slots(CELLS / 4);
    cr_assert(tinge_remap_is_due());
    tinge_remap_some(&(tinge_step){ 0 });
    tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    tinge_cycles_resume();

    tinge_collect(self);
    cr_assert(pass_is_over());
    cr_assert_eq(stale_array_slots(), CELLS);
    assert_list(get(0), CELLS);
}
