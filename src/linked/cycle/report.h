/* report.h: the kinds of cycle, and what one tells of itself when it has ended. */
#ifndef TINGE_LINKED_CYCLE_REPORT_H
#define TINGE_LINKED_CYCLE_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each kind does all that the ones before it do. */
typedef enum tinge_cycle_kind {
    TINGE_CYCLE_NONE,
    TINGE_CYCLE_YOUNG,
    TINGE_CYCLE_OLD,
    TINGE_CYCLE_FULL,        /* exact, and compacts nearly everything */
    TINGE_CYCLE_LAST_RESORT, /* ... and clears soft references */
    TINGE_CYCLE_KINDS
} tinge_cycle_kind;

typedef struct tinge_cycle_plan {
    tinge_cycle_kind kind;
    const char *cause;
} tinge_cycle_plan;

/* What one generation's cycle found and cost. */
typedef struct tinge_cycle_report {
    uint64_t work_ns; /* processor time, over all workers */
    size_t live_bytes;
    size_t waiting_bytes;  /* the part of that which only finalizers keep */
    size_t padding_bytes;  /* the part that is no object's */
    size_t examined_bytes; /* live or not */
    size_t copied_bytes;
    size_t promoted_bytes; /* in whole pages where they were promoted in place */
    size_t born_old_bytes; /* of what an old cycle examined: never young, nor examined before */
    size_t born_old_live_bytes;
    bool is_exact; /* it was part of a full cycle */
} tinge_cycle_report;

#endif
