/* tunables.h: the settings that have no exported variable. Use TINGE_GC_GET and TINGE_GC_SET. */
#ifndef TINGE_UNAIDED_LIBGC_TUNABLES_H
#define TINGE_UNAIDED_LIBGC_TUNABLES_H

#include "unaided/libgc/interface.h"

typedef void tinge_gc_event_fn(tinge_gc_event event);
typedef int tinge_gc_stop_fn(void);

typedef struct tinge_gc_tunables {
    size_t limit_bytes; /* of blocks in use; 0 is none */
    size_t least_bytes; /* the heap may grow to this without a cycle */
    size_t least_growth_bytes;
    unsigned markers;    /* 0 leaves it to the collector */
    int only_on_request; /* allocation starts no cycle until the heap is full */
    int always_unmaps;
    int is_incremental;
    tinge_gc_notify_fn *on_start;
    tinge_gc_event_fn *on_event;
    tinge_gc_stop_fn *should_stop;
} tinge_gc_tunables;

extern TINGE_GC_HIDDEN tinge_gc_tunables tinge_gc_tuning;

/* What GC_push_other_roots is at first. It has nothing to add. */
void tinge_gc_push_no_roots(void);

/* Applies the GC_* variables of the environment. A bad one is warned of and ignored. */
void tinge_gc_read_environment(void);

/* Calls the program's listener, if it has one. The caller holds the lock. */
void tinge_gc_announce(tinge_gc_event event);

#endif
