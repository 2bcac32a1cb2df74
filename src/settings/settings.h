/* settings.h: the options and TINGE_* variables in force. They are written once, before the
 * heap starts, and read without a lock. Nothing here calls malloc. */
#ifndef TINGE_SETTINGS_SETTINGS_H
#define TINGE_SETTINGS_SETTINGS_H

#include "base/owner.h"
#include "os/machine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tingegc/base.h>

#define TINGE_MIN_HEAP_BYTES ((size_t)8 << 20)
#define TINGE_MAX_HEAP_BYTES ((size_t)512 << 30)
#define TINGE_MAX_WORKERS 64
#define TINGE_LEAST_HEAP_FACTOR 1.25
#define TINGE_MOST_HEAP_FACTOR 100.0

typedef enum tinge_reclaim {
    TINGE_RECLAIM_UNCHOSEN, /* only until the settings have been read */
    TINGE_RECLAIM_FREED,
    TINGE_RECLAIM_EITHER,
    TINGE_RECLAIM_UNREACHABLE,
    TINGE_RECLAIM_BOTH
} tinge_reclaim;

static inline bool tinge_reclaims_unfreed(tinge_reclaim rule)
{
    return rule == TINGE_RECLAIM_EITHER || rule == TINGE_RECLAIM_UNREACHABLE;
}

typedef struct tinge_leak_settings {
    bool on;                       /* TINGE_LEAKS */
    bool json;                     /* TINGE_LEAK_FORMAT */
    bool children;                 /* TINGE_LEAK_CHILDREN */
    int status;                    /* TINGE_LEAK_STATUS */
    int signal;                    /* TINGE_LEAK_SIGNAL; 0 is none */
    const char *report_path;       /* TINGE_LEAK_REPORT; NULL is stderr */
    const char *suppressions_path; /* TINGE_LEAK_SUPPRESSIONS */
    const char *reporter_path;     /* TINGE_LEAK_REPORTER; NULL is where it is installed */
    uint64_t first_process;        /* TINGE_LEAK_PID; 0 is any that is not a fork */
} tinge_leak_settings;

typedef struct tinge_settings {
    /* A linked program may change the first five, with cycles suspended. */
    _Atomic size_t max_heap_bytes;      /* TINGE_MAX_HEAP */
    _Atomic size_t soft_max_heap_bytes; /* TINGE_SOFT_MAX_HEAP */
    bool max_heap_is_default;           /* nobody chose it, so a smaller reservation may lower it */
    bool soft_heap_is_default;
    double heap_factor;            /* TINGE_HEAP_FACTOR; 0 if nobody chose it */
    size_t collect_every_bytes;    /* TINGE_COLLECT_EVERY; 0 is off */
    const char *stats_path;        /* TINGE_STATS; NULL is off */
    const char *trace_path;        /* TINGE_TRACE; NULL is off */
    unsigned workers;              /* TINGE_WORKERS */
    bool background;               /* TINGE_BACKGROUND */
    bool generational;             /* TINGE_GENERATIONAL */
    bool copy_on_fork;             /* TINGE_COPY_ON_FORK */
    bool log;                      /* TINGE_LOG */
    bool verify;                   /* TINGE_VERIFY */
    uint64_t torture;              /* TINGE_TORTURE: a cycle at every Nth safepoint; 0 is off */
    uint64_t chaos_seed;           /* TINGE_CHAOS; 0 is off */
    tinge_reclaim reclaim;         /* TINGE_RECLAIM */
    const char *collect_only_path; /* TINGE_COLLECT_ONLY; NULL is every block */
    bool write_tracking;           /* TINGE_WRITE_TRACKING */
    bool summary;                  /* TINGE_SUMMARY */
    tinge_leak_settings leaks;
    bool finalizer_thread;   /* an option only */
    tinge_encoding encoding; /* the program's */
    tinge_cpu_quota quota;   /* the machine's */
} tinge_settings;

extern tinge_settings tinge_config_;
#define tinge_config TINGE_IN_HEAP(tinge_config_)

/* Whether the limits, the factor and the worker count are valid, or 0. If not, it says why. */
bool tinge_settings_check(const tinge_settings *settings);

/* The defaults, with 0 for the limits and the worker count. */
void tinge_settings_default(tinge_settings *settings);

/* Overrides `settings` from the environment, fills what is still 0 from the machine, and checks the
 * result. On a bad value it warns with the name, the value and what is accepted, and returns
 * false. */
bool tinge_settings_resolve(tinge_settings *settings);

/* Its two steps: reading and checking, then filling what is still 0. */
bool tinge_settings_read(tinge_settings *settings);
void tinge_settings_fill(tinge_settings *settings, const tinge_machine *machine);

/* The first step without the warnings of unknown names, for a launcher whose program gives them. */
bool tinge_settings_read_values(tinge_settings *settings);

#endif
