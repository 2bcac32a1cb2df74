#include "harness.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>

#define PROBE_FILL 0x5a
#define CHURN_BYTES 1000

NOINLINE hidden probe_create_at(void *volatile *slot, uintptr_t offset)
{
    static _Atomic uint64_t serials;
    uint64_t *start = malloc(PROBE_BYTES);
    hidden probe = { .scrambled = hide(start).scrambled, .serial = ++serials };

    CHECK(start);
    memset(start, PROBE_FILL, PROBE_BYTES);
    *start = probe.serial;
    *slot = (void *)((uintptr_t)start + offset);
    return probe;
}

NOINLINE hidden probe_create(void)
{
    void *volatile slot;
    hidden probe = probe_create_at(&slot, 0);

    slot = NULL;
    return probe;
}

/* A block that is not allocated has no usable size. */
NOINLINE bool probe_is_alive(hidden probe)
{
    uint64_t *start = reveal(probe);

    return malloc_usable_size(start) >= PROBE_BYTES && *start == probe.serial &&
           ((unsigned char *)start)[PROBE_BYTES - 1] == PROBE_FILL;
}

NOINLINE void scrub(void)
{
    static const char zeroes[512];
    char stale[12 * KIB];
    volatile size_t bytes = sizeof zeroes;

    explicit_bzero(stale, sizeof stale);
    /* A copy passes through every vector register that other copies use. */
    memcpy(stale, zeroes, bytes);
    __asm__ volatile("" : : "r"(stale) : "memory");
}

NOINLINE void churn(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += CHURN_BYTES)
        free(malloc(CHURN_BYTES));
}

void await_reclaimed(hidden probe)
{
    double deadline = now_seconds() + PATIENCE_SECONDS;

    do {
        CHECK(now_seconds() < deadline);
        scrub();
        churn(3 * MIB);
    } while (probe_is_alive(probe));
}

/* Stale copies may keep any one probe, but not all of several. */
static void await_one_cycle(void)
{
    double deadline = now_seconds() + PATIENCE_SECONDS;
    hidden controls[4];

    for (size_t i = 0; i < COUNT_OF(controls); i++)
        controls[i] = probe_create();
    for (size_t turn = 0;; turn++) {
        CHECK(now_seconds() < deadline);
        scrub();
        churn(MIB);
        if (!probe_is_alive(controls[turn % COUNT_OF(controls)]))
            return;
    }
}

/* A cycle is counted after its sweep, which may have reclaimed a probe long before. Forcing the
 * next one waits for that. */
static void let_cycle_end(void)
{
    churn(2 * MIB);
}

/* The second ends after the sweep of the first. */
void run_cycles(void)
{
    await_one_cycle();
    await_one_cycle();
    let_cycle_end();
}

static pthread_t background;
static _Atomic bool background_should_stop;
static _Atomic unsigned background_rounds;

static void *cycle_in_background(void *unused)
{
    while (!background_should_stop) {
        await_one_cycle();
        background_rounds++;
    }
    let_cycle_end();
    return unused;
}

void background_cycles_start(void)
{
    sigset_t all, mask;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    background = start_thread(cycle_in_background, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    background_cycles_await();
}

void background_cycles_await(void)
{
    for (unsigned seen = background_rounds; background_rounds < seen + 2;)
        usleep(500);
}

void background_cycles_stop(void)
{
    background_cycles_await();
    background_should_stop = true;
    CHECK(pthread_join(background, NULL) == 0);
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void check_all_live(const hidden *probes, size_t count)
{
    run_cycles();
    for (size_t i = 0; i < count; i++)
        CHECK(probe_is_alive(probes[i]));
}

void await_most_reclaimed(const hidden *probes, size_t count)
{
    double deadline = now_seconds() + PATIENCE_SECONDS;

    for (size_t alive = count; alive > count / 2;) {
        CHECK(now_seconds() < deadline);
        scrub();
        churn(2 * MIB);
        alive = 0;
        for (size_t i = 0; i < count; i++)
            alive += probe_is_alive(probes[i]);
    }
}

/* By its bare name, which only the program's own search path finds. */
void *load_plugin(int flags)
{
    void *plugin = dlopen("libpreload-plugin.so", RTLD_NOW | flags);

    CHECK(plugin);
    return plugin;
}
