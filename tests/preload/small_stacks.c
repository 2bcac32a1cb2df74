/* small_stacks.c: stops, cycles and exits on stacks of a few KiB. */
#include "harness.h"

#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#define FILL 0x77
#define BELOW_BYTES (64 * KIB)
#define EVERY_ACCOUNT "TINGE_SUMMARY=on TINGE_TRACE=/dev/null TINGE_LEAKS=on TINGE_LEAK_STATUS=0"

static size_t frame_bytes(void)
{
    size_t bytes = getauxval(AT_MINSIGSTKSZ);

    return bytes ? bytes : 5 * KIB;
}

static char *stack_above_a_guard(size_t bytes)
{
    char *pages = map_pages(BELOW_BYTES + bytes, MAP_PRIVATE);

    CHECK(mprotect(pages, BELOW_BYTES, PROT_NONE) == 0);
    return pages + BELOW_BYTES;
}

TEST(a_stop_stays_within_any_alternate_stack, .least_cycles = 8)
{
    static char memory[BELOW_BYTES + 32 * KIB];

    memset(memory, FILL, BELOW_BYTES);
    for (size_t bytes = frame_bytes() + 2 * KIB; bytes >= 2 * KIB; bytes -= 512) {
        if (sigaltstack(&(stack_t){ .ss_sp = memory + BELOW_BYTES, .ss_size = bytes }, NULL) != 0)
            break;
        churn(3 * MIB);
        for (size_t i = 0; i < BELOW_BYTES; i++)
            CHECK(memory[i] == FILL);
    }
}

static void spin(int number)
{
    (void)number;
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

static void handle_on_small_stack(void (*handler)(int), size_t spare_bytes)
{
    size_t bytes = frame_bytes() + spare_bytes;
    struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

    /* One handler is set before the stack, and one after. */
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(sigaltstack(&(stack_t){ .ss_sp = stack_above_a_guard(bytes), .ss_size = bytes }, NULL) ==
          0);
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0);
}

TEST(a_stop_does_not_nest_on_a_stack_with_room_for_one_handler, .least_cycles = 4)
{
    handle_on_small_stack(spin, 1600);
    background_cycles_start();
    for (int i = 0; i < 1000; i++)
        raise(i % 2 ? SIGUSR1 : SIGUSR2);
    background_cycles_stop();
}

TEST(underscore_exit_fits_on_a_small_alternate_stack, .settings = EVERY_ACCOUNT,
     .says = "allocated, heap at most", .status = SIGUSR1, .once = true)
{
    handle_on_small_stack(_exit, KIB);
    raise(SIGUSR1);
}

TEST(and_so_does_exit, .settings = EVERY_ACCOUNT, .says = "allocated, heap at most",
     .status = SIGUSR1, .once = true)
{
    handle_on_small_stack(exit, 2 * KIB + frame_bytes());
    raise(SIGUSR1);
}

static void collect_and_exit(void)
{
    for (int i = 0; i < 10000; i++)
        CHECK(malloc(1000));
    exit(5);
}

TEST(a_fiber_of_8_kib_may_begin_cycles_be_stopped_and_exit, .settings = EVERY_ACCOUNT,
     .says = "allocated, heap at most", .status = 5, .least_cycles = 4)
{
    static ucontext_t fiber;

    if (frame_bytes() > 5 * KIB)
        test_skip("no signal fits on such a fiber here");
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ .ss_sp = stack_above_a_guard(8 * KIB), .ss_size = 8 * KIB };
    makecontext(&fiber, collect_and_exit, 0);
    setcontext(&fiber);
}

static jmp_buf landing;

static void jump_out(int number)
{
    longjmp(landing, number);
}

TEST(a_handler_on_such_a_stack_may_leave_by_longjmp, .least_cycles = 2)
{
    handle_on_small_stack(jump_out, 4 * KIB);
    if (!setjmp(landing))
        raise(SIGUSR1);
    run_cycles();
}
