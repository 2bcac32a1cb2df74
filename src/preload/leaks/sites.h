/* sites.h: the places in code that stacks pass through, and the modules that they lie in.
 *
 * Both are only ever added to, without a lock, so any thread may call these inside malloc, and a
 * fork may come at any time. Threads that race may add the same one twice. Number 0 is none. */
#ifndef TINGE_PRELOAD_LEAKS_SITES_H
#define TINGE_PRELOAD_LEAKS_SITES_H

#include "preload/leaks/frame_rule.h"

#include <stdatomic.h>

typedef struct tinge_site {
    _Atomic uintptr_t pc; /* 0 once its module is unloaded; relaxed, as the loader orders that */
    uint32_t next;
    uint32_t module;
    uintptr_t offset; /* the address in the module's file, or `pc` if there is no module */
    tinge_frame_rule rule;
    bool is_own, is_in_loader;
} tinge_site;

bool tinge_sites_init(void);

/* The site of the instruction around `pc`, or 0 if there is no room for more. */
uint32_t tinge_site_find(uintptr_t pc);
const tinge_site *tinge_site_get(uint32_t number);

/* Stops finding the sites of modules that have been unloaded. Returns whether there were any. It
 * must be called before other code can take their addresses. */
bool tinge_sites_drop_unloaded(void);

/* Modules are numbered from 1 up to the count, and outlive their unloading. */
uint32_t tinge_module_count(void);
const char *tinge_module_path(uint32_t number);

#endif
