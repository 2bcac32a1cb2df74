/* fixture.h: a heap that collects only when a test says so, and ways to look inside it.
 *
 * Criterion gives each test a fresh process. Objects that a test wants to catch with a stale slot
 * hang from `roots`, because a frame variable is healed as soon as its thread runs again. */
#ifndef TINGE_TESTS_MOVING_FIXTURE_H
#define TINGE_TESTS_MOVING_FIXTURE_H

#include "../../holding.h"
#include "linked/moving/barrier.h"
#include "sandbox.h"
#include "settings/settings.h"

#include <pthread.h>
#include <tingegc.h>

#define ROOTS 8
#define MEDIUM_BYTES (300 * TINGE_KIB)
#define LARGE_BYTES (5 * TINGE_MIB)

typedef struct cell {
    tinge_ref next, other;
    long value;
} cell;

#define CELL_BYTES (sizeof(cell) + TINGE_WORD_BYTES)
#define CELLS_PER_PAGE ((long)(TINGE_GRANULE_BYTES / CELL_BYTES))

extern const tinge_type cell_type;
extern _Thread_local tinge_thread *self;
extern tinge_ref roots[ROOTS];

/* Sets a TINGE_* variable for the heap that is about to start. */
void set(const char *name, const char *value);

/* Starts a heap, of 128 MiB unless set otherwise, and attaches the test's thread. */
void start_heap(void);
void start_heap_with(tinge_options options);

/* Lets a running cycle end, and allows no other. A stall ends as soon as memory is free, and a
 * page's maps cannot be read while the rest of that cycle is exchanging them. */
void stop_collecting(void);

/* Objects */

cell *make(long value);

/* `count` cells joined by `next`, with the values 0, 1, ... and `gap_bytes` of garbage between. */
cell *make_list(long count, size_t gap_bytes);

/* A list of two whose head lies first, and so is copied while its `next` cannot yet be healed. */
cell *make_forward_pair(void);

void make_garbage(size_t bytes);

static inline void *get(int root)
{
    return tinge_load(self, &roots[root]);
}

static inline void put(int root, const void *object)
{
    tinge_store(self, &roots[root], object);
}

static inline tinge_addr addr_of(const void *object)
{
    return tinge_colored_strip((tinge_colored){ (uintptr_t)object });
}

static inline tinge_page *page_of(const void *object)
{
    return tinge_page_of(addr_of(object));
}

static inline bool is_old(const void *object)
{
    return tinge_generation_at(addr_of(object)) == tinge_old;
}

/* Where a slot's object is, without healing the slot. */
static inline tinge_addr peek(const tinge_ref *slot)
{
    return tinge_resolve_settled((tinge_colored){ tinge_slot_read(slot) });
}

/* A root's object at its neutral address, good for looking at its slots until it next moves. */
static inline cell *peek_cell(int root)
{
    return tinge_addr_pointer(peek(&roots[root]));
}

static inline bool is_stale(const tinge_ref *slot)
{
    return (tinge_slot_read(slot) & tinge_mask.bad) != 0;
}

static inline bool is_young_colored(const tinge_ref *slot)
{
    return (tinge_slot_read(slot) & tinge_young->colors) != 0;
}

static inline bool is_dirty(const void *slot)
{
    return tinge_cards_any_dirty(tinge_card.live, (uintptr_t)slot, sizeof(tinge_ref));
}

/* A lost object's bytes stay readable, so these also ask whether the heap still counts it. */
bool is_kept(tinge_addr object);
void assert_cell(const cell *object, long value);
void assert_list(const cell *head, long count);

/* Cycles. Those that name no generation are of the one that new objects go to. */

void run_to(tinge_hold_point point);
void finish_cycle(void);
void run_cycle(void);
void run_old_cycle(void);

/* Runs young cycles until the slot's object is old, and leaves the slot as the last one left it. */
void promote(const tinge_ref *root);

/* Takes every free granule, so that relocation has nowhere to copy to. */
void exhaust_pages(void);

tinge_stats stats(void);
tinge_generation_stats stats_of(tinge_generation_id generation);

/* Threads */

typedef struct helper {
    pthread_t thread;
    void (*run)(void *argument);
    void *argument;
    bool attached;
} helper;

void start_attached(helper *thread, void (*run)(void *argument), void *argument);
void start_detached(helper *thread, void (*run)(void *argument), void *argument);

/* Waits in a blocking region. */
void join(helper *thread);

/* Waits for another thread to make something true. Neither is a safepoint unless it says so. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    sched_yield()
#define AWAIT_POLLING(condition) AWAIT((tinge_poll(self), (condition)))

/* Fatal errors */

/* A test with `.exit_code = DIED_AS_EXPECTED` passes if Tinge stops it with `message`. */
#define DIED_AS_EXPECTED 42
void expect_fatal(const char *message);

#endif
