/* compile.c: from data to nodes, with macros expanded and local variables numbered.
 *
 * A scope is a list with one entry for each enclosing lambda, innermost first. An entry lists the
 * lambda's variables, last first. */
#include "scheme.h"

enum { QUOTE = 1, IF, BEGIN, LAMBDA, DEFINE, DEFINE_MACRO, SET };

static const tinge_type node_type = TINGE_FLEX_TYPE(parts, (node), TINGE_SLOTS);

static node *compile(vm *m, value form, value scope);

void compiler_start(vm *m)
{
    static const char *const names[] = { "quote",  "if",           "begin", "lambda",
                                         "define", "define-macro", "set!" };
    for (int form = QUOTE; form <= SET; form++)
        intern(m, names[form - QUOTE])->special_form = form;
}

/* The length of `list`, which must be proper and within the bounds. */
static size_t checked_length(vm *m, value list, size_t least, size_t most)
{
    size_t length = 0;
    value rest = list;
    for (; is_a(rest, &pair_type); rest = cdr(m, rest))
        length++;
    if (rest != NIL || length < least || length > most)
        fail(m, "syntax-error", "malformed", list);
    return length;
}

static node *make_node(vm *m, operation op, size_t parts, value first_part)
{
    TINGE_FRAME(m->t, first_part);
    node *fresh = allocated(m, tinge_alloc_array(m->t, &node_type, parts));
    fresh->op = op;
    tinge_store(m->t, &fresh->parts[0], first_part);
    return fresh;
}

/* Returns the variable's place in its environment, or 0 if it is not local. */
static unsigned find_local(vm *m, value name, value scope, unsigned *depth)
{
    for (*depth = 0; scope != NIL; scope = cdr(m, scope), ++*depth) {
        for (value names = car(m, scope); names != NIL; names = cdr(m, names)) {
            if (car(m, names) == name)
                return (unsigned)checked_length(m, names, 1, ANY_NUMBER);
        }
    }
    return 0;
}

static void declare_local(vm *m, value name, pair *scope)
{
    TINGE_FRAME(m->t, scope);
    tinge_store(m->t, &scope->car, cons(m, expect(m, name, &symbol_type), car(m, scope)));
}

/* The symbol that starts `form`, if there is one and no local variable hides it. */
static symbol *keyword_of(vm *m, value form, value scope)
{
    unsigned depth = 0;
    if (!is_a(form, &pair_type) || !is_a(car(m, form), &symbol_type))
        return NULL;
    return find_local(m, car(m, form), scope, &depth) ? NULL : car(m, form);
}

/* A read of the variable, or with `source` an assignment to it. */
static node *compile_variable(vm *m, value name, node *source, value scope)
{
    TINGE_FRAME(m->t, source);
    unsigned depth = 0;
    unsigned index = find_local(m, expect(m, name, &symbol_type), scope, &depth);
    operation read = index ? OP_LOCAL : OP_GLOBAL;
    operation write = index ? OP_SET_LOCAL : OP_SET_GLOBAL;

    node *fresh = make_node(m, source ? write : read, source ? 2 : 1, name);
    fresh->depth = depth;
    fresh->index = index;
    if (source)
        tinge_store(m->t, &fresh->parts[1], source);
    return fresh;
}

static node *compile_each(vm *m, operation op, value forms, value scope)
{
    node *fresh = NULL;
    TINGE_FRAME(m->t, forms, scope, fresh);
    fresh = make_node(m, op, checked_length(m, forms, 1, ANY_NUMBER), NULL);
    for (size_t i = 0; forms != NIL; forms = cdr(m, forms), i++)
        tinge_store(m->t, &fresh->parts[i], compile(m, car(m, forms), scope));
    return fresh;
}

static value defined_name(vm *m, value definition)
{
    checked_length(m, definition, 3, ANY_NUMBER);
    value target = car(m, cdr(m, definition));
    return is_a(target, &pair_type) ? car(m, target) : target;
}

static node *compile_lambda(vm *m, value parameters, value body, value scope)
{
    TINGE_FRAME(m->t, parameters, body, scope);
    checked_length(m, body, 1, ANY_NUMBER);
    scope = cons(m, NIL, scope);

    unsigned required = 0;
    for (; is_a(parameters, &pair_type); parameters = cdr(m, parameters), required++)
        declare_local(m, car(m, parameters), scope);
    if (parameters != NIL)
        declare_local(m, parameters, scope);

    /* The body's definitions are declared first, so that they can refer to one another. */
    value rest = body;
    TINGE_FRAME(m->t, rest);
    for (; rest != NIL; rest = cdr(m, rest)) {
        const symbol *keyword = keyword_of(m, car(m, rest), scope);
        if (keyword && keyword->special_form == DEFINE)
            declare_local(m, defined_name(m, car(m, rest)), scope);
    }

    node *fresh = make_node(m, OP_LAMBDA, 1, compile_each(m, OP_SEQUENCE, body, scope));
    fresh->required = required;
    fresh->takes_rest = parameters != NIL;
    fresh->variables = (unsigned)checked_length(m, car(m, scope), 0, ANY_NUMBER);
    return fresh;
}

/* (define name expression), (define (name . parameters) body...) or (set! name expression) */
static node *compile_assignment(vm *m, value form, value scope, int keyword)
{
    TINGE_FRAME(m->t, form, scope);
    unsigned depth = 0;
    bool is_local = find_local(m, defined_name(m, form), scope, &depth);
    if (keyword != SET && scope != NIL && (keyword == DEFINE_MACRO || !is_local || depth > 0))
        fail(m, "syntax-error", "misplaced definition", form);

    value target = car(m, cdr(m, form));
    value body = cdr(m, cdr(m, form));
    bool is_procedure = keyword != SET && is_a(target, &pair_type);
    if (!is_procedure)
        checked_length(m, form, 3, 3);
    node *source = is_procedure ? compile_lambda(m, cdr(m, target), body, scope)
                                : compile(m, car(m, body), scope);

    node *fresh = compile_variable(m, defined_name(m, form), source, scope);
    if (keyword == DEFINE_MACRO)
        fresh->op = OP_SET_MACRO;
    return fresh;
}

static node *compile_special(vm *m, value form, value scope, int keyword)
{
    value rest = cdr(m, form);
    switch (keyword) {
    case QUOTE:
        checked_length(m, form, 2, 2);
        return make_node(m, OP_CONSTANT, 1, car(m, rest));
    case IF:
        checked_length(m, form, 3, 4);
        return compile_each(m, OP_IF, rest, scope);
    case BEGIN:
        return rest == NIL ? make_node(m, OP_CONSTANT, 1, UNSPECIFIED)
                           : compile_each(m, OP_SEQUENCE, rest, scope);
    case LAMBDA:
        checked_length(m, form, 3, ANY_NUMBER);
        return compile_lambda(m, car(m, rest), cdr(m, rest), scope);
    default:
        return compile_assignment(m, form, scope, keyword);
    }
}

static node *compile(vm *m, value form, value scope)
{
    TINGE_FRAME(m->t, scope);
    check_c_stack(m);
    if (is_a(form, &symbol_type))
        return compile_variable(m, form, NULL, scope);
    if (!is_a(form, &pair_type))
        return make_node(m, OP_CONSTANT, 1, form);

    symbol *keyword = keyword_of(m, form, scope);
    if (keyword && keyword->special_form)
        return compile_special(m, form, scope, keyword->special_form);
    value macro = keyword ? tinge_load(m->t, &keyword->macro) : NULL;
    if (!macro)
        return compile_each(m, OP_CALL, form, scope);

    value expansion = apply(m, macro, cdr(m, form));
    return compile(m, expansion, scope);
}

node *compile_top_level(vm *m, value form)
{
    return compile(m, form, NIL);
}
