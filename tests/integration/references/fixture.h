/* fixture.h: a heap in which only the test starts cycles, and a few named roots. */
#ifndef TINGE_TESTS_REFERENCES_FIXTURE_H
#define TINGE_TESTS_REFERENCES_FIXTURE_H

#include "../../holding.h"
#include "linked/objects/generation.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <tingegc.h>

#define HEAP_BYTES ((size_t)64 << 20)
#define IMMEDIATE(number) ((void *)((uintptr_t)(number) << 3 | 1))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

typedef enum root { TARGET, HOLDER, SECOND, THIRD, QUEUE, KEPT, ROOTS } root;

extern const tinge_type cell_type;
extern tinge_thread *me;
extern tinge_ref roots[ROOTS];

/* Each makes QUEUE. Unless the name says otherwise the heap is verified at each phase, and there is
 * no finalizer thread. */
void start_heap(void);
void start_heap_unverified(void);
void start_heap_with_finalizer_thread(void);

#define get(name) tinge_load(me, &roots[name])
#define set(name, object) tinge_store(me, &roots[name], object)

cell *new_cell(long value);

/* A cell and its companion, which only it keeps alive, and the check that both are unharmed. */
cell *new_pair(long value);
void expect_pair(cell *pair, long value);

/* A reference to TARGET, with QUEUE. */
tinge_reference *new_reference(tinge_reference_kind kind);

/* Empties QUEUE, and returns how many references it held. */
size_t drain_queue(void);

/* Fills whatever memory has been freed, so that an object that was lost cannot seem intact. */
void overwrite_free_memory(void);

/* The ways to watch TARGET that read alike. The watcher is kept in HOLDER, or is a handle. */
typedef enum watcher { BY_WEAK, BY_STALE_SOFT, BY_EPHEMERON, BY_HANDLE, WATCHERS } watcher;

void watch(watcher how);
cell *watched(watcher how);

/* Makes it seem unread for that long. */
void age_soft_reference(tinge_reference *reference, unsigned seconds);

uintptr_t address_of(const void *object);
bool is_old(const void *object);
uint64_t marked_objects(tinge_generation_id generation);
tinge_reference_stats counts_of(tinge_reference_kind kind);

/* Joins a thread inside a blocking region. */
void join(pthread_t thread);

#endif
