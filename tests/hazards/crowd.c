/* crowd.c: what a heap costs inside a library.
 *
 *     crowd MODE enter            an entry and a leave, beside a mutex
 *     crowd MODE idle COUNT KIB   that many heaps, which have each allocated that much
 *     crowd MODE tidy COUNT KIB   the same, with a collection and a trim before each is left
 *     crowd MODE churn COUNT      making and destroying that many
 *
 * It is a measurement, not a test. */
#include "base/clock.h"
#include "os/memory.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tingegc.h>
#include <unistd.h>

#define PAIRS 10000
#define TRIES 2000
#define SETTLING_SECONDS 12
#define WATCHED_SECONDS 5

static tinge_mode mode;

static tinge_heap *new_heap(tinge_switch conservative)
{
    tinge_heap *heap = tinge_heap_create(&(tinge_options){
        .max_heap_bytes = 8 * TINGE_MIB, .mode = mode, .conservative_stacks = conservative });

    if (!heap)
        exit(1);
    return heap;
}

static void lock_and_unlock(void *mutex)
{
    for (long i = 0; i < PAIRS; i++) {
        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
}

static void enter_and_leave(void *t)
{
    for (long i = 0; i < PAIRS; i++) {
        tinge_enter(t);
        tinge_leave(t);
    }
}

static void report_least(const char *name, void (*pairs)(void *), void *argument)
{
    uint64_t least_ns = UINT64_MAX;

    for (int try = 0; try < TRIES; try++) {
        uint64_t start_ns = tinge_now_ns();

        pairs(argument);
        least_ns = tinge_min(least_ns, tinge_now_ns() - start_ns);
    }
    printf("%-40s %5.1f ns\n", name, (double)least_ns / PAIRS);
}

static void time_handle(const char *name, tinge_thread *t)
{
    tinge_leave(t);
    report_least(name, enter_and_leave, t);
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

/* With one thread, a mutex would use no atomic instruction. */
static void time_entries(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t second;

    pthread_create(&second, NULL, sleep_for_ever, NULL);
    report_least("lock and unlock", lock_and_unlock, &mutex);
    time_handle("enter and leave", tinge_heap_attach(new_heap(TINGE_OFF)));
    time_handle("  floating", tinge_heap_attach_floating(new_heap(TINGE_OFF)));
    if (mode != TINGE_COLORED)
        time_handle("  floating, with a conservative stack",
                    tinge_heap_attach_floating(new_heap(TINGE_ON)));

    tinge_thread *t = tinge_heap_attach(new_heap(mode == TINGE_COLORED ? TINGE_OFF : TINGE_ON));
    report_least("  nested", enter_and_leave, t);
    tinge_blocking_begin(t);
    report_least("  inside a blocking region", enter_and_leave, t);
    tinge_blocking_end(t);
}

/* With NULL for `key`, it counts the lines. */
static double read_number(const char *path, const char *key)
{
    FILE *file = fopen(path, "r");
    char line[4096];
    double number = 0;

    while (file && fgets(line, sizeof line, file)) {
        if (!key)
            number++;
        else if (strncmp(line, key, strlen(key)) == 0)
            number = strtod(line + strlen(key), NULL);
    }
    if (file)
        (void)fclose(file);
    return number;
}

static void report_process(const char *when)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int count = 0;

    while (descriptors && readdir(descriptors))
        count++;
    if (descriptors)
        closedir(descriptors);
    printf("%-12s RSS %7.0f KiB, page tables %6.0f KiB, malloc %9zu B, %5.0f mappings, %4.0f "
           "threads, %d descriptors\n",
           when, read_number("/proc/self/status", "VmRSS:"),
           read_number("/proc/self/status", "VmPTE:"), mallinfo2().uordblks + mallinfo2().hblkhd,
           read_number("/proc/self/maps", NULL), read_number("/proc/self/status", "Threads:"),
           count);
}

static void ignore(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
}

/* One object in a hundred stays alive. */
static tinge_thread *use(tinge_heap *heap, size_t bytes)
{
    tinge_thread *t = tinge_heap_attach(heap);

    for (size_t i = 0; i < bytes / 128; i++) {
        void *object = tinge_alloc_slow(t, &tinge_bytes_type, 112);

        memset(object, 1, 112);
        if (i % 100 == 0 && i < 10000)
            tinge_handle_create(t, object);
    }
    return t;
}

static void keep_idle(long count, size_t bytes, bool tidies)
{
    report_process("before");
    for (long i = 0; i < count; i++) {
        tinge_thread *t = use(new_heap(TINGE_OFF), bytes);

        if (tidies) {
            tinge_collect(t);
            tinge_trim(t);
        }
        tinge_leave(t);
    }
    sleep(SETTLING_SECONDS);
    report_process("after");

    uint64_t before_ns = tinge_process_cpu_ns();
    sleep(WATCHED_SECONDS);
    printf("%.3f ms of processor time a second\n",
           (double)(tinge_process_cpu_ns() - before_ns) / (double)TINGE_MS / WATCHED_SECONDS);
}

/* One in ten has a cycle and threads. */
static void churn(long count)
{
    uint64_t start_ns = tinge_now_ns();

    for (long i = 1; i <= count; i++) {
        tinge_heap *heap = new_heap(TINGE_OFF);
        tinge_thread *t = use(heap, 16 * TINGE_KIB);

        if (i % 10 == 0) {
            tinge_finalizer_add(t, tinge_alloc_slow(t, &tinge_bytes_type, 8), ignore, NULL);
            tinge_heap_collect_soon(heap);
        }
        if (tinge_heap_destroy(heap, TINGE_FINALIZE_ALL) != 0)
            exit(1);
        if (i == count / 10 || i == count / 2 || i == count)
            report_process(i == count ? "after all" : i == count / 2 ? "half" : "a tenth");
    }
    printf("%.0f us each\n",
           (double)(tinge_now_ns() - start_ns) / (double)TINGE_US / (double)count);
}

int main(int count, char **arguments)
{
    static const char *const modes[] = { "colored", "plain", "fixed" };

    for (tinge_mode each = TINGE_COLORED; count > 2 && each <= TINGE_FIXED; each++)
        if (strcmp(arguments[1], modes[each - 1]) == 0)
            mode = each;
    if (mode && count == 3 && strcmp(arguments[2], "enter") == 0) {
        time_entries();
    } else if (mode && count == 5 &&
               (strcmp(arguments[2], "idle") == 0 || strcmp(arguments[2], "tidy") == 0)) {
        keep_idle(strtol(arguments[3], NULL, 10), strtoul(arguments[4], NULL, 10) * TINGE_KIB,
                  arguments[2][0] == 't');
    } else if (mode && count == 4 && strcmp(arguments[2], "churn") == 0) {
        churn(strtol(arguments[3], NULL, 10));
    } else {
        (void)fputs("usage: crowd colored|plain|fixed enter | idle|tidy COUNT KIB | churn COUNT\n",
                    stderr);
        return 2;
    }
    return 0;
}
