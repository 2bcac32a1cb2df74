/* marking.c: pointers that move while the collector marks. */
#include "harness.h"

#include <linux/userfaultfd.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MOVERS 3
#define PLACES 4
#define SLOTS 2048
#define CELLS_IN_CHAIN 8

typedef struct cell {
    struct cell *next;
    uint64_t key;
} cell;

static _Atomic bool should_stop;
static cell *globals[MOVERS][SLOTS];

static uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

static cell *make_chain(uint64_t key)
{
    cell *chain = NULL;

    for (uint64_t i = CELLS_IN_CHAIN; i-- > 0;) {
        cell *front = malloc(sizeof(cell) + key % 5 * 40);
        *front = (cell){ chain, key + i };
        chain = front;
    }
    return chain;
}

static void check_chain(cell *chain)
{
    uint64_t key = chain->key;

    for (uint64_t i = 0; i < CELLS_IN_CHAIN; i++, chain = chain->next)
        CHECK(malloc_usable_size(chain) && chain->key == key + i);
    CHECK(!chain);
}

/* Swaps the only pointers to chains between a stack, a variable, a mapping and a block, so that
 * each keeps leaving what is not yet scanned for what is. Some chains get a new first cell. */
static void *move_pointers(void *index)
{
    cell *on_stack[SLOTS] = { 0 };
    cell **places[PLACES] = { on_stack, globals[(uintptr_t)index], map_pages(MIB, MAP_PRIVATE),
                              calloc(SLOTS, sizeof(cell *)) };
    uint64_t random = 0x5eed + (uintptr_t)index;

    for (size_t i = 0; i < PLACES * SLOTS; i++)
        places[i % PLACES][i / PLACES] = make_chain(next_random(&random) >> 20);
    while (!should_stop) {
        uint64_t bits = next_random(&random);
        cell **a = &places[bits % PLACES][(bits >> 8) % SLOTS];
        cell **b = &places[(bits >> 4) % PLACES][(bits >> 24) % SLOTS];
        cell *moved = *a;

        check_chain(moved);
        if (bits >> 60 == 0)
            moved = memcpy(malloc(sizeof(cell)), moved, sizeof(cell));
        *a = *b;
        *b = moved;
    }
    for (size_t i = 0; i < PLACES * SLOTS; i++)
        check_chain(places[i % PLACES][i / PLACES]);
    return NULL;
}

static void move_pointers_through_cycles(void)
{
    pthread_t movers[MOVERS];

    for (uintptr_t i = 0; i < MOVERS; i++)
        movers[i] = start_thread(move_pointers, (void *)i);
    for (int i = 0; i < 3; i++)
        run_cycles();
    should_stop = true;
    for (size_t i = 0; i < MOVERS; i++)
        pthread_join(movers[i], NULL);
}

TEST(pointers_that_move_during_marking_are_found, .least_cycles = 6)
{
    move_pointers_through_cycles();
}

TEST(a_second_marking_agrees_with_the_first, .settings = "TINGE_VERIFY=1 TINGE_WORKERS=4",
     .least_cycles = 6, .once = true)
{
    move_pointers_through_cycles();
}

static void *volatile root;

static void *walk_long_list(void *unused)
{
    enum { LENGTH = 2000000 };
    size_t length = 0;

    for (size_t i = 0; i < LENGTH; i++) {
        void **node = malloc(sizeof *node);
        *node = root;
        root = node;
    }
    for (int i = 0; i < 500; i++)
        CHECK(malloc(MIB));
    for (void **node = root; node && malloc_usable_size(node); node = *node)
        length++;
    CHECK(length == LENGTH);
    return unused;
}

TEST(a_long_list_is_marked_for_a_thread_with_a_small_stack, .settings = UNFORCED, .least_cycles = 2)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 * KIB);
    CHECK(pthread_create(&thread, &attributes, walk_long_list, NULL) == 0);
    pthread_join(thread, NULL);
}

static bool kernel_tracks_writes(void)
{
    const int user_mode_only = 1;
    struct uffdio_api api = { .api = UFFD_API, .features = 1 << 15 };
    int watch = (int)syscall(SYS_userfaultfd, user_mode_only);

    return watch >= 0 && ioctl(watch, UFFDIO_API, &api) == 0;
}

static bool log_has(const char *text)
{
    static char log[16 * KIB];

    return pread(STDERR_FILENO, log, sizeof log - 1, 0) > 0 && strstr(log, text);
}

/* A cycle whose last pause runs out of time takes another, so not every one has just two. */
TEST(marking_is_concurrent_where_the_kernel_tracks_writes, .settings = "TINGE_LOG=1",
     .says = "longest of 2 pauses", .once = true)
{
    if (!kernel_tracks_writes())
        test_skip("the kernel does not track writes here");
    for (double deadline = now_seconds() + PATIENCE_SECONDS; !log_has("longest of 2 pauses");
         run_cycles())
        CHECK(now_seconds() < deadline);
}

TEST(marking_takes_one_pause_with_tracking_off, .settings = "TINGE_LOG=1 TINGE_WRITE_TRACKING=off",
     .says = "longest of 1 pauses", .once = true)
{
    run_cycles();
}
