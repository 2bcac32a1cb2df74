/* settings_fuzz.c: each line of the input is a variable of the environment. */
#include "fuzz.h"
#include "settings/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_VARIABLES 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    char *variables[MOST_VARIABLES + 1] = { 0 };
    char **real = environ;
    tinge_settings settings;

    /* Each has a block of its own, so that reading past one is caught. */
    char *rest = memcpy(text, data, size);
    for (size_t i = 0; rest && i < MOST_VARIABLES; i++)
        variables[i] = strdup(strsep(&rest, "\n"));

    environ = variables;
    tinge_settings_default(&settings);
    if (tinge_settings_resolve(&settings)) {
        MUST(settings.soft_max_heap_bytes >= TINGE_MIN_HEAP_BYTES);
        MUST(settings.soft_max_heap_bytes <= settings.max_heap_bytes);
        MUST(settings.max_heap_bytes <= TINGE_MAX_HEAP_BYTES);
        MUST(settings.workers >= 1 && settings.workers <= TINGE_MAX_WORKERS);
    }
    environ = real;

    for (size_t i = 0; variables[i]; i++)
        free(variables[i]);
    free(text);
    return 0;
}
