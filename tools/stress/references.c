/* references.c: subjects that are watched by references, finalizers and ephemerons, then dropped.
 *
 * HELD    While a subject is strongly reachable, everything that watches it sees it and is quiet.
 * GONE    After it is dropped, a read gives it intact or gives null, and null is final. A read that
 *         gives it may make it held again, so a dead object brought back breaks HELD.
 * ORDER   A weak reference clears before finalization, and a phantom one only after it.
 * ONCE    Each queued reference and each finalizer comes exactly once.
 * PROMPT  tinge_collect() clears what watches a subject dropped before it. Conservative stacks may
 *         keep any subject, so there it is not checked. */
#include "workloads.h"

#include <inttypes.h>
#include <stdlib.h>

#define BYTES_PER_WATCH 1024
#define LONGEST_CHAIN 6
#define DELIVERY_SECONDS 30

typedef enum watcher {
    BY_WEAK,
    BY_HANDLE,
    BY_SOFT,
    BY_EPHEMERONS,
    BY_FINAL,     /* and a phantom reference */
    BY_FINALIZER, /* which brings the subject back */
    WATCHERS
} watcher;

typedef enum stage { VACANT, HELD, DROPPED, FINALIZED } stage;

/* A subject and its companion refer to each other. */
typedef struct subject {
    uint64_t stamp;
    tinge_ref companion;
} subject;

/* The heap's side of a watch. */
typedef struct post {
    tinge_ref strong, reference, final, phantom, revived;
    tinge_ref chain[LONGEST_CHAIN]; /* each ephemeron's value is the key of the one before it */
} post;

/* The model's side. Only `finalizer_runs` is touched by another thread. */
typedef struct watch {
    struct watchtower *tower;
    uint64_t stamp;
    uint64_t dropped_in_round;
    tinge_handle *handle;
    unsigned chain_length;
    stage stage;
    watcher watcher;
    bool seen_cleared;
    bool awaits[4];             /* by kind: a reference that has yet to come off the queue */
    atomic_uint finalizer_runs; /* the finalizer's release pairs with the owner's acquire */
} watch;

typedef struct watchtower {
    actor *actor;
    tinge_ref posts, queue; /* roots */
    watch *watches;
    size_t count;
    uint64_t round; /* how many times this thread has called tinge_collect() */
} watchtower;

static const tinge_type subject_type = TINGE_TYPE(subject, companion);
static const tinge_type posts_type =
    TINGE_ARRAY_TYPE(post, strong, reference, final, phantom, revived, chain);

static post *post_of(tinge_thread *t, watch *w)
{
    return (post *)tinge_load(t, &w->tower->posts) + (w - w->tower->watches);
}

static subject *subject_create(actor *self, uint64_t stamp)
{
    subject *fresh = must_fit(tinge_alloc(self->t, &subject_type), "a subject");
    FRAME(self, fresh);
    subject *companion = must_fit(tinge_alloc(self->t, &subject_type), "a subject");
    fresh->stamp = stamp;
    companion->stamp = ~stamp;
    tinge_store(self->t, &fresh->companion, companion);
    tinge_store(self->t, &companion->companion, fresh);
    return fresh;
}

static void subject_check(tinge_thread *t, subject *seen, uint64_t stamp, const char *source)
{
    EXPECT(seen && tinge_type_of(seen) == &subject_type && seen->stamp == stamp,
           "%s gave %p, which is not its subject", source, (void *)seen);
    subject *companion = tinge_load(t, &seen->companion);
    EXPECT(companion && companion->stamp == ~stamp && tinge_load(t, &companion->companion) == seen,
           "%s gave %p, whose companion is lost", source, (void *)seen);
}

static void revive(tinge_thread *t, void *object, void *data)
{
    watch *w = data;
    subject_check(t, object, w->stamp, "a finalizer");
    tinge_store(t, &post_of(t, w)->revived, object);
    EXPECT(atomic_fetch_add_explicit(&w->finalizer_runs, 1, memory_order_release) == 0,
           "ONCE: a finalizer ran twice");
}

static bool finalizer_ran(watch *w)
{
    return atomic_load_explicit(&w->finalizer_runs, memory_order_acquire) != 0;
}

/* The payload is an immediate value that names the watch and the kind. */
static tinge_reference *queued_reference(tinge_thread *t, watch *w, tinge_reference_kind kind)
{
    uintptr_t payload = ((uintptr_t)(w - w->tower->watches) << 2 | kind) << 3 | 1;
    w->awaits[kind] = true;
    return must_fit(tinge_reference_create(t, kind, tinge_load(t, &post_of(t, w)->strong),
                                           tinge_load(t, &w->tower->queue), (void *)payload),
                    "a reference");
}

/* The last value refers back to the first key, which must not keep that alive. */
static void add_chain(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    subject *key = tinge_load(t, &post_of(t, w)->strong);
    subject *value = NULL;
    FRAME(self, key, value);

    w->chain_length = (unsigned)rng_between(&self->random, 1, LONGEST_CHAIN);
    for (size_t i = w->chain_length; i-- > 0; key = value) {
        value = i ? subject_create(self, w->stamp + i) : tinge_load(t, &post_of(t, w)->strong);
        tinge_store(t, &post_of(t, w)->chain[i],
                    must_fit(tinge_ephemeron_create(t, key, value), "an ephemeron"));
    }
}

static void begin_watch(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    *w = (watch){ .tower = w->tower,
                  .stamp = rng_next(&self->random),
                  .stage = HELD,
                  .watcher = (watcher)rng_below(&self->random, WATCHERS) };
    tinge_store(t, &post_of(t, w)->strong, subject_create(self, w->stamp));

    if (w->watcher == BY_HANDLE) {
        w->handle = must_fit(tinge_handle_create_weak(t, tinge_load(t, &post_of(t, w)->strong)),
                             "a weak handle");
    } else if (w->watcher == BY_EPHEMERONS) {
        add_chain(self, w);
    } else {
        tinge_store(t, &post_of(t, w)->reference,
                    queued_reference(t, w, w->watcher == BY_SOFT ? TINGE_SOFT : TINGE_WEAK));
    }

    if (w->watcher == BY_FINAL) {
        tinge_store(t, &post_of(t, w)->final, queued_reference(t, w, TINGE_FINAL));
        tinge_store(t, &post_of(t, w)->phantom, queued_reference(t, w, TINGE_PHANTOM));
    } else if (w->watcher == BY_FINALIZER) {
        must_fit(tinge_finalizer_add(t, tinge_load(t, &post_of(t, w)->strong), revive, w),
                 "a finalizer");
    }
}

/* Once the first key has been read it is strongly reachable, and so is the whole chain. */
static subject *read_chain(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    post *at = post_of(t, w);
    subject *first = tinge_ephemeron_key(t, tinge_load(t, &at->chain[w->chain_length - 1]));
    subject *key = first;

    for (size_t i = w->chain_length; first && i-- > 0;) {
        tinge_ephemeron *link = tinge_load(t, &at->chain[i]);
        EXPECT(tinge_ephemeron_has_key(t, link, key) && tinge_ephemeron_key(t, link) == key,
               "HELD: an ephemeron has lost its live key");
        key = tinge_ephemeron_value(t, link);
        subject_check(t, key, w->stamp + i, "an ephemeron");
        if (rng_one_in(&self->random, 4))
            EXPECT(tinge_ephemeron_set_value(t, link, key), "HELD: a live key was called dead");
    }
    return first;
}

static subject *read_watcher(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    subject *seen = NULL;
    if (w->watcher == BY_HANDLE)
        seen = tinge_handle_get(t, w->handle);
    else if (w->watcher == BY_EPHEMERONS)
        seen = read_chain(self, w);
    else
        seen = tinge_reference_get(t, tinge_load(t, &post_of(t, w)->reference));

    if (seen) {
        EXPECT(!w->seen_cleared, "GONE: a cleared watcher of kind %d gave %p", (int)w->watcher,
               (void *)seen);
        subject_check(t, seen, w->stamp, "a weak read");
    }
    w->seen_cleared = !seen;
    return seen;
}

static void check_held(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    post *at = post_of(t, w);
    subject *held = tinge_load(t, &at->strong);
    subject_check(t, held, w->stamp, "a strong slot");
    EXPECT(read_watcher(self, w) == held, "HELD: a watcher of kind %d has lost %p", (int)w->watcher,
           (void *)held);
    EXPECT(!finalizer_ran(w), "HELD: %p was finalized", (void *)held);

    if (w->watcher == BY_FINAL) {
        tinge_reference *phantom = tinge_load(t, &at->phantom);
        EXPECT(!tinge_reference_get(t, tinge_load(t, &at->final)) &&
                   !tinge_reference_get(t, phantom),
               "HELD: a final or phantom reference could be read");
        EXPECT(tinge_reference_refers_to(t, phantom, held),
               "HELD: a phantom reference was cleared");
    }
}

static void take_final(actor *self, watch *w, tinge_reference *final)
{
    tinge_thread *t = self->t;
    subject *revived = tinge_reference_get(t, final);
    subject_check(t, revived, w->stamp, "a final reference");
    EXPECT(!read_watcher(self, w), "ORDER: a finalized subject is still weakly reachable");
    EXPECT(tinge_reference_refers_to(t, tinge_load(t, &post_of(t, w)->phantom), revived),
           "ORDER: a phantom reference was cleared before finalization");
    tinge_reference_clear(t, final);
    w->stage = FINALIZED;
}

static void take_from_queue(watchtower *tower, tinge_reference *taken)
{
    tinge_thread *t = tower->actor->t;
    uintptr_t payload = (uintptr_t)tinge_reference_payload(t, taken) >> 3;
    EXPECT(payload >> 2 < tower->count, "a queue gave %p, with a strange payload", (void *)taken);
    watch *w = &tower->watches[payload >> 2];
    tinge_reference_kind kind = (tinge_reference_kind)(payload & 3);

    EXPECT(w->awaits[kind], "ONCE: a reference of kind %d was queued twice", (int)kind);
    EXPECT(w->stage != HELD, "HELD: a reference of kind %d was queued", (int)kind);
    w->awaits[kind] = false;
    if (kind == TINGE_FINAL)
        take_final(tower->actor, w, taken);
    else
        EXPECT(tinge_reference_refers_to(t, taken, NULL), "a queued reference is not cleared");
    EXPECT(kind != TINGE_PHANTOM || w->stage == FINALIZED,
           "ORDER: a phantom reference was queued before finalization");
    run_count_event();
}

static void drain_queue(watchtower *tower, int64_t timeout_ns)
{
    tinge_thread *t = tower->actor->t;
    tinge_reference *taken =
        timeout_ns ? tinge_queue_wait(t, tinge_load(t, &tower->queue), timeout_ns) : NULL;
    if (taken)
        take_from_queue(tower, taken);
    while ((taken = tinge_queue_poll(t, tinge_load(t, &tower->queue)))) {
        take_from_queue(tower, taken);
        tinge_poll(t);
    }
}

static bool is_owed_a_delivery(watch *w)
{
    return w->awaits[TINGE_SOFT] || w->awaits[TINGE_WEAK] || w->awaits[TINGE_FINAL] ||
           (w->watcher == BY_FINALIZER && !finalizer_ran(w));
}

static void end_watch(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    post *at = post_of(t, w);
    if (w->watcher == BY_FINALIZER)
        subject_check(t, tinge_load(t, &at->revived), w->stamp, "a resurrecting finalizer");

    tinge_handle_destroy(t, w->handle);
    w->handle = NULL;
    for (size_t i = 0; i < sizeof *at / sizeof(tinge_ref); i++)
        tinge_store(t, (tinge_ref *)at + i, NULL);
    w->stage = VACANT;
    run_count_checked(1);
}

static void look_at_dropped(actor *self, watch *w)
{
    tinge_thread *t = self->t;
    subject *seen = read_watcher(self, w);
    if (!seen) {
        if (!is_owed_a_delivery(w) && !w->awaits[TINGE_PHANTOM])
            end_watch(self, w);
        return;
    }

    EXPECT(w->watcher == BY_SOFT || w->dropped_in_round == w->tower->round ||
               this_run->plan.conservative,
           "PROMPT: a watcher of kind %d still gives %p after tinge_collect()", (int)w->watcher,
           (void *)seen);
    if (w->watcher <= BY_SOFT && w->watcher != BY_HANDLE && rng_one_in(&self->random, 4)) {
        tinge_reference *reference = tinge_load(t, &post_of(t, w)->reference);
        EXPECT(tinge_reference_enqueue(t, reference), "a live reference could not be enqueued");
        EXPECT(!tinge_reference_enqueue(t, reference), "ONCE: a reference was enqueued twice");
        w->seen_cleared = true;
    } else if (rng_one_in(&self->random, 2)) {
        tinge_store(t, &post_of(t, w)->strong, seen);
        w->stage = HELD;
    }
}

static void step(actor *self, watch *w)
{
    if (w->stage == VACANT) {
        begin_watch(self, w);
    } else if (w->stage != HELD) {
        look_at_dropped(self, w);
    } else {
        /* Half are dropped unread, since a read may mark or heal. */
        if (rng_one_in(&self->random, 2))
            check_held(self, w);
        if (rng_one_in(&self->random, 2)) {
            tinge_store(self->t, &post_of(self->t, w)->strong, NULL);
            w->stage = DROPPED;
            w->dropped_in_round = w->tower->round;
        }
    }
}

static void await_deliveries(watchtower *tower, watch *w)
{
    uint64_t deadline_ns = now_ns() + DELIVERY_SECONDS * (uint64_t)1000000000;
    while (is_owed_a_delivery(w)) {
        EXPECT(now_ns() < deadline_ns, "ONCE: a watcher of kind %d was cleared, but nothing came",
               (int)w->watcher);
        drain_queue(tower, 100000);
        tinge_finalizers_run(tower->actor->t, 0);
    }
}

/* Collects, and then insists on all that is due. */
static void settle(watchtower *tower)
{
    actor *self = tower->actor;
    tinge_collect(self->t);
    tinge_finalizers_wait(self->t);
    tower->round++;

    for (watch *w = tower->watches; w < tower->watches + tower->count; w++) {
        if (w->stage == HELD)
            check_held(self, w);
        else if (w->stage != VACANT)
            look_at_dropped(self, w);
        if (w->stage != VACANT && w->seen_cleared)
            await_deliveries(tower, w);
        tinge_poll(self->t);
    }
}

/* Half of the live data is a graph, whose garbage keeps cycles coming. A finalizer may run at any
 * later time, so the tower and its roots are kept until the process ends. */
static void references_work(actor *self)
{
    tinge_thread *t = self->t;
    watchtower *tower = must_calloc(1, sizeof *tower);
    tower->actor = self;
    tower->count = share_bytes() / BYTES_PER_WATCH;
    tower->watches = must_calloc(tower->count, sizeof(watch));
    for (size_t i = 0; i < tower->count; i++)
        tower->watches[i].tower = tower;
    tinge_root_add(t, &tower->posts);
    tinge_root_add(t, &tower->queue);
    tinge_store(t, &tower->posts,
                must_fit(tinge_alloc_array(t, &posts_type, tower->count), "posts"));
    tinge_store(t, &tower->queue, must_fit(tinge_queue_create(t), "a queue"));

    graph_plan wanted = graph_plan_default(share_bytes() / 2);
    graph *g = graph_create(self, &wanted);
    do {
        for (unsigned i = 0; i < BATCH_STEPS / 2; i++) {
            step(self, &tower->watches[rng_below(&self->random, tower->count)]);
            tinge_poll(t);
        }
        drain_queue(tower, 0);
        graph_run(self, g, BATCH_STEPS);
        if (rng_one_in(&self->random, 128UL * this_run->plan.threads))
            settle(tower);
    } while (!run_time_is_up());

    settle(tower);
    graph_destroy(self, g);
}

void run_references(void)
{
    crew_run(references_work);
}
