/* subject.c: `subject SCENE` leaks in a known way, for leaks_test.sh. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* A function that keeps its own frame, and a way to keep a call from being the last thing in one.
 */
#define FRAME __attribute__((noinline, used)) static
#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")

static char **arguments;
static void *volatile kept;

static void require(int condition)
{
    if (!condition)
        abort();
}

FRAME void lose(size_t bytes)
{
    ESCAPE(malloc(bytes)); /* line: lose */
}

FRAME void **linked_to(void *target, size_t bytes)
{
    void **block = malloc(bytes);

    require(block != NULL);
    *block = target;
    ESCAPE(block);
    return block;
}

FRAME void lose_head(void *rest)
{
    ESCAPE(linked_to(rest, 16));
}

FRAME void lose_chain(void)
{
    lose_head(linked_to(linked_to(NULL, 1000), 300));
    ESCAPE(0);
}

/* The tail is allocated first, and must not be taken for the direct leak. */
FRAME void lose_ring(void)
{
    void **tail = linked_to(NULL, 40), **first = linked_to(tail, 40);

    first[1] = linked_to(first, 40);
    ESCAPE(first);
}

FRAME void shapes(void)
{
    for (volatile int i = 0; i < 10; i++)
        lose(77); /* line: shapes */
    lose_chain();
    lose_ring();
    kept = (char *)linked_to(linked_to(NULL, 5000), 64) + 20;
    free(linked_to(NULL, 9000));
}

FRAME void sizes(void)
{
    lose(0);
    lose(5000001);
    ESCAPE(calloc(3, 7));
    ESCAPE(aligned_alloc(4096, 33));
    ESCAPE(realloc(linked_to(NULL, 100), 90));
    ESCAPE(realloc(linked_to(NULL, 900000), 600001));
    ESCAPE(strdup(arguments[0]));
}

static __thread void *volatile kept_by_thread;

static void *hold_for_ever(void *ready)
{
    void *volatile local = linked_to(NULL, 24);

    kept_by_thread = linked_to(NULL, 24);
    pthread_barrier_wait(ready);
    while (local)
        pause();
    return NULL;
}

FRAME void clean(void)
{
    static pthread_barrier_t ready;
    void **mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;

    *mapped = linked_to(NULL, 24);
    pthread_barrier_init(&ready, NULL, 2);
    require(pthread_create(&thread, NULL, hold_for_ever, &ready) == 0);
    pthread_barrier_wait(&ready);
    puts("done");
}

FRAME void through_freed(void)
{
    kept = linked_to(linked_to(NULL, 123), 64);
    free(kept);
}

static inline __attribute__((always_inline)) void inlined(size_t bytes)
{
    lose(bytes); /* line: inlined */
}

FRAME void with_alloca(size_t bytes)
{
    ESCAPE(alloca(bytes));
    inlined(bytes); /* line: with_alloca */
    ESCAPE(0);
}

FRAME void realigned(size_t bytes)
{
    _Alignas(128) char aligned[128];

    ESCAPE(aligned);
    ESCAPE(alloca(bytes));
    with_alloca(bytes);
    ESCAPE(0);
}

FRAME void huge_frame(void)
{
    char bytes[400000];

    ESCAPE(bytes);
    lose(102);
    ESCAPE(0);
}

static int comparing(const void *a, const void *b)
{
    lose(103);
    return a != b;
}

static void handling(int number)
{
    lose(104);
    ESCAPE(number);
}

static void in_coroutine(void)
{
    char bytes[10000];

    ESCAPE(bytes);
    lose(105);
    ESCAPE(0);
}

FRAME void run_coroutine(void)
{
    enum { BYTES = 1 << 17 };
    static ucontext_t caller, callee;
    void *stack = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = BYTES };
    callee.uc_link = &caller;
    makecontext(&callee, in_coroutine, 0);
    swapcontext(&caller, &callee);
    munmap(stack, BYTES);
}

FRAME void frames(void)
{
    char pair[2] = "";
    volatile size_t bytes = 101;

    realigned(bytes);
    huge_frame();
    qsort(pair, 2, 1, comparing);
    signal(SIGUSR1, handling);
    raise(SIGUSR1);
    ESCAPE(0);
}

/* Each path is a stack of its own, at the same depth as all the others, and loses blocks whose size
 * spells it. */
FRAME void turn_0(unsigned path, unsigned depth);
FRAME void turn_1(unsigned path, unsigned depth);

static inline __attribute__((always_inline)) void go_on(unsigned path, unsigned depth)
{
    if (depth == 8)
        lose(1000 + path);
    else
        (path >> depth & 1 ? turn_1 : turn_0)(path, depth + 1);
}

static void turn_0(unsigned path, unsigned depth)
{
    go_on(path, depth);
    ESCAPE(0);
}

static void turn_1(unsigned path, unsigned depth)
{
    go_on(path, depth);
    ESCAPE(1);
}

static void *take_every_path(void *unused)
{
    for (unsigned i = 0; i < 5 * 256; i++)
        go_on(i * 37 % 256, 0);
    explicit_bzero(alloca(20000), 20000);
    return unused;
}

FRAME void paths(void)
{
    pthread_t threads[4];

    for (size_t i = 0; i < 4; i++)
        require(pthread_create(&threads[i], NULL, take_every_path, NULL) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

FRAME void plugins(void)
{
    for (char **path = arguments + 1; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);

        require(library != NULL);
        ((void (*)(void))dlsym(library, "plugin_run"))();
        dlclose(library);
    }
    require(chdir("/") == 0);
}

FRAME void run_child(size_t lost_bytes)
{
    int status;

    if (fork() == 0) {
        free(linked_to(NULL, 8));
        if (lost_bytes)
            lose(lost_bytes);
        _exit(0);
    }
    wait(&status);
    dprintf(STDOUT_FILENO, "child %d\n", WEXITSTATUS(status));
}

FRAME void forks(void)
{
    lose(111);
    run_child(0);
    run_child(222);
    ESCAPE(0);
}

static void never(int number)
{
    require(!number);
}

FRAME void asks(void)
{
    int (*report)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "tinge_report_leaks");

    signal(SIGCHLD, never);
    printf("%d", report());
    lose(55);
    printf(" %d %d\n", report(), (int)wait(NULL));
}

FRAME void scrub_stack(void)
{
    explicit_bzero(alloca(20000), 20000);
}

/* The signal may come in any frame, and none may have a copy of the lost address in a gap. */
FRAME void waits(void)
{
    lose(66);
    scrub_stack();
    puts("ready");
    fflush(stdout);
    getchar();
    lose(67);
    ESCAPE(0);
}

FRAME void floods(void)
{
    for (volatile int i = 0; i < 2000; i++)
        ESCAPE(linked_to(linked_to(NULL, 50000), 16));
}

FRAME void closes(void)
{
    lose(88);
    signal(SIGCHLD, SIG_IGN);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    for (int i = 0; i < 3; i++)
        require((kept = fopen("data", "a")) != NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        { "shapes", shapes },
        { "sizes", sizes },
        { "clean", clean },
        { "freed", through_freed },
        { "frames", frames },
        { "paths", paths },
        { "plugins", plugins },
        { "forks", forks },
        { "asks", asks },
        { "waits", waits },
        { "floods", floods },
        { "closes", closes },
        { "coroutine", run_coroutine },
    };

    require(argc > 1);
    arguments = argv + 1;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].run();
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
