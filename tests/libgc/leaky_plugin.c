/* leaky_plugin.c: built twice, with functions of different names and sizes. */
#include <stddef.h>

void *LOSER(void *(*allocate)(size_t));

static volatile char ballast[LOST_BYTES];

void *LOSER(void *(*allocate)(size_t))
{
    char *lost = allocate(LOST_BYTES);

    *lost = ballast[0];
    return NULL;
}
