/* coroutine.c: a stack that is written without barriers, grows, and dies with its coroutine. */
#include <string.h>
#include <tingegc.h>

typedef struct coroutine {
    tinge_ref stack;
} coroutine;

static const tinge_type coroutine_type = TINGE_TYPE(coroutine, stack);

static coroutine *new_coroutine(tinge_thread *t)
{
    tinge_stack *stack = tinge_stack_create(t, NULL, 4);

    TINGE_FRAME(t, stack);
    coroutine *made = stack ? tinge_alloc(t, &coroutine_type) : NULL;
    if (made)
        tinge_store(t, &made->stack, stack);
    return made;
}

static void resume(tinge_thread *t, coroutine *suspended)
{
    tinge_stack_open(t, tinge_load(t, &suspended->stack));
}

static void suspend(tinge_thread *t, coroutine *running)
{
    tinge_stack_close(t, tinge_load(t, &running->stack));
}

static bool push(tinge_thread *t, coroutine *running, void *value)
{
    tinge_stack *stack = tinge_load(t, &running->stack);

    if (stack->end == stack->limit) {
        TINGE_FRAME(t, running, value, stack);
        size_t count = (size_t)(stack->end - stack->begin);
        tinge_stack *larger = tinge_stack_create(t, NULL, 2 * count);

        if (!larger)
            return false;
        tinge_stack_open(t, larger);
        memcpy(larger->begin, stack->begin, count * sizeof *stack->begin);
        larger->end += count;
        tinge_stack_close(t, stack);
        tinge_store(t, &running->stack, larger);
        stack = larger;
    }
    *stack->end++ = value;
    return true;
}

#include "recipe.h"

enum { COUNT = 20 };

static void **words_of(tinge_thread *t, coroutine *running)
{
    return ((tinge_stack *)tinge_load(t, &running->stack))->begin;
}

static void *first_once_resumed(tinge_thread *t, coroutine *suspended)
{
    resume(t, suspended);
    return words_of(t, suspended)[0];
}

int main(void)
{
    tinge_thread *t = start();
    coroutine *task = new_coroutine(t);

    TINGE_FRAME(t, task);
    resume(t, task);
    for (long i = 0; i < COUNT; i++) {
        number *made = new_number(t, i);

        CHECK(push(t, task, made));
    }
    tinge_handle *first = watch(t, words_of(t, task)[0]);
    CHECK_SURVIVES(t, first, words_of(t, task)[0]);

    void **words = words_of(t, task);
    words[0] = new_number(t, 0);
    first = watch(t, words[0]);
    suspend(t, task);
    CHECK_SURVIVES(t, first, first_once_resumed(t, task));
    for (long i = 0; i < COUNT; i++)
        CHECK(((number *)words[i])->value == i);

    suspend(t, task);
    task = NULL;
    CHECK(dies(t, first));
}
