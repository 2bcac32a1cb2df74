/* numbers.c: integers of 49 bits and doubles, neither of which is allocated. A double holds any
 * such integer exactly, so one kind of arithmetic serves both. */
#include "scheme.h"

static value exact(vm *m, double whole)
{
    if (whole < (double)INTEGER_MIN || whole > (double)INTEGER_MAX)
        fail(m, "numerical-overflow", "the result needs more than 49 bits", NULL);
    return from_integer((intptr_t)whole);
}

static bool is_whole(double number)
{
    return isfinite(number) && trunc(number) == number;
}

static intptr_t divisor(vm *m, value v)
{
    if (expect_integer(m, v) == 0)
        fail(m, "numerical-overflow", "division by zero", NULL);
    return integer_of(v);
}

/* There are no fractions, so integers that do not divide give a double. */
static value combine(vm *m, char sign, value a, value b)
{
    double x = expect_number(m, a);
    double y = sign == '/' && is_integer(b) ? (double)divisor(m, b) : expect_number(m, b);
    double result = sign == '+' ? x + y : sign == '-' ? x - y : sign == '*' ? x * y : x / y;

    if (is_integer(a) && is_integer(b) && (sign != '/' || is_whole(result)))
        return exact(m, result);
    return from_real(result);
}

/* From left to right. With fewer than two arguments it starts from `unit`. */
static value combine_all(vm *m, char sign, intptr_t unit, value *args, size_t count)
{
    value result = count > 1 ? args[0] : from_integer(unit);
    for (size_t i = count > 1 ? 1 : 0; i < count; i++)
        result = combine(m, sign, result, args[i]);
    return result;
}

PRIMITIVE(add)
{
    return combine_all(m, '+', 0, args, count);
}

/* Negating is multiplying, since 0 - 0.0 is not -0.0. */
PRIMITIVE(subtract)
{
    return count > 1 ? combine_all(m, '-', 0, args, count) : combine_all(m, '*', -1, args, count);
}

PRIMITIVE(multiply)
{
    return combine_all(m, '*', 1, args, count);
}

PRIMITIVE(divide)
{
    return combine_all(m, '/', 1, args, count);
}

PRIMITIVE(quotient_of)
{
    intptr_t quotient = expect_integer(m, args[0]) / divisor(m, args[1]);
    return exact(m, (double)quotient);
}

PRIMITIVE(remainder_of)
{
    return from_integer(expect_integer(m, args[0]) % divisor(m, args[1]));
}

PRIMITIVE(square_root)
{
    return from_real(sqrt(expect_number(m, args[0])));
}

PRIMITIVE(round_down)
{
    return is_integer(args[0]) ? args[0] : from_real(floor(expect_number(m, args[0])));
}

PRIMITIVE(round_to_even)
{
    return is_integer(args[0]) ? args[0] : from_real(rint(expect_number(m, args[0])));
}

PRIMITIVE(to_inexact)
{
    return from_real(expect_number(m, args[0]));
}

PRIMITIVE(to_exact)
{
    double number = expect_number(m, args[0]);
    if (!is_whole(number))
        fail(m, "out-of-range", "no integer is equal to", args[0]);
    return exact(m, number);
}

/* Whether the sign of each step from one argument to the next lies within the bounds. */
static value steps_within(vm *m, value *args, size_t count, int least, int most)
{
    bool holds = true;
    for (size_t i = 1; i < count; i++) {
        double from = expect_number(m, args[i - 1]);
        double to = expect_number(m, args[i]);
        int sign = (to > from) - (to < from);
        holds = holds && !isunordered(from, to) && sign >= least && sign <= most;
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

PRIMITIVE(is_any_number)
{
    return from_bool(is_number(args[0]));
}

PRIMITIVE(is_exact)
{
    expect_number(m, args[0]);
    return from_bool(is_integer(args[0]));
}

const primitive number_primitives[] = {
    { "+", add, 0, ANY_NUMBER },
    { "-", subtract, 1, ANY_NUMBER },
    { "*", multiply, 0, ANY_NUMBER },
    { "/", divide, 1, ANY_NUMBER },
    { "quotient", quotient_of, 2, 2 },
    { "remainder", remainder_of, 2, 2 },
    { "sqrt", square_root, 1, 1 },
    { "floor", round_down, 1, 1 },
    { "round", round_to_even, 1, 1 },
    { "exact->inexact", to_inexact, 1, 1 },
    { "inexact->exact", to_exact, 1, 1 },
    { "=", equal, 2, ANY_NUMBER },
    { "<", rising, 2, ANY_NUMBER },
    { ">", falling, 2, ANY_NUMBER },
    { "<=", never_falling, 2, ANY_NUMBER },
    { ">=", never_rising, 2, ANY_NUMBER },
    { "number?", is_any_number, 1, 1 },
    { "exact?", is_exact, 1, 1 },
    { 0 },
};
