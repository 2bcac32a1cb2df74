/* preloaded.c: finds the malloc workload and its library, built or installed. */
#include "preloaded.h"

#include "common/units.h"

#include <errno.h>
#include <jansson.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libtingegc-malloc.so"

char *beside_this_program(const char *relative)
{
    if (relative[0] == '/')
        return strdup(relative);

    char *program = realpath("/proc/self/exe", NULL);
    char *path = NULL;
    if (program && asprintf(&path, "%s/%s", dirname(program), relative) < 0)
        path = NULL;
    free(program);
    return path;
}

static char *find_library(void)
{
    static const char *const places[] = { BUILT_LIBRARY_DIR "/" LIBRARY,
                                          INSTALLED_LIBRARY_DIR "/" LIBRARY };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *path = beside_this_program(places[i]);
        if (path && access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

void preloaded_exec(outcome *shared, int outcome_file, int stats_file)
{
    char *program = beside_this_program("tinge-stress-malloc");
    char *library = find_library();
    if (program && library) {
        const char *policy = getenv("TINGE_RECLAIM");

        /* The workload is there to test collection, which the default policy never does. */
        if (!policy || !*policy)
            setenv("TINGE_RECLAIM", "either", 1);
        setenv("LD_PRELOAD", library, 1);
        setenv("TINGE_STATS", short_printf("/proc/self/fd/%d", stats_file).text, 1);
        execl(program, program, short_printf("%d", outcome_file).text, (char *)NULL);
    }

    (void)snprintf(shared->fault, sizeof shared->fault, "cannot run %s: %s",
                   library ? "tinge-stress-malloc" : LIBRARY, strerror(errno));
    _exit(EXIT_NOT_RUN);
}

static uint64_t count_in(const json_t *stats, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(stats, key));
}

bool preloaded_read_figures(int stats_file, outcome *ended)
{
    json_t *stats = json_loadfd(stats_file, 0, NULL);
    if (!stats) {
        (void)snprintf(ended->fault, sizeof ended->fault,
                       "it left no statistics, so " LIBRARY " was not in use");
        return false;
    }

    ended->figures = (figures){ .cycles = count_in(stats, "cycles"),
                                .old_cycles = count_in(stats, "cycles"),
                                .reclaimed_bytes = count_in(stats, "reclaimed_bytes"),
                                .helps = count_in(stats, "helps"),
                                .stalls = count_in(stats, "stalls") };
    json_decref(stats);
    return true;
}
