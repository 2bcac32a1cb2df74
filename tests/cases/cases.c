/* cases.c: what cases of every suite ask of the system. */
#include "cases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

void fill(void *start, int byte, size_t bytes)
{
    CHECK(start);
    memset(start, byte, bytes);
    __asm__ volatile("" : : "r"(start) : "memory");
}

bool is_filled(const void *start, int byte, size_t bytes)
{
    const unsigned char *each = start;

    return start && (bytes == 0 || (*each == byte && memcmp(each, each + 1, bytes - 1) == 0));
}

void *map_pages(size_t bytes, int flags)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

    CHECK(start != MAP_FAILED);
    return start;
}

size_t resident_pages_in(void *start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    char *first = (char *)((uintptr_t)start & ~(page_bytes - 1));
    size_t resident = 0;

    for (size_t done = 0; done < bytes; done += page_bytes) {
        unsigned char state;
        CHECK(mincore(first + done, page_bytes, &state) == 0);
        resident += state & 1;
    }
    return resident;
}

double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

size_t status_field(const char *name)
{
    char text[8192] = "";
    int file = open("/proc/self/status", O_RDONLY);

    CHECK(file >= 0 && read(file, text, sizeof text - 1) > 0);
    close(file);

    const char *field = strstr(text, name);
    CHECK(field);
    return strtoul(field + strlen(name), NULL, 10);
}

void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        CHECK(errno == EINTR);
}

void check_child(pid_t child)
{
    int status;

    CHECK(child > 0);
    while (waitpid(child, &status, 0) != child)
        CHECK(errno == EINTR);
    CHECK(status == 0);
}
