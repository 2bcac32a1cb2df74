/* habits.c: what real programs were found to do. */
#include "harness.h"

#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

static char *volatile holders[3];

static NOINLINE hidden probe_create_unaligned(char *slot)
{
    void *volatile passing;
    hidden probe = probe_create_at(&passing, 0);

    memcpy(slot, (void *)&passing, sizeof passing);
    passing = NULL;
    return probe;
}

/* Each slot gets a probe while cycles run, and keeps it until it is cleared. */
static void check_slots_hold(char *const *slots, size_t count)
{
    hidden probes[4];

    background_cycles_start();
    for (size_t i = 0; i < count; i++)
        probes[i] = probe_create_unaligned(slots[i]);
    background_cycles_stop();
    run_cycles();
    for (size_t i = 0; i < count; i++)
        CHECK(probe_is_alive(probes[i]));
    memset(slots[0], 0, sizeof(void *));
    await_reclaimed(probes[0]);
}

/* As in Ruby's IO objects. */
TEST(a_packed_struct_holds_its_pointers, .least_cycles = 2, .settings = "TINGE_VERIFY=1")
{
    holders[0] = calloc(1, 40);
    holders[1] = calloc(1, 20 * KIB);
    holders[2] = memset(malloc(4 * MIB), 0, 4 * MIB);

    char *slots[] = { holders[0] + 20, holders[1] + 8 * KIB - 4, holders[2] + 64 * KIB - 4,
                      holders[2] + MIB + 12 };
    check_slots_hold(slots, COUNT_OF(slots));
}

/* As in HotSpot's inline caches. */
TEST(generated_code_holds_the_addresses_in_it, .least_cycles = 2)
{
    char *code = map_pages(MIB, MAP_PRIVATE);

    if (mprotect(code, MIB, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        test_skip("memory cannot be both writable and executable");
    memset(code, 0x90, MIB / 2);

    char *slots[] = { code + 2, code + 32 * KIB - 3, code + 64 * KIB - 9, code + MIB - 9 };
    check_slots_hold(slots, COUNT_OF(slots));
}

static sem_t parked, released;
static atomic_bool is_over;

static void park(int number)
{
    int saved_errno = errno;

    (void)number;
    sem_post(&parked);
    while (sem_wait(&released) != 0)
        continue;
    errno = saved_errno;
}

/* Most of its time is spent in a busy region. */
static void *stay_busy(void *unused)
{
    while (!atomic_load(&is_over))
        malloc_trim(0);
    return unused;
}

/* As Boehm's collector does in Guile. A cycle that was given up would show on stderr. */
TEST(a_program_may_park_its_threads_inside_malloc, .least_cycles = 2, .once = true)
{
    sem_init(&parked, 0, 0);
    sem_init(&released, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = park }, NULL);

    pthread_t slow = start_thread(stay_busy, NULL);
    background_cycles_start();
    for (int i = 0; i < 100; i++) {
        pthread_kill(slow, SIGUSR1);
        while (sem_wait(&parked) != 0)
            continue;
        usleep(1000);
        sem_post(&released);
        usleep(200);
    }
    background_cycles_stop();
    atomic_store(&is_over, true);
    pthread_join(slow, NULL);
}
