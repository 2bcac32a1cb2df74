/* threads.c: threads that share the heap, mutexes and atomic boxes. */
#include "scheme.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define C_STACK_BYTES ((size_t)64 << 20)
#define C_STACK_SPARE_BYTES ((size_t)2 << 20)
#define STACK_WORDS ((size_t)1 << 20)

typedef struct launch {
    void (*body)(vm *m, void *data);
    void *data;
    value stack[STACK_WORDS];
} launch;

/* The kernel knows a semaphore by its address, so it lives outside the heap. */
typedef struct mutex {
    sem_t *available;
} mutex;

typedef struct thread {
    tinge_ref thunk, result;
    tinge_ref running; /* a mutex, locked until the thread has its result */
} thread;

typedef struct atomic_box {
    tinge_ref contents;
} atomic_box;

static const tinge_type mutex_type = TINGE_TYPE(mutex);
static const tinge_type thread_type = TINGE_TYPE(thread, thunk, result, running);
static const tinge_type box_type = TINGE_TYPE(atomic_box, contents);

static void *vm_main(void *argument)
{
    launch *own = argument;
    vm m = { .t = tinge_attach(),
             .stack = { .begin = own->stack, .end = own->stack },
             .stack_limit = own->stack + STACK_WORDS,
             .c_stack_limit =
                 (uintptr_t)__builtin_frame_address(0) - C_STACK_BYTES + C_STACK_SPARE_BYTES };
    if (!m.t) {
        perror("scheme: cannot attach a thread");
        exit(EXIT_FAILURE);
    }

    tinge_range_add(m.t, &m.stack);
    own->body(&m, own->data);
    tinge_range_remove(m.t, &m.stack);
    tinge_detach(m.t);
    free(own);
    return NULL;
}

int vm_spawn(void (*body)(vm *m, void *data), void *data)
{
    launch *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return ENOMEM;
    fresh->body = body;
    fresh->data = data;

    pthread_t id;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, C_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&id, &attributes, vm_main, fresh);
    pthread_attr_destroy(&attributes);
    if (error)
        free(fresh);
    return error;
}

static void free_semaphore(tinge_thread *t, void *object, void *unused)
{
    (void)t, (void)unused;
    free(((mutex *)object)->available);
    tinge_external_remove(sizeof(sem_t));
}

static mutex *make_mutex(vm *m, bool locked)
{
    mutex *fresh = allocated(m, tinge_alloc(m->t, &mutex_type));
    TINGE_FRAME(m->t, fresh);
    allocated(m, tinge_finalizer_add(m->t, fresh, free_semaphore, NULL));
    tinge_external_add(sizeof(sem_t));

    fresh->available = allocated(m, malloc(sizeof(sem_t)));
    sem_init(fresh->available, 0, locked ? 0 : 1);
    return fresh;
}

/* The caller keeps the mutex reachable, and so its semaphore allocated. */
static sem_t *acquire(vm *m, const mutex *wanted)
{
    sem_t *available = wanted->available;
    tinge_blocking_begin(m->t);
    while (sem_wait(available) != 0 && errno == EINTR)
        continue;
    tinge_blocking_end(m->t);
    return available;
}

PRIMITIVE(new_mutex)
{
    return make_mutex(m, false);
}

PRIMITIVE(lock_mutex)
{
    acquire(m, expect(m, args[0], &mutex_type));
    return TRUE;
}

PRIMITIVE(unlock_mutex)
{
    sem_post(((mutex *)expect(m, args[0], &mutex_type))->available);
    return TRUE;
}

static void call_thunk(vm *m, void *handle)
{
    thread *self = tinge_handle_get(m->t, handle);
    TINGE_FRAME(m->t, self);
    tinge_store(m->t, &self->result, apply(m, tinge_load(m->t, &self->thunk), NIL));
}

static void run_thread(vm *m, void *handle)
{
    run_guarded(m, call_thunk, handle);
    thread *self = tinge_handle_get(m->t, handle);
    sem_post(((mutex *)tinge_load(m->t, &self->running))->available);
    tinge_handle_destroy(m->t, handle);
}

/* A handle carries the thread's object through pthread_create, which the collector cannot see. */
PRIMITIVE(new_thread)
{
    thread *fresh = allocated(m, tinge_alloc(m->t, &thread_type));
    TINGE_FRAME(m->t, fresh);
    tinge_store(m->t, &fresh->thunk, args[0]);
    tinge_store(m->t, &fresh->result, FALSE);
    tinge_store(m->t, &fresh->running, make_mutex(m, true));

    tinge_handle *handle = allocated(m, tinge_handle_create(m->t, fresh));
    tinge_blocking_begin(m->t);
    int error = vm_spawn(run_thread, handle);
    tinge_blocking_end(m->t);
    if (error) {
        tinge_handle_destroy(m->t, handle);
        fail(m, "system-error", strerror(error), NULL);
    }
    return fresh;
}

PRIMITIVE(join_thread)
{
    thread *other = expect(m, args[0], &thread_type);
    TINGE_FRAME(m->t, other);
    sem_post(acquire(m, tinge_load(m->t, &other->running)));
    return tinge_load(m->t, &other->result);
}

PRIMITIVE(new_box)
{
    atomic_box *fresh = allocated(m, tinge_alloc(m->t, &box_type));
    tinge_store(m->t, &fresh->contents, args[0]);
    return fresh;
}

static tinge_ref *contents_of(vm *m, value box)
{
    return &((atomic_box *)expect(m, box, &box_type))->contents;
}

PRIMITIVE(box_ref)
{
    return tinge_load(m->t, contents_of(m, args[0]));
}

PRIMITIVE(box_swap)
{
    return tinge_exchange(m->t, contents_of(m, args[0]), args[1]);
}

/* Returns what the box held, which is the expected value exactly if the swap was made. */
PRIMITIVE(box_compare_and_swap)
{
    tinge_ref *slot = contents_of(m, args[0]);
    for (;;) {
        value held = tinge_load(m->t, slot);
        if (held != args[1] || tinge_compare_exchange(m->t, slot, held, args[2]))
            return held;
    }
}

const primitive thread_primitives[] = {
    { "call-with-new-thread", new_thread, 1, 1 },
    { "join-thread", join_thread, 1, 1 },
    { "make-mutex", new_mutex, 0, 0 },
    { "lock-mutex", lock_mutex, 1, 1 },
    { "unlock-mutex", unlock_mutex, 1, 1 },
    { "make-atomic-box", new_box, 1, 1 },
    { "atomic-box-ref", box_ref, 1, 1 },
    { "atomic-box-swap!", box_swap, 2, 2 },
    { "atomic-box-compare-and-swap!", box_compare_and_swap, 3, 3 },
    { 0 },
};
