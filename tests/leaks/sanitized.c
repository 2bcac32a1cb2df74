/* sanitized.c: `sanitized SCENE` is written for LeakSanitizer, for sanitizer_test.sh. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used)) static
#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define WEAK __attribute__((weak))

WEAK void __lsan_ignore_object(const void *inside);
WEAK void __lsan_disable(void);
WEAK void __lsan_enable(void);
WEAK void __lsan_do_leak_check(void);
WEAK int __lsan_do_recoverable_leak_check(void);
WEAK void __lsan_register_root_region(const void *start, size_t bytes);
WEAK void __lsan_unregister_root_region(const void *start, size_t bytes);
const char *__lsan_default_suppressions(void);
int __lsan_is_turned_off(void);

static void *volatile kept;

const char *__lsan_default_suppressions(void)
{
    return getenv("OWN_RULES");
}

int __lsan_is_turned_off(void)
{
    return getenv("TURNED_OFF") != NULL;
}

FRAME void *holding(void *target, size_t bytes)
{
    void **block = malloc(bytes);

    *block = target;
    ESCAPE(block);
    return block;
}

FRAME void lose(size_t bytes)
{
    ESCAPE(malloc(bytes));
}

FRAME void *known(void *target)
{
    void *block = holding(target, 200);

    ESCAPE(block);
    return block;
}

FRAME void *lose_on_a_thread(void *unused)
{
    lose(4);
    return unused;
}

FRAME void ignore(void)
{
    __lsan_ignore_object((char *)holding(malloc(101), 102) + 50);

    /* The next block in its place is not ignored. */
    kept = malloc(8);
    __lsan_ignore_object(kept);
    free(kept);
    kept = NULL;
    lose(8);
}

FRAME void ignores(void)
{
    pthread_t thread;

    ignore();
    __lsan_disable();
    __lsan_disable();
    __lsan_enable();
    lose(103);
    pthread_create(&thread, NULL, lose_on_a_thread, NULL);
    pthread_join(thread, NULL);
    __lsan_enable();
    lose(16);
}

FRAME void fill(void **slot, size_t bytes)
{
    *slot = malloc(bytes);
}

/* A shared mapping of a file is no root unless it is registered. */
FRAME void regions(void)
{
    int file = open("shared", O_RDWR | O_CREAT, 0600);

    if (ftruncate(file, 4096) != 0)
        abort();

    void **slots = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (size_t i = 0; i < 2; i++) {
        __lsan_register_root_region(&slots[i], sizeof *slots);
        fill(&slots[i], 100 + i);
    }
    __lsan_unregister_root_region(&slots[1], sizeof *slots);
}

FRAME void checks(void)
{
    dprintf(STDOUT_FILENO, "%d", __lsan_do_recoverable_leak_check());
    lose(30);
    dprintf(STDOUT_FILENO, "%d", __lsan_do_recoverable_leak_check());
    __lsan_do_leak_check();
    dprintf(STDOUT_FILENO, " went on");
}

FRAME void checks_early(void)
{
    __lsan_do_leak_check();
    lose(30);
}

/* Of head, known and tail, the tail is also held by a leak that no rule names. */
FRAME void chain(void)
{
    void *tail = malloc(300);

    ESCAPE(holding(known(tail), 100));
    ESCAPE(holding(tail, 50));
}

FRAME void allocators(void)
{
    ESCAPE(malloc(1));
    ESCAPE(calloc(1, 2));
    ESCAPE(realloc(kept, 4));
    ESCAPE(aligned_alloc(64, 64));
}

FRAME void drop_tail(size_t bytes, size_t lost_bytes)
{
    void **holder = calloc(1, bytes);

    fill(&holder[bytes / sizeof *holder - 1], lost_bytes);
    holder = realloc(holder, bytes - sizeof *holder);
    *holder = kept;
    kept = holder;
}

FRAME void drops(void)
{
    int epoll = epoll_create1(0), ends[2];

    drop_tail(1016, 1);
    drop_tail(100000, 2);
    if (pipe(ends) != 0)
        abort();
    for (size_t i = 0; i < 2; i++)
        epoll_ctl(epoll, EPOLL_CTL_ADD, ends[i],
                  &(struct epoll_event){ .data.ptr = malloc(4 << i) });
    close(ends[0]);
}

FRAME void *read_a_line(void *stream)
{
    char line[8];

    return fgets(line, sizeof line, stream) ? stream : NULL;
}

/* It ends while another thread holds the lock of a stream. */
FRAME void blocked_reader(void)
{
    pthread_t thread;
    int ends[2];

    if (pipe(ends) != 0)
        abort();

    FILE *stream = fdopen(ends[0], "r");
    pthread_create(&thread, NULL, read_a_line, stream);
    while (ftrylockfile(stream) == 0) {
        funlockfile(stream);
        usleep(100);
    }
    fputs("buffered", stdout);
    lose(30);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        { "ignores", ignores },    { "regions", regions },       { "checks", checks },
        { "early", checks_early }, { "chain", chain },           { "allocators", allocators },
        { "drops", drops },        { "reader", blocked_reader },
    };

    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].run();
}
