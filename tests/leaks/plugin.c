/* plugin.c: built twice, with the same code at the same addresses but frames of different sizes. */
#include <stdlib.h>

void plugin_run(void);

void plugin_run(void)
{
    char frame[LOST_BYTES];

    __asm__ volatile("" : : "r"(frame), "r"(malloc(LOST_BYTES)) : "memory");
}
