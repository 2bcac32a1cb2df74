/* roots.c: the places where a program may keep its only pointer to a block. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define PAGE ((size_t)getpagesize())

static void *volatile root;

TEST(a_block_lives_just_as_long_as_its_pointer, .least_cycles = 2)
{
    hidden probe = probe_create_at(&root, 0);

    check_all_live(&probe, 1);
    root = NULL;
    await_reclaimed(probe);
}

TEST(the_programs_own_mappings_are_roots, .least_cycles = 2)
{
    void **small = map_pages(PAGE, MAP_PRIVATE);
    void **large = map_pages(64 * MIB, MAP_PRIVATE);
    void **shared = map_pages(MIB, MAP_SHARED);
    void **remapped = map_pages(MIB, MAP_PRIVATE);
    void **read_only = map_pages(PAGE, MAP_PRIVATE);
    void **unreadable = map_pages(PAGE, MAP_PRIVATE);
    void **of_file =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
    void **at_break = sbrk(4096);
    void **slots[] = { small + 3, large + 5 * MIB, shared + 999, remapped,
                       read_only, unreadable,      of_file,      at_break };
    hidden probes[COUNT_OF(slots)];

    for (size_t i = 0; i < COUNT_OF(slots); i++)
        probes[i] = probe_create_at(slots[i], 0);
    CHECK(mremap(remapped, MIB, 300 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
    CHECK(mprotect(read_only, PAGE, PROT_READ) == 0 && mprotect(unreadable, PAGE, PROT_NONE) == 0);
    CHECK(mprotect(of_file, PAGE, PROT_READ) == 0);
    check_all_live(probes, COUNT_OF(probes));

    munmap(large, 64 * MIB);
    await_reclaimed(probes[1]);
}

TEST(interior_end_and_tagged_pointers_count, .least_cycles = 2)
{
    static void *volatile slots[4];
    const uintptr_t offsets[] = { 1000, PROBE_BYTES, 7, (uintptr_t)0xfff9 << 48 };
    hidden probes[COUNT_OF(offsets)];

    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        probes[i] = probe_create_at(&slots[i], offsets[i]);
    check_all_live(probes, COUNT_OF(probes));
}

static NOINLINE hidden hold_by_the_end(size_t bytes)
{
    void **block = malloc(bytes);

    root = (char *)block + bytes;
    return probe_create_at(block, 0);
}

TEST(the_end_of_a_block_of_any_size_counts, .once = true)
{
    for (size_t bytes = 16; bytes <= 4 * MIB; bytes *= 8) {
        hidden probe = hold_by_the_end(bytes);
        check_all_live(&probe, 1);
    }
}

static char *guarded_stack(size_t bytes, bool from_malloc)
{
    char *stack = from_malloc ? valloc(bytes) : map_pages(bytes, MAP_PRIVATE);

    CHECK(stack && mprotect(stack, PAGE, PROT_NONE) == 0);
    return stack;
}

static ucontext_t scheduler;
static ucontext_t *running;

static void coroutine(void)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    check_all_live(&probe, 1);
    scrub();
    swapcontext(running, &scheduler);
    CHECK(probe_is_alive(probe));
}

static NOINLINE void start_coroutine(ucontext_t *context, char *stack, size_t bytes)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    getcontext(context);
    context->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = bytes };
    context->uc_link = &scheduler;
    makecontext(context, coroutine, 0);
    scrub();
    swapcontext(&scheduler, running = context);
    CHECK(probe_is_alive(probe));
}

/* The last stack lies within the thread's own, above frames that are still live. */
TEST(coroutine_stacks_are_roots_and_stay_untouched, .least_cycles = 2)
{
    static ucontext_t contexts[3];
    char carved[128 * KIB];
    char *stacks[] = { guarded_stack(MIB, false), guarded_stack(MIB, true), carved };

    for (size_t i = 0; i < 3; i++)
        start_coroutine(&contexts[i], stacks[i], i < 2 ? MIB : sizeof carved);
    run_cycles();
    for (size_t i = 0; i < 3; i++)
        swapcontext(&scheduler, &contexts[i]);
    CHECK(resident_pages_in(stacks[0], MIB / 2) == 0 && resident_pages_in(stacks[1], MIB / 2) == 0);
}

/* The pointer passes through the pipe while another copy keeps it, and ends in the heap alone. */
TEST(system_calls_may_write_pointers_into_the_heap, .settings = "TINGE_VERIFY=1")
{
    enum { SLOTS = 256, STRIDE = 512 };
    static hidden probes[SLOTS];
    void **table = calloc(SLOTS * STRIDE, sizeof *table);
    int ends[2];

    CHECK(pipe(ends) == 0);
    background_cycles_start();
    for (size_t i = 0; i < SLOTS; i++) {
        probes[i] = probe_create_at(&root, 0);
        CHECK(write(ends[1], (void *)&root, sizeof root) == sizeof root);
        CHECK(read(ends[0], &table[i * STRIDE], sizeof root) == sizeof root);
        usleep(200);
    }
    background_cycles_stop();
    for (size_t i = 0; i < SLOTS; i++)
        CHECK(probe_is_alive(probes[i]) && table[i * STRIDE] == reveal(probes[i]));
}

static bool is_readable(const void *address)
{
    int ends[2];

    CHECK(pipe(ends) == 0);
    bool readable = write(ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

TEST(a_protected_block_keeps_what_it_points_to, .least_cycles = 2)
{
    void **by_call = valloc(PAGE);
    void **by_system_call = valloc(64 * PAGE);
    hidden probes[] = { probe_create_at(by_call, 0), probe_create_at(by_system_call, 0) };

    CHECK(mprotect(by_call, PAGE, PROT_NONE) == 0);
    CHECK(syscall(SYS_mprotect, by_system_call, PAGE, PROT_NONE) == 0);
    check_all_live(probes, 2);
    CHECK(!is_readable(by_call) && !is_readable(by_system_call));
}

TEST(blocks_may_be_protected_in_the_middle_of_marking, .least_cycles = 4)
{
    static void **blocks[100];
    static hidden probes[COUNT_OF(blocks)];

    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = memset(valloc(16 * PAGE), 0, 16 * PAGE);
        probes[i] = probe_create_at(blocks[i], 0);
    }
    background_cycles_start();
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        CHECK(mprotect(blocks[i], 16 * PAGE, PROT_NONE) == 0);
        usleep(300);
        CHECK(i % 16 == 0 || mprotect(blocks[i], 16 * PAGE, PROT_READ | PROT_WRITE) == 0);
    }
    background_cycles_stop();
    check_all_live(probes, COUNT_OF(probes));
}

TEST(mappings_may_vanish_move_or_be_truncated, .least_cycles = 4)
{
    void **moving = map_pages(MIB, MAP_PRIVATE);
    hidden probe = probe_create_at(moving + 7, 0);
    int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);

    CHECK(file >= 0 && ftruncate(file, MIB) == 0);
    char *of_file = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    background_cycles_start();
    for (size_t i = 0; i < 300; i++) {
        void *elsewhere = memset(map_pages(MIB, MAP_PRIVATE), 1, MIB);

        moving = mremap(moving, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
        CHECK(moving == elsewhere && ftruncate(file, MIB) == 0);
        memset(of_file, 1, MIB / 4);
        CHECK(ftruncate(file, 0) == 0);
    }
    background_cycles_stop();
    CHECK(probe_is_alive(probe));
}
