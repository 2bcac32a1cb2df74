/* fibers.c: each fiber steps a graph of its own, and parks in the middle of that with its frames
 * and a root range open. Whichever thread picks it next resumes it. */
#include "workloads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#if defined(__SANITIZE_THREAD__)
#define FOLLOW_FIBERS 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define FOLLOW_FIBERS 1
#endif
#endif

#ifdef FOLLOW_FIBERS
#include <sanitizer/tsan_interface.h>
#define sanitizer_current() __tsan_get_current_fiber()
#define sanitizer_create() __tsan_create_fiber(0)
#define sanitizer_switch(to) __tsan_switch_to_fiber(to, 0)
#define sanitizer_destroy(fiber) __tsan_destroy_fiber(fiber)
#else
#define sanitizer_current() NULL
#define sanitizer_create() NULL
#define sanitizer_switch(to) (void)(to)
#define sanitizer_destroy(fiber) (void)(fiber)
#endif

#define FIBERS_PER_THREAD 8
#define STACK_BYTES (256 * KIB)

typedef struct context {
    tinge_thread *t;
    ucontext_t registers;
    void *sanitizer;
} context;

typedef struct fiber {
    actor actor; /* first, so that an interlude can find its fiber */
    context own;
    context *host; /* of the thread that runs it, or ran it last */
    void *stack;
    graph *graph;
    bool finished;
} fiber;

/* The parked fibers. The lock is never held across a safepoint. */
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static fiber **pool;
static size_t pool_count;

static _Thread_local fiber *resuming;

static void switch_context(context *from, context *to)
{
    tinge_fiber_switch(from->t, to->t);
    sanitizer_switch(to->sanitizer);
    swapcontext(&from->registers, &to->registers);
}

static void park(actor *self)
{
    fiber *own = (fiber *)self;
    switch_context(&own->own, own->host);
    EXPECT(tinge_current() == self->t, "tinge_current() is not the running fiber's handle");
}

/* A fiber ends by parking for good with a frame open, and leaves its graph to a successor. */
static void fiber_main(void)
{
    fiber *own = resuming;
    actor *self = &own->actor;

    if (!own->graph) {
        graph_plan wanted = graph_plan_default(share_bytes() / FIBERS_PER_THREAD);
        wanted.weights[OP_INTERLUDE] = 5;
        wanted.interlude = park;
        own->graph = graph_create(self, &wanted);
    }
    do {
        graph_run(self, own->graph, BATCH_STEPS);
    } while (!run_time_is_up() && !rng_one_in(&self->random, 16));

    void *abandoned = must_fit(tinge_alloc_refs(self->t, 4), "a fiber's last object");
    FRAME(self, abandoned);
    own->finished = true;
    park(self);
    fault("a finished fiber was resumed");
}

static fiber *fiber_create(actor *self, graph *inherited)
{
    fiber *fresh = must_calloc(1, sizeof *fresh);
    fresh->graph = inherited;
    fresh->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    EXPECT(fresh->stack != MAP_FAILED, "cannot map a fiber's stack: %s", strerror(errno));

    fresh->own.t = tinge_fiber_create(self->t, fresh->stack, STACK_BYTES);
    EXPECT(fresh->own.t, "cannot create a fiber: %s", strerror(errno));
    fresh->own.sanitizer = sanitizer_create();
    actor_init(&fresh->actor, fresh->own.t, self->index, rng_stream(rng_next(&self->random), 0));

    getcontext(&fresh->own.registers);
    fresh->own.registers.uc_stack = (stack_t){ .ss_sp = fresh->stack, .ss_size = STACK_BYTES };
    makecontext(&fresh->own.registers, fiber_main, 0);
    return fresh;
}

/* Returns the fiber's graph. */
static graph *fiber_destroy(actor *self, fiber *finished)
{
    graph *g = finished->graph;
    tinge_fiber_destroy(self->t, finished->own.t);
    sanitizer_destroy(finished->own.sanitizer);
    munmap(finished->stack, STACK_BYTES);
    free(finished);
    return g;
}

static void pool_put(fiber *parked)
{
    pthread_mutex_lock(&pool_lock);
    pool[pool_count++] = parked;
    pthread_mutex_unlock(&pool_lock);
}

/* Mostly one of the last to park, so that the others sleep through whole cycles. */
static fiber *pool_take(rng *random)
{
    fiber *taken = NULL;
    pthread_mutex_lock(&pool_lock);
    if (pool_count) {
        size_t choices = rng_one_in(random, 16) ? pool_count : (pool_count + 3) / 4;
        size_t index = pool_count - 1 - rng_below(random, choices);
        taken = pool[index];
        pool[index] = pool[--pool_count];
    }
    pthread_mutex_unlock(&pool_lock);
    return taken;
}

static void replace_or_retire(actor *self, fiber *finished)
{
    graph *g = fiber_destroy(self, finished);
    if (run_time_is_up())
        graph_destroy(self, g);
    else
        pool_put(fiber_create(self, g));
}

static void schedule_fibers(actor *self)
{
    context host = { .t = self->t, .sanitizer = sanitizer_current() };
    for (size_t i = 0; i < FIBERS_PER_THREAD; i++)
        pool_put(fiber_create(self, NULL));
    crew_meet(self);

    /* The thread's own handle is parked with a frame too. */
    uint64_t *keepsake = must_fit(tinge_alloc_bytes(self->t, sizeof *keepsake), "a keepsake");
    FRAME(self, keepsake);

    for (fiber *next; (next = pool_take(&self->random));) {
        if (next->host && next->host != &host)
            run_count_event();
        next->host = &host;
        resuming = next;

        uint64_t token = *keepsake = rng_next(&self->random);
        switch_context(&host, &next->own);
        EXPECT(*keepsake == token, "a thread's local changed while it ran a fiber");

        if (next->finished)
            replace_or_retire(self, next);
        else
            pool_put(next);
    }
}

void run_fibers(void)
{
    pool = must_calloc((size_t)FIBERS_PER_THREAD * this_run->plan.threads, sizeof(fiber *));
    crew_run(schedule_fibers);
    free(pool);
}
