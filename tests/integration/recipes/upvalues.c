/* upvalues.c: a captured variable, which is in a stack until its scope ends. */
#include <tingegc.h>

typedef struct upvalue {
    tinge_ref stack; /* keeps the variable's place alive; null once the scope has ended */
    size_t index;
    tinge_ref value; /* from then on */
} upvalue;

static const tinge_type upvalue_type = TINGE_TYPE(upvalue, stack, value);

static upvalue *capture(tinge_thread *t, tinge_stack *stack, size_t index)
{
    TINGE_FRAME(t, stack);
    upvalue *made = tinge_alloc(t, &upvalue_type);

    if (made) {
        tinge_store(t, &made->stack, stack);
        made->index = index;
    }
    return made;
}

static void *get(tinge_thread *t, upvalue *variable)
{
    tinge_stack *stack = tinge_load(t, &variable->stack);

    if (!stack)
        return tinge_load(t, &variable->value);

    void **word = &stack->begin[variable->index];
    return stack->is_open ? *word : tinge_load(t, (tinge_ref *)word);
}

static void set(tinge_thread *t, upvalue *variable, void *value)
{
    tinge_stack *stack = tinge_load(t, &variable->stack);

    if (!stack)
        tinge_store(t, &variable->value, value);
    else if (stack->is_open)
        stack->begin[variable->index] = value;
    else
        tinge_store(t, (tinge_ref *)&stack->begin[variable->index], value);
}

static void end_scope(tinge_thread *t, upvalue *variable)
{
    tinge_store(t, &variable->value, get(t, variable));
    tinge_store(t, &variable->stack, NULL);
}

#include "recipe.h"

static void check_it_holds_a_new_value(tinge_thread *t, upvalue *variable)
{
    TINGE_FRAME(t, variable);
    number *made = new_number(t, 7);

    set(t, variable, made);
    tinge_handle *value = watch(t, made);
    CHECK_SURVIVES(t, value, get(t, variable));
}

int main(void)
{
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, NULL, 4);
    upvalue *variable = NULL;

    TINGE_FRAME(t, stack, variable);
    tinge_stack_open(t, stack);
    *stack->end++ = NULL;
    variable = capture(t, stack, 0);
    check_it_holds_a_new_value(t, variable);
    CHECK(stack->begin[0] == get(t, variable));

    /* The coroutine is suspended and dropped. */
    tinge_handle *coroutine = watch(t, stack);
    tinge_stack_close(t, stack);
    stack = NULL;
    check_it_holds_a_new_value(t, variable);
    CHECK(tinge_handle_get(t, coroutine));

    end_scope(t, variable);
    CHECK(dies(t, coroutine) && ((number *)get(t, variable))->value == 7);
    check_it_holds_a_new_value(t, variable);
}
