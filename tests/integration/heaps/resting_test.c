/* resting_test.c: what a small heap keeps in memory once it has worked. */
#include "fixture.h"
#include "memory/granules.h"

#include <sys/mman.h>

TestSuite(resting, .timeout = 60);

static machine vm;

/* Of the 2 MiB that the list begins in. */
static size_t resident_bytes(void)
{
    static unsigned char pages[2 * MIB / 4096];
    size_t page_bytes = (size_t)getpagesize(), bytes = 0;

    cr_assert_eq(mincore((void *)((uintptr_t)vm.list / (2 * MIB) * (2 * MIB)), 2 * MIB, pages), 0);
    for (size_t i = 0; i < 2 * MIB / page_bytes; i++)
        bytes += pages[i] & 1 ? page_bytes : 0;
    return bytes;
}

Test(resting, a_trim_gives_back_the_end_of_the_survivors_page)
{
    if (TINGE_MODE != TINGE_PLAIN)
        cr_skip_test("only there is it private memory in pages");
    machine_start(&vm, new_heap_with((tinge_options){ .max_heap_bytes = 8 * MIB }), false, 0);
    tinge_enter(vm.t);
    litter(vm.t, 20 * MIB);
    tinge_collect(vm.t);
    tinge_trim(vm.t);
    cr_assert(tinge_granules_are_huge() || resident_bytes() < MIB / 2);
    cr_assert(machine_run(&vm));
}

Test(resting, an_idle_heap_collects_its_garbage)
{
    if (TINGE_MODE != TINGE_FIXED)
        cr_skip_test("it takes seconds, and the rule is the same in every mode");
    machine_start(&vm, new_heap(), false, 0);
    tinge_enter(vm.t);
    litter(vm.t, MIB);
    tinge_leave(vm.t);

    uint64_t cycles = stats_of(vm.heap).cycles;
    while (stats_of(vm.heap).cycles == cycles)
        usleep(10000);
    cr_assert(machine_run(&vm));
}
