/* harness.c: probes, and the proof that they were kept or reclaimed. */
#include "harness.h"

#include <sys/mman.h>

/* The top bits are set, so that no seal looks like a pointer. */
static uint64_t seal_of(const probe *object, size_t word)
{
    return ((uintptr_t)object + object->index + word) * 0x9e3779b97f4a7c15U | 0xffffULL << 47;
}

probe *probe_seal(void *memory, size_t index)
{
    probe *object = memory;

    CHECK(object);
    object->next = NULL;
    object->index = index;
    for (size_t word = 0; word < COUNT_OF(object->seal); word++)
        object->seal[word] = seal_of(object, word);
    return object;
}

probe *probe_create(size_t index)
{
    return probe_seal(GC_malloc(sizeof(probe)), index);
}

bool probe_is_intact(const probe *object)
{
    for (size_t word = 0; word < COUNT_OF(object->seal); word++)
        if (object->seal[word] != seal_of(object, word))
            return false;
    return true;
}

static void herd_watch(herd *watched, size_t index, probe *object)
{
    watched->links[index] = GC_HIDE_POINTER(object);
    CHECK(GC_general_register_disappearing_link((void **)&watched->links[index], GC_base(object)) ==
          GC_SUCCESS);
}

NOINLINE herd *herd_make(probe *(*make)(size_t index))
{
    herd *made = (herd *)unscanned_words(HERD);

    for (size_t i = 0; i < HERD; i++)
        herd_watch(made, i, make(i));
    return made;
}

NOINLINE herd *herd_spread(void **slots, size_t stride, size_t offset)
{
    herd *made = (herd *)unscanned_words(HERD);

    CHECK(slots);
    GC_disable(); /* the slots need not be roots yet */
    for (size_t i = 0; i < HERD; i++) {
        probe *object = probe_create(i);
        slots[i * stride] = (char *)object + offset;
        herd_watch(made, i, object);
    }
    GC_enable();
    return made;
}

herd *herd_in(void **slots)
{
    return herd_spread(slots, 1, 0);
}

size_t herd_count_alive(const herd *watched)
{
    size_t alive = 0;

    for (size_t i = 0; i < HERD; i++)
        alive += watched->links[i] != 0;
    return alive;
}

static NOINLINE void clear_dead_stack(void)
{
    char dead[32 * KIB];

    fill(dead, 0, sizeof dead);
}

void collect(void)
{
    clear_dead_stack();
    GC_gcollect();
}

void check_reclaimed(const char *file, int line, const herd *watched)
{
    collect();
    collect();
    CHECK_AT(file, line, herd_count_alive(watched) <= HERD - MOST);
}

void check_kept(const char *file, int line, const herd *watched)
{
    check_reclaimed(file, line, herd_make(probe_create));
    churn(256 * KIB);
    CHECK_AT(file, line, herd_count_alive(watched) == HERD);
    for (size_t i = 0; i < HERD; i++) {
        const probe *object = GC_REVEAL_POINTER(watched->links[i]);
        CHECK_AT(file, line, probe_is_intact(object) && object->index == i);
    }
}

NOINLINE void churn(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 2 * sizeof(probe)) {
        fill(GC_malloc(sizeof(probe)), 0xdd, sizeof(probe));
        fill(GC_malloc_atomic(sizeof(probe)), 0xdd, sizeof(probe));
    }
}

const char *output_of(void (*run)(void))
{
    static char *text;
    int file = memfd_create("output", 0), out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);

    CHECK(file >= 0 && dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);
    run();
    CHECK(dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0);

    off_t bytes = lseek(file, 0, SEEK_END);
    free(text);
    text = calloc(1, (size_t)bytes + 1);
    CHECK(text && pread(file, text, (size_t)bytes, 0) == bytes);
    close(file);
    close(out);
    close(err);
    return text;
}

void **unscanned_words(size_t count)
{
    void **words = calloc(count, sizeof(void *));

    CHECK(words);
    return words;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    CHECK(GC_pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void *join_thread(pthread_t thread)
{
    void *result;

    CHECK(GC_pthread_join(thread, &result) == 0);
    return result;
}
