/* plugin.h: what a host knows of the plug-ins that are made from plugin.c. */
#ifndef TINGE_TESTS_PLUGIN_H
#define TINGE_TESTS_PLUGIN_H

#include <stdbool.h>

typedef struct plugin {
    /* Returns 0 or an error number. It starts a heap of its own, or shares the default one. */
    int (*start)(bool shares);
    /* Whether its data outlasted cycles. Any one thread at a time may call it. */
    bool (*run)(void);
    /* Returns how many finalizers have run. */
    long (*stop)(void);
    unsigned (*heaps_mode)(void);
    void *(*handle)(void);
    void (*allocate_with)(void *handle);
} plugin;

#endif
