/* fibers.c: pauses beside many parked fibers, each the only holder of an object. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "bench/workloads/workloads.h"

#define STACK_BYTES ((size_t)64 << 10)

typedef struct fiber {
    ucontext_t context;
    tinge_thread *t;
    struct fiber *parent;
    uint64_t number; /* handed to the fiber, and back when it ends */
} fiber;

/* makecontext() cannot pass a pointer. */
static _Thread_local fiber *starting;

static void switch_to(fiber *from, fiber *to)
{
    tinge_fiber_switch(from->t, to->t);
    swapcontext(&from->context, &to->context);
}

static void hold_number(fiber *self)
{
    uint64_t *box = rt_new_bytes(self->t, sizeof(*box));
    TINGE_FRAME(self->t, box);

    *box = self->number;
    self->number = 0;
    switch_to(self, self->parent);
    self->number = *box;
}

static void fiber_main(void)
{
    fiber *self = starting;

    hold_number(self);
    switch_to(self, self->parent);
}

static void start(fiber *f, char *stack)
{
    f->t = rt_checked(tinge_fiber_create(f->parent->t, stack, STACK_BYTES));
    getcontext(&f->context);
    f->context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
    makecontext(&f->context, fiber_main, 0);
    starting = f;
    switch_to(f->parent, f);
}

void run_fibers(mutator *m)
{
    uint64_t count = m->plan->size;
    fiber self = { .t = m->t };
    fiber *fibers = rt_checked(calloc(count, sizeof(*fibers)));
    char *stacks = mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (stacks == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map the fibers' stacks");
    for (uint64_t i = 0; i < count; i++) {
        fibers[i].parent = &self;
        fibers[i].number = i + 1;
        start(&fibers[i], stacks + i * STACK_BYTES);
    }

    serve_during_collections(m, scratch_request, NULL);

    for (uint64_t i = 0; i < count; i++) {
        switch_to(&self, &fibers[i]);
        m->sum += fibers[i].number;
        tinge_fiber_destroy(m->t, fibers[i].t);
    }
    munmap(stacks, count * STACK_BYTES);
    free(fibers);
}
