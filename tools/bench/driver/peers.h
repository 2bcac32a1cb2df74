/* peers.h: the runtimes that a workload can run on, Tinge's own modes among them. */
#ifndef TINGE_BENCH_PEERS_H
#define TINGE_BENCH_PEERS_H

#include <stdbool.h>

#include "bench/driver/catalog.h"
#include "bench/driver/child.h"

typedef struct peer peer;

/* How the peers of one language are found and started. */
typedef struct peer_launcher {
    /* Fills in `program`, building whatever it must. Returns false if the peer is not installed. */
    bool (*prepare)(peer *p);
    /* The start of the command line; the plan's flags follow. */
    void (*begin_command)(const peer *p, const plan *job, child_command *command);
} peer_launcher;

struct peer {
    const char *name;
    const char *alias; /* may be NULL */
    const char *summary;
    const char *advice; /* how to get it */
    const peer_launcher *launcher;
    const char *runner;  /* the helper's name, or the JDK's version */
    const char *variant; /* the helper's --variant, or the JVM's collector */
    uint64_t kinds;      /* a bit for each kind that it can run */
    bool compared;       /* whether --compare includes it */

    /* What a program that knows nothing of the peer is run behind. Either may be NULL. */
    const char *settings;    /* for env(1), with spaces between */
    const char *run_options; /* for `tinge run`, likewise */

    char *program;
    char *build_dir; /* where the launcher compiled the workloads, if it did */
};

/* Ends with a zeroed row. Tinge's three modes come first, in the order of mode_names. */
extern peer peers[];

/* NULL if there is none. */
peer *peer_find(const char *name);

bool peer_is_installed(peer *p);
bool peer_is_tinge(const peer *p);
bool peer_can_run(const peer *p, workload_kind kind);

/* The command line for one run on an installed peer. */
child_command peer_command(const peer *p, const workload *w, const plan *job);

#endif
