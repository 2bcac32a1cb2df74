/* price_test.c: the work that the director asks for each byte allocated, on a made-up heap. */
#include "linked/control/director.h"
#include "os/memory.h"
#include "work/step.h"

#include <criterion/criterion.h>

#define LIMIT_BYTES (512 * TINGE_MIB)
#define PIECE_BYTES (64 * TINGE_KIB)
#define USUAL_WORK_NS (100 * TINGE_MS)
#define MOST_WORKERS 4

static tinge_director director;
static tinge_heap_view heap;

static tinge_price price(void)
{
    return tinge_director_price(&director, &heap);
}

static void allocate(size_t bytes)
{
    heap.used_bytes += bytes;
    heap.allocated_bytes += bytes;
    heap.young_bytes += director.generational ? bytes : 0;
}

static void start(bool generational)
{
    heap = (tinge_heap_view){ .now_ns = TINGE_SECOND };
    tinge_director_init(&director, (tinge_limits){ LIMIT_BYTES, LIMIT_BYTES, 0 }, MOST_WORKERS,
                        generational, heap.now_ns);
}

static void end_cycle(tinge_generation_id generation)
{
    tinge_cycle_report report = { .work_ns = USUAL_WORK_NS, .live_bytes = heap.used_bytes };

    heap.now_ns += USUAL_WORK_NS;
    heap.work_ns[generation] = 0;
    tinge_director_ended(&director, generation, &heap, &report);
}

/* A cycle has just begun with that much room left, and the director has seen one like it. */
static void start_in_cycle(tinge_generation_id generation, size_t room_bytes)
{
    start(generation == TINGE_YOUNG);
    allocate(LIMIT_BYTES - room_bytes);
    tinge_director_began(&director, generation, &heap);
    end_cycle(generation);
    tinge_director_began(&director, generation, &heap);
}

Test(price, is_zero_until_a_cycle_is_due)
{
    for (int generational = 0; generational < 2; generational++) {
        start(generational);
        while (!tinge_director_decide(&director, &heap).kind) {
            cr_assert(price().ns_per_byte <= 0 && price().left_ns <= 0 && !price().is_pressing);
            allocate(TINGE_MIB);
        }
        cr_assert_gt(heap.used_bytes, TINGE_MIB);
        cr_assert(price().ns_per_byte > 0 && price().left_ns > 0);
    }
}

Test(price, is_zero_again_once_the_cycle_has_ended)
{
    start_in_cycle(TINGE_OLD, 400 * TINGE_MIB);
    cr_assert_gt(price().ns_per_byte, 0);
    end_cycle(TINGE_OLD);
    cr_assert_leq(price().ns_per_byte, 0);
}

Test(price, rises_as_the_room_shrinks_and_stays_finite)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        start_in_cycle(id, 128 * TINGE_MIB);

        double first = price().ns_per_byte;
        while (heap.used_bytes < LIMIT_BYTES) {
            double before = price().ns_per_byte;

            allocate(4 * TINGE_MIB);
            cr_assert_gt(price().ns_per_byte, before);
        }
        allocate(4 * TINGE_MIB);
        cr_assert(price().ns_per_byte > 20 * first && price().ns_per_byte < 1e6);
    }
}

Test(price, falls_as_the_work_is_done_but_not_to_zero)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        start_in_cycle(id, 128 * TINGE_MIB);

        double first = price().ns_per_byte;
        heap.work_ns[id] = USUAL_WORK_NS / 2;
        cr_assert_lt(price().ns_per_byte, first * 3 / 4);
        for (; heap.work_ns[id] < 10 * USUAL_WORK_NS; heap.work_ns[id] += TINGE_MS)
            cr_assert_gt(price().ns_per_byte, first / 20);
    }
}

/* Nobody else does any of the work. Returns the dearest price over the first. */
static double pay_for_cycle(tinge_generation_id id, size_t room_bytes, uint64_t work_ns)
{
    start_in_cycle(id, room_bytes);

    double first = price().ns_per_byte, dearest = first;
    while (heap.work_ns[id] < work_ns) {
        double ns_per_byte = price().ns_per_byte;

        dearest = ns_per_byte > dearest ? ns_per_byte : dearest;
        heap.work_ns[id] += (uint64_t)(ns_per_byte * (double)PIECE_BYTES);
        allocate(PIECE_BYTES);
        if (heap.used_bytes > LIMIT_BYTES)
            cr_assert_fail("%zu MiB were not enough", room_bytes / TINGE_MIB);
    }
    return dearest / first;
}

Test(price, paying_it_ends_the_cycle_evenly_and_with_much_of_the_room_used)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        for (size_t room_bytes = 8 * TINGE_MIB; room_bytes < LIMIT_BYTES; room_bytes *= 4) {
            cr_assert_lt(pay_for_cycle(id, room_bytes, USUAL_WORK_NS), 2);
            cr_assert_gt(heap.used_bytes, LIMIT_BYTES - room_bytes / 4 * 3, "it was too dear");
        }
    }
}

Test(price, paying_it_ends_even_a_cycle_with_twice_the_usual_work)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++)
        pay_for_cycle(id, 128 * TINGE_MIB, 2 * USUAL_WORK_NS);
}

Test(price, an_old_cycle_adds_to_that_of_a_young_one)
{
    start_in_cycle(TINGE_YOUNG, 500 * TINGE_MIB);

    tinge_price young = price();
    tinge_director_began(&director, TINGE_OLD, &heap);
    cr_assert(price().ns_per_byte > young.ns_per_byte && price().left_ns > young.left_ns);
}

Test(price, a_faster_program_needs_more_workers)
{
    start_in_cycle(TINGE_OLD, 128 * TINGE_MIB);

    double ns_per_byte = price().ns_per_byte;
    director.rate.mean = 0.5 / ns_per_byte;
    cr_assert(price().workers == 1 && !price().is_pressing);
    director.rate.mean = 2.5 / ns_per_byte;
    cr_assert(price().workers == 3 && price().is_pressing);
    director.rate.mean = 100 / ns_per_byte;
    cr_assert_eq(price().workers, MOST_WORKERS);
}
