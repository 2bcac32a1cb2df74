/* errors.c: catch and throw, through longjmp, and the checks that throw. */
#include "scheme.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

typedef struct catcher {
    struct catcher *outer;
    const value *key; /* on the VM's stack; NULL catches everything */
    tinge_frame_mark frames;
    value *stack_top;
    volatile value thrown; /* needs no frame: no safepoint lies between throwing and catching */
    jmp_buf landing;
} catcher;

/* A root. This error is made in advance, since there may be no room for it when it is needed. */
static tinge_ref out_of_memory;

void errors_start(vm *m)
{
    tinge_root_add(m->t, &out_of_memory);
    tinge_store(m->t, &out_of_memory, cons(m, intern(m, "out-of-memory"), NIL));
}

/* #t catches every key that is a symbol. The prelude's escapes use keys that are not. */
static bool catches(const catcher *candidate, value key)
{
    return !candidate->key || *candidate->key == key ||
           (*candidate->key == TRUE && is_a(key, &symbol_type));
}

static _Noreturn void throw_list(vm *m, value thrown)
{
    catcher *target = m->catcher;
    while (!catches(target, car(m, thrown)))
        target = target->outer;

    target->thrown = thrown;
    m->catcher = target->outer;
    m->stack.end = target->stack_top;
    tinge_frames_restore(m->t, target->frames);
    longjmp(target->landing, 1);
}

void throw_out_of_memory(vm *m)
{
    value thrown = tinge_load(m->t, &out_of_memory);
    if (!thrown)
        abort();
    throw_list(m, thrown);
}

void fail(vm *m, const char *key, const char *message, value culprit)
{
    value rest = culprit ? cons(m, culprit, NIL) : NIL;
    TINGE_FRAME(m->t, rest);
    value first = make_string(m, message, strlen(message));
    rest = cons(m, first, rest);
    first = intern(m, key);
    throw_list(m, cons(m, first, rest));
}

static void enter(vm *m, catcher *own, const value *key)
{
    own->outer = m->catcher;
    own->key = key;
    own->frames = tinge_frames_save(m->t);
    own->stack_top = m->stack.end;
    m->catcher = own;
}

bool run_guarded(vm *m, void (*body)(vm *m, void *data), void *data)
{
    catcher own;
    enter(m, &own, NULL);
    if (setjmp(own.landing)) {
        (void)fputs("scheme: uncaught ", stderr);
        print(m, stderr, own.thrown, true);
        (void)fputc('\n', stderr);
        return false;
    }
    body(m, data);
    m->catcher = own.outer;
    return true;
}

/* (catch key thunk handler) */
PRIMITIVE(catch_key)
{
    catcher own;
    enter(m, &own, &args[0]);
    if (setjmp(own.landing))
        return apply(m, args[2], own.thrown);

    value result = apply(m, args[1], NIL);
    m->catcher = own.outer;
    return result;
}

PRIMITIVE(throw_key)
{
    throw_list(m, make_list(m, args, count));
}

static _Noreturn void wrong_type(vm *m, const char *wanted, value v)
{
    char message[64];
    (void)snprintf(message, sizeof message, "expected %s, not", wanted);
    fail(m, "wrong-type-arg", message, v);
}

void *expect(vm *m, value v, const tinge_type *type)
{
    if (!is_a(v, type))
        wrong_type(m, type == &vector_type ? "vector" : type->name, v);
    return v;
}

intptr_t expect_integer(vm *m, value v)
{
    if (!is_integer(v))
        wrong_type(m, "integer", v);
    return integer_of(v);
}

double expect_number(vm *m, value v)
{
    if (!is_number(v))
        wrong_type(m, "number", v);
    return is_integer(v) ? (double)integer_of(v) : real_of(v);
}

unsigned char expect_char(vm *m, value v)
{
    if (tag_of(v) != TAG_CHAR)
        wrong_type(m, "character", v);
    return char_of(v);
}

size_t expect_index(vm *m, value v, size_t limit)
{
    intptr_t index = expect_integer(m, v);
    if (index < 0 || (size_t)index >= limit)
        fail(m, "out-of-range", "out of range", v);
    return (size_t)index;
}

const primitive error_primitives[] = {
    { "catch", catch_key, 3, 3 },
    { "throw", throw_key, 1, ANY_NUMBER },
    { 0 },
};
