/* numbers.c: integers, which are immediate values of 63 bits. */
#include "scheme.h"

static intptr_t in_range(vm *m, __int128_t exact)
{
    if (exact < INTEGER_MIN || exact > INTEGER_MAX)
        fail(m, "numerical-overflow", "the result needs more than 63 bits", NULL);
    return (intptr_t)exact;
}

static intptr_t divisor(vm *m, value v)
{
    if (expect_integer(m, v) == 0)
        fail(m, "numerical-overflow", "division by zero", NULL);
    return integer_of(v);
}

PRIMITIVE(add)
{
    intptr_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = in_range(m, (__int128_t)sum + expect_integer(m, args[i]));
    return from_integer(sum);
}

PRIMITIVE(subtract)
{
    intptr_t rest = count > 1 ? expect_integer(m, args[0]) : 0;
    for (size_t i = count > 1 ? 1 : 0; i < count; i++)
        rest = in_range(m, (__int128_t)rest - expect_integer(m, args[i]));
    return from_integer(rest);
}

PRIMITIVE(multiply)
{
    intptr_t product = 1;
    for (size_t i = 0; i < count; i++)
        product = in_range(m, (__int128_t)product * expect_integer(m, args[i]));
    return from_integer(product);
}

PRIMITIVE(divide)
{
    return from_integer(in_range(m, expect_integer(m, args[0]) / divisor(m, args[1])));
}

PRIMITIVE(remainder_of)
{
    return from_integer(expect_integer(m, args[0]) % divisor(m, args[1]));
}

/* Whether the sign of each step from one argument to the next lies within the bounds. */
static value steps_within(vm *m, value *args, size_t count, int least, int most)
{
    bool holds = true;
    for (size_t i = 1; i < count; i++) {
        intptr_t step = expect_integer(m, args[i]) - expect_integer(m, args[i - 1]);
        int sign = (step > 0) - (step < 0);
        holds = holds && sign >= least && sign <= most;
    }
    return from_bool(holds);
}

#define COMPARISON(name, least, most)                                                              \
    PRIMITIVE(name)                                                                                \
    {                                                                                              \
        return steps_within(m, args, count, least, most);                                          \
    }

COMPARISON(equal, 0, 0)
COMPARISON(rising, 1, 1)
COMPARISON(falling, -1, -1)
COMPARISON(never_falling, 0, 1)
COMPARISON(never_rising, -1, 0)

PRIMITIVE(is_number)
{
    return from_bool(is_integer(args[0]));
}

const primitive number_primitives[] = {
    { "+", add, 0, ANY_NUMBER },
    { "-", subtract, 1, ANY_NUMBER },
    { "*", multiply, 0, ANY_NUMBER },
    { "quotient", divide, 2, 2 },
    { "remainder", remainder_of, 2, 2 },
    { "=", equal, 2, ANY_NUMBER },
    { "<", rising, 2, ANY_NUMBER },
    { ">", falling, 2, ANY_NUMBER },
    { "<=", never_falling, 2, ANY_NUMBER },
    { ">=", never_rising, 2, ANY_NUMBER },
    { "number?", is_number, 1, 1 },
    { 0 },
};
