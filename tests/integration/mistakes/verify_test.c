/* verify_test.c: what TINGE_VERIFY says of the usual mistakes of a first port. */
#include "fixture.h"

TestSuite(verify, .timeout = 120);

typedef struct couple {
    tinge_ref first, second;
} couple;

static const tinge_type couple_type = TINGE_TYPE(couple, first);
static const tinge_type couples_type = TINGE_ARRAY_TYPE(couple, first);

MISTAKE(verify, a_field_left_out_of_a_new_object, "offset 8 of the couple at")
{
    tinge_thread *t = start_verified();
    couple *pair = tinge_alloc(t, &couple_type);
    TINGE_FRAME(t, pair);

    litter(t, 100000);
    tinge_store(t, &pair->first, pair);
    HERE(tinge_store(t, &pair->second, pair));
}

MISTAKE(verify, a_field_left_out_of_a_survivor, "its type leaves that field out")
{
    tinge_thread *t = start_verified();
    couple *pair = tinge_alloc(t, &couple_type);
    TINGE_FRAME(t, pair);

    tinge_collect(t);
    HERE(tinge_compare_exchange(t, &pair->second, NULL, pair));
}

MISTAKE(verify, a_field_left_out_beside_a_pin, "offset 8 of the couple at")
{
    tinge_thread *t = start_verified();

    tinge_pin(t, new_cell(t, 0));
    tinge_collect_young(t);
    couple *pair = tinge_alloc(t, &couple_type);
    HERE(tinge_store(t, &pair->second, pair));
}

static size_t element_count;

static void store_to_the_last_element(void)
{
    tinge_thread *t = start_verified();
    couple *pairs = tinge_alloc_array(t, &couples_type, element_count);

    tinge_store(t, &pairs[element_count - 1].first, pairs);
    HERE(tinge_store(t, &pairs[element_count - 1].second, pairs));
}

Test(verify, a_field_left_out_of_an_array_of_any_size)
{
    for (element_count = 16000; element_count < 1000000; element_count *= 6) {
        char message[80];

        snprintf(message, sizeof message, "offset 8 in element %zu of the couple",
                 element_count - 1);
        assert_stops(store_to_the_last_element, message);
    }
}

typedef struct variant {
    long has_first;
    tinge_ref first, second;
} variant;

static void trace_variant(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    variant *self = object;

    (void)length;
    if (self->has_first)
        visit(&self->first, context);
}

static const tinge_type variant_type = TINGE_TRACED_TYPE(variant, trace_variant);

MISTAKE(verify, a_field_that_a_trace_function_leaves_out, "offset 16 of the variant at")
{
    tinge_thread *t = start_verified();
    variant *self = tinge_alloc(t, &variant_type);
    TINGE_FRAME(t, self);

    /* The tag may be set after the store. */
    tinge_store(t, &self->first, self);
    self->has_first = 1;
    tinge_collect_young(t);
    tinge_store(t, &self->second, self);
    tinge_collect_young(t);
}

MISTAKE(verify, a_strong_load_of_a_weak_slot, "is a weak slot: use tinge_weak_load()")
{
    tinge_thread *t = start_verified();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 2);

    tinge_weak_store(t, &weak[1], weak);
    if (tinge_weak_load(t, &weak[1]) == weak)
        HERE(tinge_load_call(t, (tinge_ref *)(void *)&weak[1]));
}

MISTAKE(verify, storing_a_pointer_into_an_object, "points 8 bytes into a cell")
{
    tinge_thread *t = start_verified();
    cell *self = new_cell(t, 0);

    HERE(tinge_store(t, &self->next, &self->value));
}

MISTAKE(verify, a_write_past_the_end, "past the end of the bytes of 32 bytes")
{
    tinge_thread *t = start_verified();
    char *text = tinge_alloc_bytes(t, 32), *next = tinge_alloc_bytes(t, 32);
    TINGE_FRAME(t, text);

    memset(next - 8, 'x', 8);
    tinge_collect(t);
}

MISTAKE(verify, a_stale_variable_in_a_young_cycle, "`pair[1]` of the frame at ")
{
    tinge_thread *t = start_verified();
    cell *pair[2] = { NULL, new_cell(t, 1) };

    tinge_collect_young(t);
    TINGE_FRAME((t), pair[0], pair[1]);
    tinge_collect_young(t);
}

#if TINGE_MODE == TINGE_COLORED
MISTAKE(verify, a_colored_variable_that_points_into_an_object, "a local must point to its object")
{
    tinge_thread *t = start_verified();
    long *inside = &new_cell(t, 0)->value;
    TINGE_FRAME(t, inside);

    tinge_collect_young(t);
}
#endif

#define ONE_AND_A_HALF UINT64_C(0x3ff8000000000000)

static void collect_with_range_of(tinge_thread *t, tinge_value word)
{
    void *words[3] = { NULL, IMMEDIATE(3), (void *)word };
    tinge_range range = { .begin = words, .end = words + 3 };

    tinge_range_add(t, &range);
    tinge_collect_young(t);
    tinge_range_remove(t, &range);
    cr_assert_eq((uintptr_t)words[2], word);
}

#if TINGE_ENCODED_
Test(verify, a_double_is_valid_under_an_encoding)
{
    tinge_thread *t = start_verified();

    tinge_store_value(t, &new_cell(t, 0)->next, ONE_AND_A_HALF);
    collect_with_range_of(t, ONE_AND_A_HALF);
}
#else
MISTAKE(verify, a_double_in_a_range, "word 2 of the range at")
{
    collect_with_range_of(start_verified(), ONE_AND_A_HALF);
}

MISTAKE(verify, a_nan_boxed_pointer_in_a_range, "no encoding was declared")
{
    tinge_thread *t = start_verified();

    collect_with_range_of(t, (uintptr_t)new_cell(t, 0) | UINT64_C(0xfffc000000000000));
}

MISTAKE(verify, storing_a_double, "is neither an address nor an immediate value")
{
    tinge_thread *t = start_verified();
    cell *self = new_cell(t, 0);

    HERE(tinge_store_value(t, &self->next, ONE_AND_A_HALF));
}
#endif

Test(verify, an_address_outside_the_heap_is_valid)
{
    static long outside;
    tinge_thread *t = start_verified();
    cell *self = new_cell(t, 0);
    TINGE_FRAME(t, self);

    tinge_store(t, &self->next, &outside);
    collect_with_range_of(t, (uintptr_t)&outside);
    tinge_collect(t);
    cr_assert_eq(tinge_load(t, &self->next), &outside);
}

static bool says_that_no_cycle_ran(const char *setting, bool collects)
{
    pid_t child = fork_captured();

    if (child == 0) {
        setenv(setting, "1", 1);

        tinge_thread *t = start();
        if (collects)
            tinge_collect_young(t);
        exit(0);
    }
    cr_assert_eq(wait_for(child), 0);
    return strstr(captured(), setting) && strstr(captured(), "no cycle ran");
}

Test(verify, a_run_with_no_cycle_says_so)
{
    cr_assert(says_that_no_cycle_ran("TINGE_VERIFY", false));
    cr_assert(says_that_no_cycle_ran("TINGE_CHAOS", false));
    cr_assert_not(says_that_no_cycle_ran("TINGE_VERIFY", true));
    cr_assert_not(says_that_no_cycle_ran("TINGE_BACKGROUND", false));
}
