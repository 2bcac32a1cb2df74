/* fiber.h: fibers on ucontext, as an embedder would make them. */
#ifndef TINGE_TESTS_FIBER_H
#define TINGE_TESTS_FIBER_H

#include <stdlib.h>
#include <tingegc.h>
#include <ucontext.h>

#define FIBER_STACK_BYTES ((size_t)64 << 10)

typedef struct fiber {
    tinge_thread *t;
    void (*body)(struct fiber *self);
    long number;
    void *shown; /* for the body to tell the test of something */
    tinge_thread *resumer;
    ucontext_t context;
    ucontext_t *resumer_context;
    void *stack;
} fiber;

static inline void fiber_yield(fiber *self)
{
    tinge_fiber_switch(self->t, self->resumer);
    swapcontext(&self->context, self->resumer_context);
}

static inline void fiber_resume(tinge_thread *t, fiber *other)
{
    ucontext_t here;

    other->resumer = t;
    other->resumer_context = &here;
    tinge_fiber_switch(t, other->t);
    swapcontext(&here, &other->context);
    other->resumer_context = NULL;
}

static inline void fiber_main(unsigned high, unsigned low)
{
    fiber *self = (fiber *)((uintptr_t)high << 32 | low);

    self->body(self);
    fiber_yield(self);
}

/* It runs until it first yields. */
static inline fiber *fiber_start(tinge_thread *t, void (*body)(fiber *self), long number)
{
    fiber *volatile self = calloc(1, sizeof *self);

    if (!self || !(self->stack = malloc(FIBER_STACK_BYTES)) || getcontext(&self->context) != 0)
        abort();
    self->t = tinge_fiber_create(t, self->stack, FIBER_STACK_BYTES);
    self->body = body;
    self->number = number;
    self->context.uc_stack = (stack_t){ .ss_sp = self->stack, .ss_size = FIBER_STACK_BYTES };
    makecontext(&self->context, (void (*)(void))fiber_main, 2, (unsigned)((uintptr_t)self >> 32),
                (unsigned)(uintptr_t)self);
    fiber_resume(t, self);
    return self;
}

static inline void fiber_free(tinge_thread *t, fiber *other)
{
    tinge_fiber_destroy(t, other->t);
    free(other->stack);
    free(other);
}

#endif
