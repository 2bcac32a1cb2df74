/* pauses.c: preloaded beside either libgc, it writes the longest time for which the world was
 * stopped, in milliseconds, to the file that PAUSES names. Both libraries report the same events.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The numbers of the events before the world is stopped, and after it has been started. */
enum { STOPPING = 6, RESUMED = 9 };

/* The library's lock guards both. */
static double stopped_at_ms, longest_ms;

static void on_event(int event)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    double now_ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    if (event == STOPPING)
        stopped_at_ms = now_ms;
    else if (event == RESUMED && now_ms - stopped_at_ms > longest_ms)
        longest_ms = now_ms - stopped_at_ms;
}

__attribute__((constructor)) static void listen_to_library(void)
{
    void (*set_listener)(void (*)(int)) = dlsym(RTLD_DEFAULT, "GC_set_on_collection_event");

    if (set_listener)
        set_listener(on_event);
}

__attribute__((destructor)) static void write_longest(void)
{
    const char *path = getenv("PAUSES");
    FILE *file = path ? fopen(path, "we") : NULL;

    if (file) {
        fprintf(file, "%.6f\n", longest_ms);
        fclose(file);
    }
}
