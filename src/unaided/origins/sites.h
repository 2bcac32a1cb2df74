/* sites.h: the places in code that stacks pass through, and the modules that they lie in.
 *
 * Both are only ever added to, without a lock, so any thread may call these inside malloc, and a
 * fork may come at any time. Threads that race may add the same one twice. Number 0 is none. */
#ifndef TINGE_UNAIDED_ORIGINS_SITES_H
#define TINGE_UNAIDED_ORIGINS_SITES_H

#include "unaided/origins/findings.h"
#include "unaided/origins/frame_rule.h"

#include <stdatomic.h>

typedef enum tinge_rule_set {
    TINGE_RULES_COLLECT_ONLY,
    TINGE_RULES_SUPPRESSIONS,
    TINGE_RULE_SETS
} tinge_rule_set;

typedef enum tinge_verdict { TINGE_UNJUDGED, TINGE_NO_MATCH, TINGE_MATCH } tinge_verdict;

typedef struct tinge_site {
    _Atomic uintptr_t pc; /* 0 once its module is unloaded; relaxed, as the loader orders that */
    uint32_t next;
    uint32_t module;
    uintptr_t offset; /* the address in the module's file, or `pc` if there is no module */
    tinge_frame_rule rule;
    bool is_own, is_in_loader;
    _Atomic bool is_described;                 /* release and acquire, for all of the above */
    _Atomic uint8_t verdicts[TINGE_RULE_SETS]; /* relaxed: each is given once */
} tinge_site;

/* Set beforehand by a library that is linked into the program, whose frames are then all kept. */
extern bool tinge_sites_share_a_module;

bool tinge_sites_init(void);

/* The site of the instruction around `pc`, or 0 if there is no room for more. */
uint32_t tinge_site_find(uintptr_t pc);
tinge_site *tinge_site_get(uint32_t number);
uint32_t tinge_site_count(void);

/* The first sites stand for the allocation functions, whose frames a tail call may have taken. */
static inline uint32_t tinge_site_of(tinge_allocator function)
{
    return (uint32_t)function + 1;
}

/* Stops finding the sites of modules that have been unloaded. Returns whether there were any. One
 * whose place has been taken by another of just the same layout goes unnoticed. */
bool tinge_sites_drop_unloaded(void);

/* Modules are numbered from 1 up to the count, and outlive their unloading. */
uint32_t tinge_module_count(void);
const char *tinge_module_path(uint32_t number);

#endif
