/* collector.h: the conservative collector as a front end sees it: start it, tell it of allocation,
 * and ask it for cycles. It has no thread until the first cycle is due.
 *
 * Unless a call says otherwise, it may wait for a cycle and call malloc, so it must not be made in
 * a busy region (suspend.h). None changes errno. */
#ifndef TINGE_PRELOAD_COLLECTOR_H
#define TINGE_PRELOAD_COLLECTOR_H

#include "unaided/collection.h"
#include "unaided/trigger.h"

typedef struct tinge_collector_client {
    tinge_collection_hooks hooks;
    /* Told that no cycle can ever run again, for the reason given. It may write to stderr. */
    void (*disabled)(const char *reason);
    /* Told of each cycle's end, on a thread that may write to stderr. */
    void (*finished)(const tinge_collection *cycle);
} tinge_collector_client;

/* After tinge_startup_configure(), sets up the heap. False, after a warning, if it cannot. It calls
 * no malloc. The front end calls the two fork functions from its own handlers. */
bool tinge_collector_start(const tinge_collector_client *client, tinge_collector_need need,
                           bool tagged);

/* Any thread may call this, at any time. */
void tinge_collector_set_need(tinge_collector_need need);

/* How much a thread may allocate between two calls of the next. */
size_t tinge_collector_report_step(void);

/* Counts an allocation of `bytes` that is about to be made, starts a cycle if one is due, and slows
 * the caller if the cycle is falling behind. */
void tinge_collector_report(size_t bytes);

/* Runs a cycle that begins after the call, and waits for it. Returns 0, or an error number if
 * marking was not possible. */
int tinge_collector_collect(bool inspection);

/* For a thread that the heap has refused: frees what can be. False if no cycle could help. */
bool tinge_collector_make_room(void);

/* Whether the calling thread is the collector's, or is starting one that is. */
bool tinge_collector_is_calling(void);

/* Whether this process's memory is the collector's own, and not borrowed as after vfork. */
bool tinge_collector_is_at_home(void);

/* Has the director call exit(0), for a program that has no thread left to: the collector's other
 * threads lack the descriptors that its streams are to be flushed to. It does not wait. */
void tinge_collector_end_process(void);

void tinge_collector_before_fork(void);
void tinge_collector_after_fork(bool in_child);

#endif
