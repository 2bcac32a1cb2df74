/* heaps.c: heaps of every mode and encoding, which are made and destroyed while others run.
 *
 * Each thread is a host with a graph in the default heap. From there, and from inside the heaps
 * that it calls, it calls others. It stays attached to those, and loses its handle with the heap.
 */
#include "board.h"
#include "machine.h"
#include "workloads.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PLOTS 5
#define HEAP_BYTES (16 * MIB)
#define MACHINE_BYTES (192 * KIB)
#define MOST_DEPTH 3
#define VISITS_IN_A_LIFE 16

typedef struct tenant {
    pthread_mutex_t lock;
    machine *machine;
} tenant;

typedef struct estate {
    tinge_heap *heap;
    uint64_t serial;
    board board;
    tinge_thread *floating;
    tenant resident; /* stays bound to `floating`, with its stacks open */
    tenant lodger;   /* is bound to a thread's own handle for each visit */
} estate;

/* The place of one heap after another. Visitors read-lock it, and nobody waits for the lock. */
typedef struct plot {
    pthread_rwlock_t lock;
    estate *estate;
} plot;

typedef struct attachment {
    uint64_t serial; /* of the estate; 0 for none */
    tinge_thread *t;
    bool is_visiting;
} attachment;

static plot plots[PLOTS];
static _Thread_local attachment attachments[PLOTS];
static _Thread_local unsigned depth;

static void visit_any(actor *caller);

static actor actor_on(actor *caller, tinge_thread *t)
{
    EXPECT(t, "cannot attach to a heap: %s", strerror(errno));
    return (actor){ .t = t,
                    .frames = t,
                    .random = rng_stream(rng_next(&caller->random), 0),
                    .index = caller->index };
}

static void call_out(actor *self)
{
    BLOCKING(self, visit_any(self));
}

static tinge_switch mostly_on(rng *random)
{
    return rng_one_in(random, 4) ? TINGE_OFF : TINGE_ON;
}

static estate *found(actor *caller)
{
    static _Atomic uint64_t serials; /* relaxed: it need only differ each time */
    rng *random = &caller->random;
    const dialect *d = dialect_for((tinge_mode)rng_between(random, TINGE_COLORED, TINGE_FIXED),
                                   (encoding_id)rng_below(random, ENCODINGS));
    const machine_plan wanted = { d, MACHINE_BYTES, .interlude = call_out };
    estate *fresh = must_calloc(1, sizeof *fresh);
    tinge_options options = TINGE_OPTIONS_INIT;

    options.mode = d->mode;
    options.encoding = d->encoding;
    options.max_heap_bytes = HEAP_BYTES;
    options.collect_every_bytes = rng_one_in(random, 2) ? MIB : 0;
    options.generational = mostly_on(random);
    options.background = mostly_on(random);
    fresh->heap = tinge_heap_create(&options);
    EXPECT(fresh->heap, "cannot create a heap: %s", strerror(errno));
    fresh->serial = atomic_fetch_add_explicit(&serials, 1, memory_order_relaxed) + 1;
    pthread_mutex_init(&fresh->resident.lock, NULL);
    pthread_mutex_init(&fresh->lodger.lock, NULL);

    actor self = actor_on(caller, tinge_heap_attach_floating(fresh->heap));
    board_start(&self, &fresh->board, d);
    fresh->lodger.machine = machine_create(&self, &wanted);
    machine_unbind(fresh->lodger.machine);
    fresh->resident.machine = machine_create(&self, &wanted);
    fresh->floating = self.t;
    tinge_leave(self.t);
    return fresh;
}

/* Half go as they are, with their roots, ranges, open stacks and perhaps a cycle under way. */
static void demolish(actor *caller, estate *old)
{
    bool is_tidy = rng_one_in(&caller->random, 2);
    tinge_finalize which =
        rng_one_in(&caller->random, 2) ? TINGE_FINALIZE_ALL : TINGE_FINALIZE_NONE;
    tinge_stats stats;

    if (is_tidy) {
        actor self = actor_on(caller, old->floating);

        tinge_enter(self.t);
        machine_destroy(&self, old->resident.machine);
        machine_bind(&self, old->lodger.machine);
        machine_destroy(&self, old->lodger.machine);
        tinge_detach(self.t);
    } else if (rng_one_in(&caller->random, 2)) {
        tinge_heap_collect_soon(old->heap);
    }

    tinge_heap_stats_get(old->heap, &stats, sizeof stats);
    EXPECT(stats.max_heap_bytes == HEAP_BYTES && stats.peak_committed_bytes <= HEAP_BYTES,
           "a heap has not kept to its own limit");
    atomic_fetch_add_explicit(&this_run->other_heaps_cycles, stats.cycles, memory_order_relaxed);
    EXPECT(tinge_heap_destroy(old->heap, which) == 0, "cannot destroy a heap: %s", strerror(errno));

    uint64_t added = old->board.finalizers_added, run = old->board.finalizers_run;
    EXPECT(which == TINGE_FINALIZE_ALL ? run == added : run <= added,
           "a heap was destroyed after %" PRIu64 " of its %" PRIu64 " finalizers", run, added);
    if (!is_tidy) {
        machine_forget(old->resident.machine);
        machine_forget(old->lodger.machine);
    }
    free(old);
    run_count_event();
}

static unsigned any_steps(actor *self)
{
    return 1U << rng_between(&self->random, 4, 11);
}

/* The host calls back in, from a blocking region. */
static void reenter(actor *self, estate *here)
{
    unsigned entries = tinge_entries(self->t);

    tinge_blocking_begin(self->t);
    tinge_enter(self->t);
    EXPECT(tinge_entries(self->t) == entries + 1, "an entry was not counted");
    board_run(self, &here->board, 16);
    tinge_leave(self->t);
    tinge_blocking_end(self->t);
}

static void use(actor *self, estate *here, machine *m)
{
    EXPECT(tinge_heap_current(here->heap) == self->t && tinge_heap_of(self->t) == here->heap,
           "a handle that has been entered is not its heap's current one");
    if (m)
        machine_run(self, m, any_steps(self));
    board_run(self, &here->board, any_steps(self) / 8);
    reenter(self, here);
}

static void visit_on_floating_handle(actor *caller, estate *here)
{
    actor self = actor_on(caller, here->floating);
    TINGE_ENTER(self.t);

    use(&self, here, here->resident.machine);
}

static void visit_on_own_handle(actor *caller, estate *here, attachment *own)
{
    if (own->serial == here->serial)
        tinge_enter(own->t);
    else
        own->t = tinge_heap_attach(here->heap);
    own->serial = here->serial;

    actor self = actor_on(caller, own->t);
    if (pthread_mutex_trylock(&here->lodger.lock) == 0) {
        machine_bind(&self, here->lodger.machine);
        use(&self, here, here->lodger.machine);
        machine_unbind(here->lodger.machine);
        pthread_mutex_unlock(&here->lodger.lock);
    } else {
        use(&self, here, NULL);
    }

    if (rng_one_in(&self.random, 8)) {
        tinge_detach(self.t);
        own->serial = 0;
    } else {
        tinge_leave(self.t);
    }
}

static void visit(actor *caller, estate *here, attachment *own)
{
    own->is_visiting = true;
    depth++;
    if (rng_one_in(&caller->random, 2) && pthread_mutex_trylock(&here->resident.lock) == 0) {
        visit_on_floating_handle(caller, here);
        pthread_mutex_unlock(&here->resident.lock);
    } else {
        visit_on_own_handle(caller, here, own);
    }
    EXPECT(!tinge_heap_current(here->heap), "a thread that has left a heap has a handle there");
    depth--;
    own->is_visiting = false;
}

/* The caller is running in no heap: only its random numbers and its index are used. */
static void visit_any(actor *caller)
{
    size_t index = rng_below(&caller->random, PLOTS);
    plot *where = &plots[index];

    if (attachments[index].is_visiting || depth == MOST_DEPTH)
        return;
    if (rng_one_in(&caller->random, VISITS_IN_A_LIFE) &&
        pthread_rwlock_trywrlock(&where->lock) == 0) {
        demolish(caller, where->estate);
        where->estate = found(caller);
        pthread_rwlock_unlock(&where->lock);
    }
    if (pthread_rwlock_tryrdlock(&where->lock) == 0) {
        visit(caller, where->estate, &attachments[index]);
        pthread_rwlock_unlock(&where->lock);
    }
}

/* It ends with the handles that it has left, while other threads may be destroying their heaps. */
static void *visit_a_few(void *employer)
{
    for (unsigned i = 0; i < 3; i++)
        visit_any(employer);
    return NULL;
}

static void work(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());

    wanted.weights[OP_INTERLUDE] = 1;
    wanted.interlude = call_out;

    graph *g = graph_create(self, &wanted);
    do {
        graph_run(self, g, BATCH_STEPS);
        if (rng_one_in(&self->random, 2UL * this_run->plan.threads))
            tinge_collect_young(self->t);
        tinge_leave(self->t);
        if (rng_one_in(&self->random, 4))
            pthread_join(must_start_thread(visit_a_few, self), NULL);
        else
            visit_a_few(self);
        tinge_enter(self->t);
    } while (!run_time_is_up() || !this_run->events);
    graph_destroy(self, g);
}

void run_heaps(void)
{
    actor founder = { .random = rng_stream(this_run->plan.seed, UINT32_MAX) };

    for (plot *each = plots; each < plots + PLOTS; each++) {
        pthread_rwlock_init(&each->lock, NULL);
        each->estate = found(&founder);
    }
    crew_run(work);
    for (plot *each = plots; each < plots + PLOTS; each++)
        demolish(&founder, each->estate);
}
