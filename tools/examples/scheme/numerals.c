/* numerals.c: numbers as text. */
#include "scheme.h"

#include <inttypes.h>
#include <stdlib.h>

value parse_number(const char *text, size_t length)
{
    if (length == 6 && (text[0] == '+' || text[0] == '-')) {
        if (memcmp(text + 1, "inf.0", 5) == 0)
            return from_real(text[0] == '+' ? INFINITY : -INFINITY);
        if (memcmp(text + 1, "nan.0", 5) == 0)
            return from_real(NAN);
    }

    /* strtod() alone would take more, such as "nan" and "0x1". */
    char *end = NULL;
    double number = strtod(text, &end);
    if (!length || end != text + length || strspn(text, "+-0123456789.eE") < length)
        return NULL;
    if (strspn(text, "+-0123456789") < length)
        return from_real(number);
    if (number < (double)INTEGER_MIN || number > (double)INTEGER_MAX)
        return NULL;
    return from_integer((intptr_t)number);
}

/* With enough digits to be read back as the same double, and never as an integer. */
static void format_finite(numeral *out, double number)
{
    size_t length = 0;
    for (int digits = 15; digits <= 17; digits++) {
        length = (size_t)snprintf(out->text, sizeof out->text, "%.*g", digits, number);
        if (from_real(strtod(out->text, NULL)) == from_real(number))
            break;
    }
    if (!strpbrk(out->text, ".e"))
        memcpy(out->text + length, ".0", sizeof ".0");
}

numeral format_number(value number)
{
    numeral out = { "+nan.0" };
    if (is_integer(number))
        (void)snprintf(out.text, sizeof out.text, "%" PRIdPTR, integer_of(number));
    else if (isinf(real_of(number)))
        out = real_of(number) > 0 ? (numeral){ "+inf.0" } : (numeral){ "-inf.0" };
    else if (!isnan(real_of(number)))
        format_finite(&out, real_of(number));
    return out;
}
