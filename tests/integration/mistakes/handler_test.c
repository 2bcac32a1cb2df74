/* handler_test.c: torture shares SIGSEGV with the program, and among heaps. */
#include "fixture.h"

TestSuite(handler, .timeout = 120);

static volatile char *own_page;
static volatile int own_faults;
static struct sigaction earlier;

static void open_own_page(int number, siginfo_t *details, void *context)
{
    if (details->si_addr != own_page) {
        earlier.sa_sigaction(number, details, context);
        return;
    }
    own_faults++;
    mprotect((void *)(uintptr_t)own_page, 1, PROT_READ | PROT_WRITE);
}

static void install_own(void)
{
    own_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = open_own_page, .sa_flags = SA_SIGINFO },
              &earlier);
}

static void fault_both_ways(tinge_thread *t)
{
    cell *forgotten = new_cell(t, 1);

    tinge_poll(t);
    *own_page = 1;
    if (own_faults == 1)
        HERE(read_value(forgotten));
}

MISTAKE(handler, one_from_before_the_start_gets_its_own_faults, "stale pointer")
{
    install_own();
    fault_both_ways(start_tortured());
}

MISTAKE(handler, so_does_one_from_after_it, "stale pointer")
{
    tinge_thread *t = start_tortured();

    tinge_poll(t);
    install_own();
    fault_both_ways(t);
}

static void leave(int number)
{
    _exit(number);
}

Test(handler, a_fault_that_each_passes_on_reaches_the_first)
{
    pid_t child = fork_captured();

    if (child == 0) {
        signal(SIGSEGV, leave);

        tinge_thread *t = start_tortured();
        tinge_poll(t);
        install_own();
        tinge_poll(t);
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        _exit(0);
    }
    cr_assert_eq(wait_for(child), SIGSEGV);
    cr_assert_str_eq(captured(), "");
}

Test(handler, with_none_another_fault_ends_the_process_as_usual)
{
    pid_t child = fork_captured();

    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        tinge_poll(start_tortured());
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        _exit(0);
    }
    cr_assert_eq(wait_for(child), -SIGSEGV);
    cr_assert_null(strstr(captured(), "tinge"));
}

static tinge_thread *attach_to_new_heap(void)
{
    tinge_options options = { .torture = 1, .max_heap_bytes = 16 * MIB };
    tinge_thread *t = tinge_heap_attach(tinge_heap_create(&options));

    tinge_poll(t);
    return t;
}

MISTAKE(handler, it_stays_while_any_heap_is_tortured, "stale pointer")
{
    tinge_thread *first = attach_to_new_heap(), *second = attach_to_new_heap();
    tinge_thread *third = attach_to_new_heap();
    cell *forgotten = new_cell(second, 1);

    tinge_poll(second);
    tinge_poll(third);
    if (tinge_heap_destroy(tinge_heap_of(first), TINGE_FINALIZE_NONE) == 0)
        HERE(read_value(forgotten));
}

Test(handler, it_goes_with_the_last_heap)
{
    struct sigaction present;

    install_own();
    tinge_heap *heap = tinge_heap_of(attach_to_new_heap());
    sigaction(SIGSEGV, NULL, &present);
    cr_assert_neq(present.sa_sigaction, open_own_page);

    cr_assert_eq(tinge_heap_destroy(heap, TINGE_FINALIZE_NONE), 0);
    sigaction(SIGSEGV, NULL, &present);
    cr_assert_eq(present.sa_sigaction, open_own_page);
}
