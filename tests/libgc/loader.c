/* loader.c: `loader FILLER LIBRARY` loads copies of the first until no static TLS is left, and then
 * loads the stand-in and collects on two threads. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define MOST_COPIES 500
#define CELLS 20000

static void *(*allocate)(size_t bytes);
static void (*collect)(void);
static _Thread_local void **list;

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "loader: %s\n", why);
    exit(1);
}

/* The copies stay open, so that each has a name of its own. */
static void use_up_static_tls(const char *filler)
{
    int original = open(filler, O_RDONLY);

    for (int i = 0; i < MOST_COPIES; i++) {
        int copy = memfd_create("filler", 0);
        char path[32];

        if (sendfile(copy, original, &(off_t){ 0 }, 1 << 24) <= 0)
            fail("the filler cannot be copied");
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
        if (dlopen(path, RTLD_NOW))
            continue;

        const char *why = dlerror();
        if (!strstr(why, "static TLS"))
            fail(why);
        return;
    }
    fail("the static TLS never ran out");
}

static void *build_and_count(void *unused)
{
    size_t count = 0;

    for (size_t i = 0; i < CELLS; i++) {
        void **cell = allocate(500);

        *cell = list;
        list = cell;
        memset(allocate(500), 1, 500);
    }
    collect();
    for (void **cell = list; cell; cell = *cell)
        count++;
    if (count != CELLS)
        fail("a list was damaged");
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t other;

    if (argc != 3)
        fail("it takes two libraries");
    use_up_static_tls(argv[1]);

    void *library = dlopen(argv[2], RTLD_NOW);
    if (!library)
        fail(dlerror());
    allocate = (void *(*)(size_t))dlsym(library, "GC_malloc");
    collect = (void (*)(void))dlsym(library, "GC_gcollect");

    unsigned long (*count_cycles)(void) = (unsigned long (*)(void))dlsym(library, "GC_get_gc_no");
    if (pthread_create(&other, NULL, build_and_count, NULL) != 0)
        fail("no thread can be started");
    build_and_count(NULL);
    pthread_join(other, NULL);
    if (count_cycles() < 3)
        fail("too few cycles ran");
    return 0;
}
