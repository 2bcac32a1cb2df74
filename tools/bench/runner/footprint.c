/* footprint.c: PSS, corrected for views.
 *
 * The kernel counts a page of shared memory towards PSS only while a page table refers to it. The
 * colored mode drops the entries of its views, which would hide memory that it still holds. So the
 * shared part of PSS is replaced by the pages of the heap's shared object that are in memory. */
#include "bench/runner/footprint.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A byte for each page of the shared object, whose low bit says that it is in memory. */
typedef struct residence {
    unsigned char *pages;
    size_t count;
} residence;

/* Views of one offset give the same answer, so a later one may overwrite an earlier. */
static void note_view(residence *r, uintptr_t start, uintptr_t end, size_t offset)
{
    size_t page_bytes = (size_t)getpagesize(), count = (offset + end - start) / page_bytes;

    if (count > r->count) {
        unsigned char *grown = realloc(r->pages, count);

        if (!grown)
            err(EXIT_FAILURE, "cannot measure the footprint");
        memset(grown + r->count, 0, count - r->count);
        *r = (residence){ grown, count };
    }
    if (mincore((void *)start, end - start, r->pages + offset / page_bytes) != 0)
        err(EXIT_FAILURE, "cannot measure the footprint");
}

static uint64_t resident_shared_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    residence r = { 0 };
    uint64_t pages = 0;
    char line[512], *rest;

    while (maps && fgets(line, sizeof(line), maps)) {
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

        if (strncmp(rest, " rw-s ", 6) == 0)
            note_view(&r, start, end, strtoull(rest + 6, NULL, 16));
    }
    if (maps)
        fclose(maps);
    for (size_t i = 0; i < r.count; i++)
        pages += r.pages[i] & 1;
    free(r.pages);
    return pages * (uint64_t)getpagesize();
}

static void read_field(const char *line, const char *name, uint64_t *bytes)
{
    if (strncmp(line, name, strlen(name)) == 0)
        *bytes = strtoull(line + strlen(name), NULL, 10) * 1024;
}

uint64_t footprint_bytes(void)
{
    FILE *rollup = fopen("/proc/self/smaps_rollup", "re");
    uint64_t total = 0, shared = 0;
    char line[256];

    if (!rollup)
        return 0;
    while (fgets(line, sizeof(line), rollup)) {
        read_field(line, "Pss:", &total);
        read_field(line, "Pss_Shmem:", &shared);
    }
    fclose(rollup);

    uint64_t resident = resident_shared_bytes();
    return resident > shared ? total - shared + resident : total;
}
