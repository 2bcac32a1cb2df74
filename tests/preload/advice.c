/* advice.c: what a program tells the kernel about the pages of its blocks. */
#include "harness.h"

#include <stdio.h>
#include <sys/mman.h>

#define PAGE ((size_t)getpagesize())
#define GUARD_INSTALL 102

static void *volatile root;

static void advise(void *start, size_t bytes, int advice)
{
    if (madvise(start, bytes, advice) != 0)
        test_skip("this kernel lacks that advice");
}

static char *filled_pages(size_t bytes)
{
    char *start = aligned_alloc(PAGE, bytes);

    CHECK(start);
    return memset(start, 7, bytes);
}

/* Allocates until those pages come back. */
static char *take_again(hidden block, size_t bytes)
{
    for (int tries = 0; tries < 1000; tries++)
        if ((root = aligned_alloc(PAGE, bytes)) == reveal(block))
            return memset(root, 7, bytes);
    test_fail(__FILE__, __LINE__, "the block is reused");
}

/* Whether the kernel lists that flag for the mapping around an address. */
static bool has_flag(const void *address, const char *flag)
{
    FILE *details = fopen("/proc/self/smaps", "r");
    bool is_around = false, found = false;
    char line[512];

    CHECK(details);
    while (fgets(line, sizeof line, details)) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16);

        if (*rest == '-')
            is_around =
                start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, NULL, 16);
        else if (is_around && strncmp(line, "VmFlags:", 8) == 0)
            found = strstr(line, flag) != NULL;
    }
    fclose(details);
    return found;
}

TEST(advice_ends_with_free, .settings = NO_SETTINGS, .once = true)
{
    static const struct {
        int advice;
        const char *flag;
    } kinds[] = { { MADV_DONTFORK, " dc" },
                  { MADV_WIPEONFORK, " wf" },
                  { MADV_DONTDUMP, " dd" },
                  { MADV_RANDOM, " rr" } };

    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        /* A longer block may come back at another place in the same gap. */
        size_t bytes = i % 2 ? MIB / 8 : PAGE;
        char *block = filled_pages(bytes);
        hidden place = hide(block);

        advise(block, bytes, kinds[i / 2].advice);
        CHECK(has_flag(block, kinds[i / 2].flag));
        free(block);
        CHECK(!has_flag(take_again(place, bytes), kinds[i / 2].flag));
    }
}

TEST(so_do_protections_and_locks, .settings = NO_SETTINGS, .once = true)
{
    for (size_t bytes = PAGE; bytes <= MIB; bytes *= 16) {
        char *block = filled_pages(bytes);
        hidden place = hide(block);
        bool is_locked = mlock(block, PAGE) == 0;

        CHECK(mprotect(block, bytes, PROT_NONE) == 0 && is_locked == has_flag(block, " lo"));
        free(block);
        CHECK(!has_flag(take_again(place, bytes), " lo"));
    }
}

TEST(so_do_guard_regions_and_realloc_ends_them_too, .settings = NO_SETTINGS, .once = true)
{
    char *block = filled_pages(MIB);
    hidden place = hide(block);

    advise(block, PAGE, GUARD_INSTALL);
    free(block);
    block = take_again(place, MIB);
    advise(block + MIB - PAGE, PAGE, GUARD_INSTALL);
    block = realloc(block, MIB / 4);
    CHECK(block && block[MIB / 4 - 1] == 7);
    take_again(place, MIB);
}

TEST(a_page_keeps_its_advice_until_its_last_block_is_freed, .settings = NO_SETTINGS, .once = true)
{
    char *blocks[1000];
    size_t first = 0;

    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = malloc(255);
    while ((uintptr_t)blocks[first] % PAGE || blocks[first + 1] != blocks[first] + 256)
        CHECK(++first < COUNT_OF(blocks) - 1);

    hidden page = hide(blocks[first]);
    advise(blocks[first], 512, MADV_DONTDUMP);
    free(blocks[first]);
    CHECK(has_flag(reveal(page), " dd"));
    free(blocks[first + 1]);
    CHECK(!has_flag(reveal(page), " dd"));
}

TEST(a_guarded_block_is_scanned_around_its_guard, .least_cycles = 4)
{
    hidden probes[2];
    char *blocks[2] = { filled_pages(2 * PAGE), filled_pages(MIB) };

    background_cycles_start();
    for (size_t i = 0; i < 2; i++) {
        probes[i] = probe_create_at((void **)(blocks[i] + PAGE), 0);
        advise(blocks[i], PAGE, GUARD_INSTALL);
    }
    background_cycles_stop();
    check_all_live(probes, 2);
    free(blocks[0]);
    free(blocks[1]);
}

/* A guard that was left would fault when its block was filled again. */
TEST(advice_ends_when_a_block_is_reclaimed, .settings = "TINGE_MAX_HEAP=16M", .least_cycles = 4)
{
    for (int i = 0; i < 2000; i++)
        advise(filled_pages(i % 2 ? 2 * PAGE : 64 * KIB), PAGE, GUARD_INSTALL);
}

TEST(a_child_collects_and_reuses_what_was_not_forked)
{
    char *blocks[2] = { filled_pages(PAGE), filled_pages(MIB) };

    advise(blocks[0], PAGE, MADV_DONTFORK);
    advise(blocks[1], MIB, MADV_DONTFORK);

    pid_t child = fork();
    if (child == 0) {
        hidden place = hide(blocks[0]);

        run_cycles();
        free(blocks[0]);
        take_again(place, PAGE);
        memset(blocks[1], 1, MIB);
        _exit(0);
    }
    check_child(child);
    CHECK(blocks[1][0] == 7);
}
