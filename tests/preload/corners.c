/* corners.c: the C library's corner cases, and the allocator's use of memory. */
#include "harness.h"

#include <malloc.h>
#include <stdio.h>

static volatile size_t huge = SIZE_MAX - 5;
static void *volatile root;

TEST(sizes_of_zero_and_of_too_much_act_as_in_glibc, .once = true)
{
    void *block = malloc(0);

    CHECK(block && block != malloc(0) && calloc(0, 5) && realloc(NULL, 0));
    CHECK(!realloc(block, 0));
    CHECK(!malloc(huge) && errno == ENOMEM);
    CHECK(!calloc(huge / 2, 3) && !reallocarray(NULL, huge / 2, 3) && !malloc(huge / 4));
    CHECK(!pvalloc(huge) && !memalign(64, huge) && malloc_usable_size(NULL) == 0);

    hidden probe = probe_create_at(&root, 0);
    errno = 0;
    CHECK(!realloc(root, huge) && errno == ENOMEM && probe_is_alive(probe));
}

TEST(errno_survives_success, .once = true)
{
    for (size_t i = 0; i < 3000; i++) {
        errno = EDOM;
        free(realloc(calloc(1, i % 500 ? i * 7 : 40 * MIB), i * 31 + 1));
        free(NULL);
        CHECK(errno == EDOM);
    }
}

TEST(every_alignment_is_honoured, .once = true)
{
    void *block = NULL;

    for (size_t alignment = sizeof(void *); alignment <= 64 * MIB; alignment *= 2) {
        for (size_t bytes = 0; bytes < MIB; bytes = bytes * 9 + 8) {
            CHECK(posix_memalign(&block, alignment, bytes) == 0 &&
                  (uintptr_t)block % alignment == 0);
            CHECK(malloc_usable_size(block) >= bytes);
            free(block);
        }
    }
    volatile size_t odd = 48;
    CHECK(posix_memalign(&block, odd, 8) == EINVAL &&
          posix_memalign(&block, odd - 48, 8) == EINVAL);
    CHECK(posix_memalign(&block, 64, huge) == ENOMEM);
    CHECK((uintptr_t)memalign(odd, 8) % 64 == 0 && (uintptr_t)aligned_alloc(256, 1) % 256 == 0);
    CHECK(!memalign(huge, 8) && errno == EINVAL);
    CHECK((uintptr_t)valloc(1) % (size_t)getpagesize() == 0);
    CHECK(malloc_usable_size(pvalloc(1)) >= (size_t)getpagesize());
}

TEST(usable_slack_is_scanned_and_copied, .least_cycles = 2)
{
    root = malloc(1025);

    size_t last = malloc_usable_size(root) / sizeof(void *) - 1;
    CHECK(last * sizeof(void *) > 1025);
    hidden probe = probe_create_at((void **)root + last, 0);
    run_cycles();
    CHECK(probe_is_alive(probe));
    root = realloc(root, 100000);
    run_cycles();
    CHECK(probe_is_alive(probe));
}

TEST(calloc_zeroes_reused_blocks, .settings = UNFORCED, .once = true)
{
    for (size_t bytes = 1; bytes < 20 * MIB; bytes = bytes * 3 / 2 + 1) {
        free(memset(malloc(bytes), 0xff, bytes));

        char *block = calloc(bytes, 1);
        CHECK(block[0] == 0 && memcmp(block, block + 1, bytes - 1) == 0);
        free(block);
    }
}

TEST(realloc_keeps_contents_through_any_sizes, .least_cycles = 10)
{
    unsigned char *blocks[8] = { 0 };
    size_t sizes[8] = { 0 };
    uint64_t random = 0x5eed;

    for (unsigned step = 0; step < 1500; step++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        size_t i = step % 8;
        size_t bytes = 1 + (random >> 33) % ((size_t)16 << step % 17);
        size_t kept = bytes < sizes[i] ? bytes : sizes[i];

        blocks[i] = realloc(blocks[i], bytes);
        CHECK(blocks[i]);
        CHECK(!kept || (blocks[i][0] == i + 1 && memcmp(blocks[i], blocks[i] + 1, kept - 1) == 0));
        memset(blocks[i], (int)i + 1, sizes[i] = bytes);
    }
}

TEST(large_blocks_grow_in_place_or_seldom_move, .settings = UNFORCED " TINGE_RECLAIM=freed",
     .once = true)
{
    char *blocks[2] = { 0 };
    size_t moves = 0;

    for (size_t bytes = 64 * KIB; bytes < 128 * MIB; bytes += 16 * KIB) {
        for (size_t i = 0; i < 2; i++) {
            uintptr_t before = (uintptr_t)blocks[i];

            blocks[i] = realloc(blocks[i], bytes);
            CHECK(blocks[i] && (!before || blocks[i][bytes - 16 * KIB - 1] == 1));
            blocks[i][bytes - 1] = 1;
            moves += (uintptr_t)blocks[i] != before;
        }
    }
    CHECK(moves < 80);
}

TEST(fresh_pages_stay_untouched, .least_cycles = 2)
{
    char *block = calloc(1024, MIB);

    hidden probe = probe_create_at((void **)(block + 700 * MIB), 0);
    run_cycles();
    root = malloc(100 * MIB);
    block = realloc(block, 1500 * MIB);
    run_cycles();
    CHECK(probe_is_alive(probe) && block[900 * MIB] == 0);
    CHECK(status_field("VmHWM:") < 50 * KIB);
}

TEST(freed_memory_goes_back, .settings = UNFORCED " TINGE_RECLAIM=freed", .once = true)
{
    static void *blocks[200 * KIB];

    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = memset(malloc(1000), 1, 1000);
    CHECK(status_field("VmRSS:") > 200 * KIB && mallinfo2().uordblks >= 200 * MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
    CHECK(status_field("VmRSS:") < 48 * KIB);
    malloc_trim(0);
    CHECK(status_field("VmRSS:") < 12 * KIB && mallinfo2().uordblks < MIB);
}

static void **volatile chains[4096];

static NOINLINE void build_chains(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 1000) {
        void **node = memset(malloc(1000), 0, 1000);
        size_t chain = done / (bytes / COUNT_OF(chains) + 1);

        *node = chains[chain];
        chains[chain] = node;
    }
}

TEST(dropped_memory_goes_back_unasked, .settings = UNFORCED, .once = true)
{
    build_chains(2000 * MIB);
    CHECK(status_field("VmRSS:") > 2000 * KIB);
    for (size_t i = 0; i < COUNT_OF(chains); i++)
        chains[i] = NULL;
    for (double deadline = now_seconds() + PATIENCE_SECONDS; status_field("VmRSS:") > 32 * KIB;
         usleep(100000))
        CHECK(now_seconds() < deadline);
}

TEST(an_idle_program_costs_little, .settings = UNFORCED, .once = true)
{
    CHECK(status_field("RssAnon:") < KIB);
}
