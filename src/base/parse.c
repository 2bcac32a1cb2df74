#include "base/parse.h"

#include <signal.h>
#include <string.h>

/* Digits of a fraction past this many are dropped. */
#define MAX_DENOMINATOR UINT64_C(1000000000000000)

__extension__ typedef unsigned __int128 wide;

typedef struct decimal {
    uint64_t whole;
    uint64_t numerator, denominator;
} decimal;

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* 16 for what is no digit. */
static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    return lower(digit) >= 'a' && lower(digit) <= 'f' ? (unsigned)(lower(digit) - 'a' + 10) : 16;
}

/* Returns what follows the digits, of which there may be none, or NULL on overflow. */
static const char *read_digits(const char *text, unsigned base, uint64_t *value)
{
    for (*value = 0; digit_value(*text) < base; text++) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(*text), value))
            return NULL;
    }
    return text;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_decimal(const char *text, decimal *number)
{
    *number = (decimal){ 0, 0, 1 };
    if (digit_value(text[*text == '.']) >= 10)
        return NULL;

    text = read_digits(text, 10, &number->whole);
    if (!text || *text != '.')
        return text;
    for (text++; digit_value(*text) < 10; text++) {
        if (number->denominator < MAX_DENOMINATOR) {
            number->numerator = number->numerator * 10 + digit_value(*text);
            number->denominator *= 10;
        }
    }
    return text;
}

static wide scale(decimal number, uint64_t unit)
{
    return (wide)number.whole * unit + (wide)number.numerator * unit / number.denominator;
}

/* 0 if `suffix` is no unit. */
static uint64_t unit_bytes(const char *suffix)
{
    static const char prefixes[] = "kmgt";

    if (!*suffix || tinge_parse_is(suffix, "b"))
        return 1;

    const char *prefix = strchr(prefixes, lower(*suffix));
    const char *rest = suffix + 1;
    if (!prefix || !(tinge_parse_is(rest, "") || tinge_parse_is(rest, "b") ||
                     tinge_parse_is(rest, "ib") || tinge_parse_is(rest, "i")))
        return 0;
    return (uint64_t)1 << 10 * (prefix - prefixes + 1);
}

bool tinge_parse_is(const char *text, const char *word)
{
    for (text = skip_blanks(text); *word; text++, word++) {
        if (lower(*text) != *word)
            return false;
    }
    return !*skip_blanks(text);
}

bool tinge_parse_size(const char *text, size_t (*whole_bytes)(void), size_t *bytes)
{
    decimal number;
    const char *suffix = read_decimal(skip_blanks(text), &number);
    if (!suffix)
        return false;

    if (tinge_parse_is(suffix, "%")) {
        if (number.whole > 100 || (number.whole == 100 && number.numerator))
            return false;
        *bytes = (size_t)(scale(number, whole_bytes()) / 100);
        return true;
    }

    /* A fraction of a byte is a forgotten unit. */
    uint64_t unit = unit_bytes(skip_blanks(suffix));
    if (!unit || (unit == 1 && number.numerator) || scale(number, unit) > SIZE_MAX)
        return false;
    *bytes = (size_t)scale(number, unit);
    return true;
}

bool tinge_parse_factor(const char *text, double *factor)
{
    decimal number;
    const char *suffix = read_decimal(skip_blanks(text), &number);

    if (!suffix || !(tinge_parse_is(suffix, "") || tinge_parse_is(suffix, "x")))
        return false;
    *factor = (double)number.whole + (double)number.numerator / (double)number.denominator;
    return true;
}

bool tinge_parse_switch(const char *text, bool *on)
{
    static const char *const words[] = { "off", "on", "0", "1", "false", "true", "no", "yes" };

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (tinge_parse_is(text, words[i])) {
            *on = i % 2;
            return true;
        }
    }
    return false;
}

bool tinge_parse_count(const char *text, uint64_t *count)
{
    text = skip_blanks(text);

    bool hexadecimal = text[0] == '0' && lower(text[1]) == 'x';
    const char *digits = hexadecimal ? text + 2 : text;
    uint64_t value;
    const char *rest = read_digits(digits, hexadecimal ? 16 : 10, &value);

    if (!rest || rest == digits || *skip_blanks(rest))
        return false;
    *count = value;
    return true;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool tinge_parse_signal(const char *text, int *number)
{
    static const struct {
        const char *name;
        int number;
    } spare[] = { { "usr1", SIGUSR1 }, { "usr2", SIGUSR2 }, { "hup", SIGHUP },
                  { "quit", SIGQUIT }, { "urg", SIGURG },   { "winch", SIGWINCH },
                  { "pwr", SIGPWR } };
    const char *name = text + strspn(text, " \t");
    uint64_t value = 0;

    if (after_prefix(name, "sig"))
        name += strlen("sig");

    const char *step = after_prefix(name, "rtmin+");
    if (tinge_parse_is(name, "rtmin") || (step && tinge_parse_count(step, &value) && value < NSIG))
        value += (uint64_t)SIGRTMIN;
    else if (!tinge_parse_count(text, &value))
        value = 0;

    bool is_spare = value >= (uint64_t)SIGRTMIN && value <= (uint64_t)SIGRTMAX;
    for (size_t i = 0; !is_spare && i < sizeof spare / sizeof *spare; i++) {
        is_spare = tinge_parse_is(name, spare[i].name) || value == (uint64_t)spare[i].number;
        value = is_spare ? (uint64_t)spare[i].number : value;
    }
    if (is_spare)
        *number = (int)value;
    return is_spare;
}
