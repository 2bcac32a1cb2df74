/* interning.c: what weak slots cost an intern table. It measures, and is no test.
 *
 * Four million short strings are interned and dropped, one in four a repeat of a recent one. A
 * table that grows probes linearly, and drops cleared entries as it is rebuilt. One that is bounded
 * has one place for each hash, so that even a strong one holds few strings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tingegc.h>
#include <unistd.h>

#define STRINGS 4000000
#define BOUNDED_ENTRIES 65536
#define RUNS 5

typedef struct entry {
    union {
        tinge_ref strong;
        tinge_weak_ref weak;
    };
    uint64_t hash; /* 0 if it was never used */
} entry;

static const tinge_type strong_type = TINGE_ARRAY_TYPE(entry, strong);
static const tinge_type weak_type = TINGE_ARRAY_TYPE(entry, weak);

static bool is_weak, grows;

static void *must(void *object)
{
    if (!object)
        abort();
    return object;
}

static entry *new_table(tinge_thread *t, size_t count)
{
    return must(tinge_alloc_array(t, is_weak ? &weak_type : &strong_type, count));
}

static char *string_in(tinge_thread *t, const entry *e)
{
    return is_weak ? tinge_weak_load(t, &e->weak) : tinge_load(t, &e->strong);
}

static void put(tinge_thread *t, entry *table, uint64_t hash, char *string)
{
    size_t mask = tinge_length(table) - 1, i = hash & mask;

    while (grows && table[i].hash)
        i = (i + 1) & mask;
    table[i].hash = hash;
    if (is_weak)
        tinge_weak_store(t, &table[i].weak, string);
    else
        tinge_store(t, &table[i].strong, string);
}

static bool has(tinge_thread *t, const entry *table, uint64_t hash, const char *text, size_t bytes)
{
    size_t mask = tinge_length(table) - 1;

    for (size_t i = hash & mask; table[i].hash; i = (i + 1) & mask) {
        const char *string = table[i].hash == hash ? string_in(t, &table[i]) : NULL;

        if (string && tinge_length(string) == bytes && memcmp(string, text, bytes) == 0)
            return true;
        if (!grows)
            break;
    }
    return false;
}

static bool is_held(tinge_thread *t, const entry *e)
{
    return e->hash && !(is_weak && tinge_weak_holds(t, &e->weak, NULL));
}

static entry *rebuilt(tinge_thread *t, entry *old, size_t *used)
{
    size_t count = 1024, held = 0;

    TINGE_FRAME(t, old);
    for (size_t i = 0; i < tinge_length(old); i++)
        held += is_held(t, &old[i]);
    while (count < 2 * held)
        count *= 2;

    entry *table = new_table(t, count);
    *used = 0;
    for (size_t i = 0; i < tinge_length(old); i++) {
        char *string = old[i].hash ? string_in(t, &old[i]) : NULL;

        if (string) {
            put(t, table, old[i].hash, string);
            ++*used;
        }
    }
    return table;
}

static void intern_all(void)
{
    tinge_thread *t = must(tinge_init(NULL) == 0 ? tinge_attach() : NULL);
    entry *table = new_table(t, grows ? 1024 : BOUNDED_ENTRIES);
    size_t used = 0;

    TINGE_FRAME(t, table);
    for (unsigned i = 0; i < STRINGS; i++) {
        char text[32];
        size_t bytes = (size_t)snprintf(text, sizeof text, "name-%u", i % 4 == 3 ? i - 2 : i);
        uint64_t hash = 14695981039346656037U;

        for (size_t at = 0; at < bytes; at++)
            hash = (hash ^ (unsigned char)text[at]) * 1099511628211U;
        hash = (hash ^ hash >> 32) | UINT64_C(1) << 63;
        if (has(t, table, hash, text, bytes))
            continue;
        if (grows && 4 * ++used > 3 * tinge_length(table))
            table = rebuilt(t, table, &used);

        char *string = memcpy(must(tinge_alloc_bytes(t, bytes)), text, bytes);
        put(t, table, hash, string);
    }
}

static double cpu_seconds(void)
{
    struct rusage usage;
    int status;
    pid_t child = fork();

    if (child == 0) {
        intern_all();
        _exit(0);
    }
    if (wait4(child, &status, 0, &usage) != child || status != 0)
        abort();
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    for (int shape = 0; shape < 2; shape++) {
        double seconds[2][RUNS];

        grows = shape == 0;
        for (int run = 0; run < 2 * RUNS; run++) {
            is_weak = run % 2;
            seconds[is_weak][run / 2] = cpu_seconds();
        }
        qsort(seconds[0], RUNS, sizeof(double), by_value);
        qsort(seconds[1], RUNS, sizeof(double), by_value);
        printf("%s: strong %.3f s, weak %.3f s of CPU: %.2f\n", grows ? "growing" : "bounded",
               seconds[0][RUNS / 2], seconds[1][RUNS / 2],
               seconds[1][RUNS / 2] / seconds[0][RUNS / 2]);
    }
}
