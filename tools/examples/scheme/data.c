/* data.c: pairs and vectors. Whatever walks a list is in the prelude, where it has safepoints. */
#include "scheme.h"

PRIMITIVE(is_same)
{
    return from_bool(args[0] == args[1]);
}

PRIMITIVE(is_pair)
{
    return from_bool(is_a(args[0], &pair_type));
}

PRIMITIVE(is_null)
{
    return from_bool(args[0] == NIL);
}

PRIMITIVE(is_false)
{
    return from_bool(args[0] == FALSE);
}

PRIMITIVE(make_pair)
{
    return cons(m, args[0], args[1]);
}

PRIMITIVE(get_car)
{
    return car(m, expect(m, args[0], &pair_type));
}

PRIMITIVE(get_cdr)
{
    return cdr(m, expect(m, args[0], &pair_type));
}

PRIMITIVE(set_car)
{
    pair *target = expect(m, args[0], &pair_type);
    tinge_store(m->t, &target->car, args[1]);
    return UNSPECIFIED;
}

PRIMITIVE(set_cdr)
{
    pair *target = expect(m, args[0], &pair_type);
    tinge_store(m->t, &target->cdr, args[1]);
    return UNSPECIFIED;
}

PRIMITIVE(is_vector)
{
    return from_bool(is_a(args[0], &vector_type));
}

PRIMITIVE(filled_vector)
{
    size_t length = expect_index(m, args[0], INTEGER_MAX);
    tinge_ref *vector = make_vector(m, length);
    TINGE_FRAME(m->t, vector);
    for (size_t i = 0; i < length; i++) {
        tinge_store(m->t, &vector[i], count > 1 ? args[1] : UNSPECIFIED);
        tinge_poll(m->t);
    }
    return vector;
}

PRIMITIVE(vector_of)
{
    tinge_ref *vector = make_vector(m, count);
    for (size_t i = 0; i < count; i++)
        tinge_store(m->t, &vector[i], args[i]);
    return vector;
}

PRIMITIVE(vector_length)
{
    return from_integer((intptr_t)tinge_length(expect(m, args[0], &vector_type)));
}

static tinge_ref *element(vm *m, value vector, value index)
{
    tinge_ref *elements = expect(m, vector, &vector_type);
    return &elements[expect_index(m, index, tinge_length(elements))];
}

PRIMITIVE(vector_ref)
{
    return tinge_load(m->t, element(m, args[0], args[1]));
}

PRIMITIVE(vector_set)
{
    tinge_ref *slot = element(m, args[0], args[1]);
    tinge_store(m->t, slot, args[2]);
    return UNSPECIFIED;
}

PRIMITIVE(vector_copy)
{
    return allocated(m, tinge_clone(m->t, expect(m, args[0], &vector_type)));
}

const primitive data_primitives[] = {
    { "eq?", is_same, 2, 2 },
    { "pair?", is_pair, 1, 1 },
    { "null?", is_null, 1, 1 },
    { "not", is_false, 1, 1 },
    { "cons", make_pair, 2, 2 },
    { "car", get_car, 1, 1 },
    { "cdr", get_cdr, 1, 1 },
    { "set-car!", set_car, 2, 2 },
    { "set-cdr!", set_cdr, 2, 2 },
    { "vector?", is_vector, 1, 1 },
    { "make-vector", filled_vector, 1, 2 },
    { "vector", vector_of, 0, ANY_NUMBER },
    { "vector-length", vector_length, 1, 1 },
    { "vector-ref", vector_ref, 2, 2 },
    { "vector-set!", vector_set, 3, 3 },
    { "vector-copy", vector_copy, 1, 1 },
    { 0 },
};
