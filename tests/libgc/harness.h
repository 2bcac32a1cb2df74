/* harness.h: cases that are written once, and run on Boehm's library and on Tinge's.
 *
 * The program is compiled against Boehm's headers and linked with Boehm's library, as any client
 * is. Each case begins with an untouched collector. */
#ifndef TINGE_TESTS_LIBGC_HARNESS_H
#define TINGE_TESTS_LIBGC_HARNESS_H

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS /* so that a case says which pthread_create it means */
#define GC_ATTR_MALLOC         /* or the compiler drops stores that only the collector reads */

#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_pthread_redirects.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>
#include <stdatomic.h>

#include "../cases/cases.h"

/* An object whose contents show whether it has been given to someone else. */
typedef struct probe {
    void *next; /* for the case to use */
    size_t index;
    uint64_t seal[4];
} probe;

probe *probe_create(size_t index);
probe *probe_seal(void *memory, size_t index);
bool probe_is_intact(const probe *object);

/* Enough probes that a few kept by stale words do not matter, each behind a disappearing link. */
#define HERD ((size_t)400)
#define MOST (HERD * 9 / 10)

typedef struct herd {
    GC_hidden_pointer links[HERD];
} herd;

/* A herd of what `make` returns for each index. */
herd *herd_make(probe *(*make)(size_t index));

/* A herd whose only pointers, plus `offset`, are every `stride` words from `slots`. */
herd *herd_spread(void **slots, size_t stride, size_t offset);
herd *herd_in(void **slots);
size_t herd_count_alive(const herd *watched);

/* Both collect. The first also shows that an unreferenced herd was reclaimed meanwhile. */
#define CHECK_KEPT(watched) check_kept(__FILE__, __LINE__, watched)
#define CHECK_RECLAIMED(watched) check_reclaimed(__FILE__, __LINE__, watched)
void check_kept(const char *file, int line, const herd *watched);
void check_reclaimed(const char *file, int line, const herd *watched);

/* Zeroes the dead part of the stack, and collects. */
void collect(void);

/* Allocates that much garbage of a probe's size, and overwrites it. */
void churn(size_t bytes);

/* What `run` writes to stdout and stderr. It lasts until the next call. */
const char *output_of(void (*run)(void));

/* Zeroed words that neither library scans unless told to. */
void **unscanned_words(size_t count);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *join_thread(pthread_t thread);

#endif
