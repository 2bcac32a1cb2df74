/* interposer.c: a library that is preloaded beside Tinge, as libfaketime is. Its functions
 * allocate, and its clocks stand still, far in the future. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void allocate(void)
{
    free(malloc(100000));
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    allocate();
    *now = (struct timespec){ 2000000000, 0 };
    return 0;
}

#define ALLOCATES(result, name, parameters, ...)                                                   \
    result name parameters                                                                         \
    {                                                                                              \
        allocate();                                                                                \
        return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__);                         \
    }

ALLOCATES(int, fstat, (int file, struct stat *status), file, status)
ALLOCATES(pid_t, getpid, (void), )
ALLOCATES(ssize_t, write, (int file, const void *from, size_t bytes), file, from, bytes)

long syscall(long number, ...)
{
    (void)number;
    abort();
}
