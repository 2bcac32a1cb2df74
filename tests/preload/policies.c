/* policies.c: what each policy reclaims, misuse of free, and the settings. */
#include "harness.h"

#include <malloc.h>
#include <stdio.h>

#define FREED "TINGE_RECLAIM=freed"
#define UNREACHABLE "TINGE_RECLAIM=unreachable"
#define BOTH "TINGE_RECLAIM=both"

static void *volatile root;

/* Keeps the compiler from reasoning about a pointer that is misused on purpose. */
static void *launder(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}

/* Lists of mixed sizes, so that stale links would chain them together. */
static void leak(size_t bytes, bool and_free)
{
    void **list = NULL;

    for (size_t done = 0, i = 0; done < bytes; i++) {
        size_t size = i % 1000 ? 64 + i * 37 % 2000 : 300 * KIB;
        void **node = malloc(size);

        CHECK(node);
        memset(node + 4, 1, size - 4 * sizeof *node);
        node[i % 4] = i % 100 ? list : NULL;
        list = and_free ? NULL : node;
        if (and_free)
            free(node);
        done += size;
    }
}

TEST(leaking_2_gb_stays_under_200_mb, .settings = UNFORCED, .least_cycles = 10)
{
    leak(2048 * MIB, false);
    CHECK(status_field("VmHWM:") < 200 * KIB);
}

TEST(unreachable_reclaims_leaks_and_frees_alike, .settings = UNFORCED " " UNREACHABLE, .once = true)
{
    leak(400 * MIB, false);
    leak(400 * MIB, true);
    CHECK(status_field("VmHWM:") < 200 * KIB);
}

TEST(both_reclaims_what_is_freed, .settings = UNFORCED " " BOTH, .once = true)
{
    leak(600 * MIB, true);
    CHECK(status_field("VmHWM:") < 200 * KIB);
}

TEST(a_program_that_frees_gets_no_cycle_and_no_thread, .settings = UNFORCED, .once = true)
{
    leak(300 * MIB, true);
    CHECK(status_field("Threads:") == 1);
}

TEST(either_reuses_a_freed_block_at_once, .settings = UNFORCED, .once = true)
{
    hidden probe = probe_create();

    free(reveal(probe));
    CHECK(malloc(PROBE_BYTES) == reveal(probe));
}

/* Allocates blocks of a probe's size through many cycles, and says whether one took its place. */
static bool is_reused(hidden address)
{
    for (size_t i = 0; i < 10000; i++) {
        void *block = memset(malloc(PROBE_BYTES), 0xee, PROBE_BYTES);
        bool same = hide(block).scrambled == address.scrambled;

        free(block);
        if (same)
            return true;
    }
    return false;
}

static NOINLINE void free_hidden(hidden address)
{
    free(reveal(address));
}

static void check_dangling_pointers_are_safe(void)
{
    void **holder = malloc(64);
    hidden dangling = probe_create_at(holder + 1, 0);
    void *volatile dropped;
    hidden forgotten = probe_create_at(&dropped, 0);

    root = holder;
    free_hidden(dangling);
    free(holder);
    free_hidden(forgotten);
    dropped = NULL;
    scrub();
    CHECK(is_reused(forgotten));
    CHECK(!is_reused(dangling));
    CHECK(*((uint64_t **)root)[1] == dangling.serial);
}

TEST(unreachable_keeps_freed_blocks_that_are_pointed_to, .settings = UNREACHABLE,
     .least_cycles = 10)
{
    check_dangling_pointers_are_safe();
}

TEST(both_keeps_freed_blocks_that_are_pointed_to, .settings = BOTH, .least_cycles = 10)
{
    check_dangling_pointers_are_safe();
}

TEST(both_sees_dangling_pointers_in_hidden_blocks, .settings = BOTH, .least_cycles = 10)
{
    hidden holder = probe_create();
    hidden dangling = probe_create_at((void **)reveal(holder) + 1, 0);

    free_hidden(dangling);
    scrub();
    CHECK(!is_reused(dangling));
    CHECK(probe_is_alive(holder));
}

TEST(both_keeps_what_realloc_leaves_behind, .settings = BOTH, .once = true)
{
    char *large = memset(malloc(MIB), 7, MIB);

    root = large + MIB - 1;
    CHECK(realloc(launder(large), 100 * KIB));
    for (int i = 0; i < 200; i++)
        free(memset(malloc(100 * KIB), 0, 100 * KIB));
    CHECK(*(char *)root == 7);
}

/* As XOR, unaligned, before the start, and in a pipe. */
static void check_hidden_pointers_are_safe(void)
{
    static char unaligned[16];
    int pipe_ends[2];
    hidden probes[] = { probe_create(), probe_create(), probe_create_at(&root, (uintptr_t)-16),
                        probe_create() };
    void *volatile passing = reveal(probes[1]);

    memcpy(unaligned + 3, (void *)&passing, sizeof passing);
    passing = reveal(probes[3]);
    CHECK(pipe(pipe_ends) == 0 && write(pipe_ends[1], (void *)&passing, sizeof passing) > 0);
    passing = NULL;
    scrub();
    churn(25 * MIB);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(probe_is_alive(probes[i]));
}

TEST(hidden_pointers_are_safe_under_freed, .settings = FREED, .least_cycles = 20)
{
    check_hidden_pointers_are_safe();
}

TEST(hidden_pointers_are_safe_under_both, .settings = BOTH, .least_cycles = 20)
{
    check_hidden_pointers_are_safe();
}

TEST(freeing_a_block_that_was_hidden_names_the_safe_policies, .says = "TINGE_RECLAIM=freed or both",
     .once = true)
{
    hidden probe = probe_create();

    await_reclaimed(probe);
    run_cycles();
    root = malloc(1);
    if (!malloc_usable_size(reveal(probe)))
        free_hidden(probe);
    else
        test_skip("its place was taken");
}

static void free_twice(size_t bytes)
{
    void *block = malloc(bytes);
    void *again = launder(block);

    free(block);
    free(again);
    CHECK(malloc(bytes) != malloc(bytes));
}

TEST(a_double_free_is_reported_and_harmless, .says = "double free", .once = true)
{
    free_twice(40);
}

TEST(a_double_free_of_a_large_block_is_reported, .says = "double free", .once = true)
{
    free_twice(5 * MIB);
}

TEST(a_double_free_is_reported_under_both, .settings = BOTH, .says = "double free", .once = true)
{
    free_twice(40);
}

TEST(freeing_the_middle_of_a_block_is_reported, .says = "middle of a block", .once = true)
{
    hidden probe = probe_create_at(&root, 32);

    free(root);
    CHECK(!realloc(root, 10));
    CHECK(probe_is_alive(probe));
}

TEST(freeing_what_malloc_never_gave_is_reported, .says = "invalid free", .once = true)
{
    static _Alignas(16) char variable[64];

    free(launder(variable + 16));
    free(launder((void *)0x1230));
}

TEST(writing_to_freed_blocks_cannot_damage_the_allocator, .settings = "TINGE_VERIFY=1",
     .once = true)
{
    for (size_t i = 0; i < 10000; i++) {
        void *block = malloc(100);
        void *stale = launder(block);

        free(block);
        memset(stale, 0xff, 100);
    }
    run_cycles();
}

TEST(a_full_heap_gives_enomem_and_recovers, .settings = UNFORCED " TINGE_MAX_HEAP=32M",
     .least_cycles = 2)
{
    static void *volatile kept[40 * KIB];
    size_t count = 0;

    while ((kept[count] = malloc(1000)) != NULL)
        CHECK(++count < COUNT_OF(kept));
    CHECK(errno == ENOMEM && count > 30 * KIB);
    while (count)
        kept[--count] = NULL;
    leak(200 * MIB, false);
}

TEST(a_bad_setting_stops_the_program, .settings = "TINGE_RECLAIM=some", .status = 2,
     .says = "freed, unreachable, either or both", .once = true)
{
    CHECK(false);
}

TEST(the_log_has_a_line_for_each_cycle, .settings = "TINGE_LOG=1", .says = "cycle 2:", .once = true)
{
    run_cycles();
    run_cycles();
}

TEST(statistics_are_written_through_underscore_exit, .least_cycles = 20, .status = 7, .once = true)
{
    churn(25 * MIB);
    _exit(7);
}
