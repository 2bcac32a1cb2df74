/* strings.c: strings, which are immutable bytes, and characters and symbols. */
#include "scheme.h"

#include <string.h>

PRIMITIVE(is_string)
{
    return from_bool(is_a(args[0], &string_type));
}

PRIMITIVE(is_symbol)
{
    return from_bool(is_a(args[0], &symbol_type));
}

PRIMITIVE(is_char)
{
    return from_bool(tag_of(args[0]) == TAG_CHAR);
}

PRIMITIVE(char_to_integer)
{
    return from_integer(expect_char(m, args[0]));
}

PRIMITIVE(integer_to_char)
{
    return from_char((unsigned char)expect_index(m, args[0], 256));
}

PRIMITIVE(string_of)
{
    string *fresh = make_string(m, NULL, count);
    for (size_t i = 0; i < count; i++)
        fresh->text[i] = (char)expect_char(m, args[i]);
    return fresh;
}

PRIMITIVE(string_length)
{
    return from_integer((intptr_t)((string *)expect(m, args[0], &string_type))->length);
}

PRIMITIVE(string_ref)
{
    const string *whole = expect(m, args[0], &string_type);
    return from_char((unsigned char)whole->text[expect_index(m, args[1], whole->length)]);
}

/* The source is read from `args` again after the allocation, which may have moved it. */
PRIMITIVE(substring)
{
    size_t length = ((string *)expect(m, args[0], &string_type))->length;
    size_t end = count > 2 ? expect_index(m, args[2], length + 1) : length;
    size_t start = expect_index(m, args[1], end + 1);

    string *fresh = make_string(m, NULL, end - start);
    memcpy(fresh->text, ((string *)args[0])->text + start, end - start);
    return fresh;
}

PRIMITIVE(string_append)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += ((string *)expect(m, args[i], &string_type))->length;

    string *fresh = make_string(m, NULL, length);
    char *end = fresh->text;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, ((string *)args[i])->text, ((string *)args[i])->length);
    return fresh;
}

static int compare(vm *m, value *args)
{
    const string *a = expect(m, args[0], &string_type);
    const string *b = expect(m, args[1], &string_type);
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

PRIMITIVE(string_equal)
{
    return from_bool(compare(m, args) == 0);
}

PRIMITIVE(string_less)
{
    return from_bool(compare(m, args) < 0);
}

PRIMITIVE(number_to_string)
{
    expect_number(m, args[0]);
    numeral digits = format_number(args[0]);
    return make_string(m, digits.text, strlen(digits.text));
}

PRIMITIVE(string_to_number)
{
    const string *digits = expect(m, args[0], &string_type);
    value number = parse_number(digits->text, digits->length);
    return number ? number : FALSE;
}

PRIMITIVE(string_to_symbol)
{
    return intern_string(m, expect(m, args[0], &string_type));
}

PRIMITIVE(symbol_to_string)
{
    return tinge_load(m->t, &((symbol *)expect(m, args[0], &symbol_type))->name);
}

PRIMITIVE(uninterned_symbol)
{
    return make_symbol(m, expect(m, args[0], &string_type));
}

const primitive string_primitives[] = {
    { "string?", is_string, 1, 1 },
    { "symbol?", is_symbol, 1, 1 },
    { "char?", is_char, 1, 1 },
    { "char->integer", char_to_integer, 1, 1 },
    { "integer->char", integer_to_char, 1, 1 },
    { "string", string_of, 0, ANY_NUMBER },
    { "string-length", string_length, 1, 1 },
    { "string-ref", string_ref, 2, 2 },
    { "substring", substring, 2, 3 },
    { "string-append", string_append, 0, ANY_NUMBER },
    { "string=?", string_equal, 2, 2 },
    { "string<?", string_less, 2, 2 },
    { "number->string", number_to_string, 1, 1 },
    { "string->number", string_to_number, 1, 1 },
    { "string->symbol", string_to_symbol, 1, 1 },
    { "symbol->string", symbol_to_string, 1, 1 },
    { "make-symbol", uninterned_symbol, 1, 1 },
    { 0 },
};
