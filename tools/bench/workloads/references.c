/* references.c: pauses beside many weak references or ephemerons. Half of the referents die as the
 * window opens, so its cycles have both live and dead ones to process. */
#include "bench/workloads/workloads.h"

typedef struct cell {
    uint64_t number;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell);

/* Makes something that gives `referent`'s number for as long as `referent` lives. */
typedef void *watch_fn(tinge_thread *t, cell *referent);
typedef cell *read_fn(tinge_thread *t, void *watcher);

static cell *make_cell(tinge_thread *t, uint64_t number)
{
    cell *c = rt_new(t, &cell_type);

    c->number = number;
    return c;
}

static void run_watchers(mutator *m, watch_fn *watch, read_fn *read)
{
    tinge_thread *t = m->t;
    uint64_t count = m->plan->size;
    tinge_ref *watchers = NULL, *kept = NULL, *doomed = NULL;
    TINGE_FRAME(t, watchers, kept, doomed);

    watchers = rt_new_refs(t, count);
    kept = rt_new_refs(t, (count + 1) / 2);
    doomed = rt_new_refs(t, count / 2);
    for (uint64_t i = 0; i < count; i++) {
        cell *referent = make_cell(t, i + 1);

        tinge_store(t, i % 2 ? &doomed[i / 2] : &kept[i / 2], referent);
        tinge_store(t, &watchers[i], rt_checked(watch(t, referent)));
    }

    doomed = NULL;
    serve_during_collections(m, scratch_request, NULL);

    for (uint64_t i = 0; i < count; i++) {
        const cell *c = read(t, tinge_load(t, &watchers[i]));

        m->sum += c ? c->number : 0;
        tinge_poll(t);
    }
}

static void *watch_weakly(tinge_thread *t, cell *referent)
{
    return tinge_reference_create(t, TINGE_WEAK, referent, NULL, NULL);
}

static cell *read_weak(tinge_thread *t, void *watcher)
{
    return tinge_reference_get(t, watcher);
}

void run_weak(mutator *m)
{
    run_watchers(m, watch_weakly, read_weak);
}

static void *watch_as_key(tinge_thread *t, cell *key)
{
    TINGE_FRAME(t, key);
    cell *value = make_cell(t, key->number);

    return tinge_ephemeron_create(t, key, value);
}

static cell *read_value(tinge_thread *t, void *watcher)
{
    return tinge_ephemeron_value(t, watcher);
}

void run_ephemerons(mutator *m)
{
    run_watchers(m, watch_as_key, read_value);
}
