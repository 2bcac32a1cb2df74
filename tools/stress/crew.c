/* crew.c: starts a workload's threads, and keeps the outcome's figures fresh while they run. */
#include "crew.h"

#include "helpers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PUBLISH_EVERY_US 20000
#define MOST_EXTRA_CYCLES 100

typedef struct member {
    pthread_t thread;
    unsigned index;
    void (*work)(actor *self);
} member;

static pthread_barrier_t meeting;
static bool time_was_up; /* written before a meeting's first barrier, read before its second */

void actor_init(actor *self, tinge_thread *t, unsigned index, rng random)
{
    *self = (actor){ .t = t, .random = random, .index = index };
    self->frames = this_run->plan.conservative ? &self->decoy : t;
}

tinge_thread *must_attach(void)
{
    /* Not the macro: the heap may have an encoding, which this file has not. */
    tinge_thread *t = (tinge_attach)();
    EXPECT(t, "cannot attach a thread: %s", strerror(errno));
    return t;
}

void *must_fit(void *object, const char *what)
{
    EXPECT(object, "out of memory for %s, with at most %zu KiB live in a heap of %zu KiB", what,
           this_run->plan.live_bytes / KIB, this_run->plan.max_heap_bytes / KIB);
    return object;
}

bool crew_meet(actor *self)
{
    tinge_blocking_begin(self->t);
    if (self->index == 0)
        time_was_up = run_time_is_up();
    pthread_barrier_wait(&meeting);
    bool over = time_was_up;
    pthread_barrier_wait(&meeting);
    tinge_blocking_end(self->t);
    return over;
}

/* Whether the cycles so far have had garbage to reclaim, and objects to move and promote. */
static bool cycles_had_work(const figures *so_far)
{
    return so_far->reclaimed_bytes && (so_far->moved_objects || TINGE_MODE == TINGE_FIXED) &&
           (so_far->promoted_bytes || !so_far->young_cycles);
}

void crew_publish_figures(void)
{
    tinge_stats all;
    tinge_generation_stats young;
    tinge_generation_stats old;
    tinge_stats_get(&all, sizeof all);
    tinge_generation_stats_get(TINGE_YOUNG, &young, sizeof young);
    tinge_generation_stats_get(TINGE_OLD, &old, sizeof old);

    this_run->figures = (figures){ .cycles = all.cycles,
                                   .young_cycles = young.cycles,
                                   .old_cycles = old.cycles,
                                   .moved_objects = all.relocated_objects,
                                   .moved_bytes = all.relocated_bytes,
                                   .promoted_bytes = young.promoted_bytes,
                                   .reclaimed_bytes = all.reclaimed_bytes,
                                   .in_place_pages = all.in_place_pages,
                                   .helps = all.helps,
                                   .stalls = all.stalls,
                                   .peak_committed_bytes = all.peak_committed_bytes };
    if (cycles_had_work(&this_run->figures) ||
        all.cycles >= this_run->plan.least_cycles + MOST_EXTRA_CYCLES)
        run_note_cycles(all.cycles);
}

static void *member_main(void *argument)
{
    const member *own = argument;
    actor self;
    actor_init(&self, must_attach(), own->index, rng_stream(this_run->plan.seed, own->index));
    own->work(&self);
    tinge_detach(self.t);
    return NULL;
}

void crew_run(void (*work)(actor *self))
{
    unsigned count = this_run->plan.threads;
    member *members = must_calloc(count, sizeof *members);
    pthread_barrier_init(&meeting, NULL, count);
    if (this_run->plan.helpers)
        helpers_start();

    for (unsigned i = 0; i < count; i++) {
        members[i] = (member){ .index = i, .work = work };
        members[i].thread = must_start_thread(member_main, &members[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        while (pthread_tryjoin_np(members[i].thread, NULL) == EBUSY) {
            crew_publish_figures();
            sleep_us(PUBLISH_EVERY_US);
        }
    }
    if (this_run->plan.helpers)
        helpers_stop();
    pthread_barrier_destroy(&meeting);
    free(members);
}
