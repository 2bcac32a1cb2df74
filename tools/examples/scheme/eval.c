/* eval.c: running nodes. A call in tail position reuses the C frame.
 *
 * Every call of a closure allocates an environment, so no loop goes long without a safepoint. */
#include "scheme.h"

void check_c_stack(vm *m)
{
    if ((uintptr_t)__builtin_frame_address(0) < m->c_stack_limit)
        fail(m, "stack-overflow", "recursion is too deep", NULL);
}

static void push(vm *m, value v)
{
    if (m->stack.end == m->stack_limit)
        fail(m, "stack-overflow", "too many arguments are waiting", NULL);
    *m->stack.end++ = v;
}

static void push_each(vm *m, value list)
{
    for (; list != NIL; list = cdr(m, list))
        push(m, car(m, expect(m, list, &pair_type)));
}

static void *part(vm *m, node *code, size_t index)
{
    return tinge_load(m->t, &code->parts[index]);
}

/* Good until the next safepoint. */
static tinge_ref *variable_slot(vm *m, node *code, tinge_ref *environment)
{
    if (!code->index) {
        symbol *name = part(m, code, 0);
        return code->op == OP_SET_MACRO ? &name->macro : &name->global;
    }
    for (unsigned i = 0; i < code->depth; i++)
        environment = tinge_load(m->t, &environment[0]);
    return &environment[code->index];
}

static value read_variable(vm *m, node *code, tinge_ref *environment)
{
    value found = tinge_load(m->t, variable_slot(m, code, environment));
    if (!found)
        fail(m, "unbound-variable", "no value for", part(m, code, 0));
    return found;
}

static value make_closure(vm *m, node *lambda, tinge_ref *environment)
{
    TINGE_FRAME(m->t, lambda, environment);
    closure *fresh = allocated(m, tinge_alloc(m->t, &closure_type));
    tinge_store(m->t, &fresh->code, lambda);
    tinge_store(m->t, &fresh->environment, environment);
    return fresh;
}

static size_t argument_count(vm *m, value *call, size_t least, size_t most)
{
    size_t count = (size_t)(m->stack.end - call) - 1;
    if (count < least || count > most)
        fail(m, "wrong-number-of-args", "wrong number of arguments to", call[0]);
    return count;
}

/* A call is a procedure and its arguments on top of the stack. These two pop it. */
static value call_primitive(vm *m, value *call)
{
    const primitive *entry = primitive_of(call[0]);
    value result =
        entry->function(m, call + 1, argument_count(m, call, entry->least_args, entry->most_args));
    m->stack.end = call;
    return result;
}

/* Returns the closure's body, and sets a frame variable to the environment for it. */
static node *enter_closure(vm *m, value *call, tinge_ref **environment)
{
    tinge_thread *t = m->t;
    node *lambda = tinge_load(t, &((closure *)expect(m, call[0], &closure_type))->code);
    TINGE_FRAME(t, lambda);
    size_t required = lambda->required;
    size_t count = argument_count(m, call, required, lambda->takes_rest ? ANY_NUMBER : required);

    *environment = make_vector(m, 1 + (size_t)lambda->variables);
    tinge_store(t, &(*environment)[0], tinge_load(t, &((closure *)call[0])->environment));
    for (size_t i = 1; i <= required; i++)
        tinge_store(t, &(*environment)[i], call[i]);
    if (lambda->takes_rest)
        tinge_store(t, &(*environment)[required + 1],
                    make_list(m, call + required + 1, count - required));

    m->stack.end = call;
    return part(m, lambda, 0);
}

/* Turns (apply f a ... list) into a call of f, so that this too is a tail call. */
static void spread_applications(vm *m, value *call)
{
    while (call[0] == from_primitive(&control_primitives[0])) {
        size_t count = argument_count(m, call, 2, ANY_NUMBER);
        value list = call[count];
        for (size_t i = 0; i + 1 < count; i++)
            call[i] = call[i + 1];
        m->stack.end -= 2;
        push_each(m, list);
    }
}

value eval(vm *m, node *code, tinge_ref *environment)
{
    TINGE_FRAME(m->t, code, environment);
    check_c_stack(m);
    for (;;) {
        size_t parts = tinge_length(code);
        value *call = m->stack.end;

        switch (code->op) {
        case OP_CONSTANT:
            return part(m, code, 0);
        case OP_LOCAL:
        case OP_GLOBAL:
            return read_variable(m, code, environment);
        case OP_SET_LOCAL:
        case OP_SET_GLOBAL:
        case OP_SET_MACRO:
            tinge_store(m->t, variable_slot(m, code, environment),
                        eval(m, part(m, code, 1), environment));
            return UNSPECIFIED;
        case OP_LAMBDA:
            return make_closure(m, code, environment);
        case OP_IF: {
            size_t branch = eval(m, part(m, code, 0), environment) != FALSE ? 1 : 2;
            if (branch == parts)
                return UNSPECIFIED;
            code = part(m, code, branch);
            break;
        }
        case OP_SEQUENCE:
            for (size_t i = 0; i + 1 < parts; i++)
                eval(m, part(m, code, i), environment);
            code = part(m, code, parts - 1);
            break;
        case OP_CALL:
            for (size_t i = 0; i < parts; i++)
                push(m, eval(m, part(m, code, i), environment));
            spread_applications(m, call);
            if (tag_of(call[0]) == TAG_PRIMITIVE)
                return call_primitive(m, call);
            code = enter_closure(m, call, &environment);
            break;
        }
    }
}

value apply(vm *m, value procedure, value arguments)
{
    value *call = m->stack.end;
    push(m, procedure);
    push_each(m, arguments);
    spread_applications(m, call);
    if (tag_of(call[0]) == TAG_PRIMITIVE)
        return call_primitive(m, call);

    tinge_ref *environment = NULL;
    TINGE_FRAME(m->t, environment);
    node *body = enter_closure(m, call, &environment);
    return eval(m, body, environment);
}

PRIMITIVE(is_procedure)
{
    return from_bool(tag_of(args[0]) == TAG_PRIMITIVE || is_a(args[0], &closure_type));
}

PRIMITIVE(collect)
{
    tinge_collect(m->t);
    tinge_finalizers_wait(m->t);
    return UNSPECIFIED;
}

const primitive control_primitives[] = {
    { "apply", NULL, 2, ANY_NUMBER }, /* first: see spread_applications() */
    { "procedure?", is_procedure, 1, 1 },
    { "gc", collect, 0, 0 },
    { 0 },
};
