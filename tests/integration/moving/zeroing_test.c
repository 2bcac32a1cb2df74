/* A whole cycle passes while a medium object is being zeroed. The program is linked with
 * --wrap=memset, so that each step of the zeroing can wait for the cycle's next request. */
#include "fixture.h"

#define OBJECT_BYTES (TINGE_MEDIUM_OBJECT_BYTES - 4 * TINGE_KIB)
#define SLOTS (OBJECT_BYTES / sizeof(tinge_ref))
#define LEAST_STEP_BYTES (32 * TINGE_KIB)

void *real_memset(void *start, int value, size_t bytes) __asm__("__real_memset");
void *watched_memset(void *start, int value, size_t bytes) __asm__("__wrap_memset");

static _Thread_local bool is_watching;
static uintptr_t leftover;
static tinge_addr first_place;
static tinge_ticket cycle;
static unsigned steps_after_cycle;

static bool cycle_has_ended(void)
{
    return tinge_driver_has_finished(TINGE_CYCLE_YOUNG, cycle);
}

static void before_step(uintptr_t *words)
{
    if (!first_place.at) {
        first_place = addr_of(words);
        for (size_t i = 0; i < SLOTS; i++)
            words[i] = leftover;
        cycle = tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    }
    AWAIT(__atomic_load_n(&self->latch_, __ATOMIC_SEQ_CST) == TINGE_LATCH_TRIGGERED ||
          cycle_has_ended());
    steps_after_cycle += cycle_has_ended();
}

void *watched_memset(void *start, int value, size_t bytes)
{
    if (is_watching && bytes >= LEAST_STEP_BYTES && tinge_heap_contains(addr_of(start).at))
        before_step(start);
    return real_memset(start, value, bytes);
}

Test(zeroing, an_object_that_moves_meanwhile_is_not_scanned_and_ends_up_clear, .init = start_heap)
{
    /* Its memory is full of pointers to a dead cell, and its page is sparse. */
    leftover = addr_of(make(-1)).at | tinge_nursery()->good;
    tinge_alloc_bytes(self, OBJECT_BYTES);

    is_watching = true;
    tinge_ref *array = tinge_alloc_refs(self, SLOTS);
    is_watching = false;
    TINGE_FRAME(self, array);

    cr_assert_gt(steps_after_cycle, 0, "the cycle did not end during the zeroing");
    cr_assert_neq(addr_of(array).at, first_place.at, "the array never moved");
    cr_assert_eq(stats_of(tinge_nursery()->id).marked_objects, 1, "its leftovers were scanned");

    size_t clear = 0;
    while (clear < SLOTS && !tinge_slot_read(&array[clear]))
        clear++;
    cr_assert_eq(clear, SLOTS);

    tinge_store(self, &array[SLOTS - 1], make(1));
    run_cycle();
    assert_cell(tinge_load(self, &array[SLOTS - 1]), 1);
}

typedef struct tagged {
    _Atomic long tag;
    uintptr_t words[];
} tagged;

static _Atomic unsigned traces[2]; /* by the tag that they saw */

static void trace_tagged(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    (void)length, (void)visit, (void)context;
    traces[((tagged *)object)->tag]++;
}

Test(zeroing, no_cycle_gets_hold_of_a_traced_object_before_its_tag_is_set, .init = start_heap)
{
    static const tinge_type tagged_type = TINGE_TRACED_FLEX_TYPE(tagged, words, trace_tagged);

    is_watching = true;
    tagged *made = tinge_alloc_array(self, &tagged_type, SLOTS - 1);
    is_watching = false;
    TINGE_FRAME(self, made);

    cr_assert_neq(first_place.at, 0, "no cycle was asked for during the zeroing");
    cr_assert_eq(stats_of(tinge_nursery()->id).mark_ns, 0, "a mark began during the zeroing");
    made->tag = 1;
    cr_assert_eq(made->words[SLOTS - 2], 0);
    run_cycle();
    cr_assert_eq(traces[0], 0);
    cr_assert_gt(traces[1], 0);
}
