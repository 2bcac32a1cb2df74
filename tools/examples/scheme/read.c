/* read.c: from text to data. */
#include "scheme.h"

#include <ctype.h>
#include <string.h>

#define DELIMITERS " \t\r\n\f\v()\";"

static _Noreturn void syntax_error(vm *m, const char *message, const char *near)
{
    size_t length = strcspn(near, "\n");
    fail(m, "read-error", message, make_string(m, near, length < 40 ? length : 40));
}

static char peek(const char **cursor)
{
    while (isspace((unsigned char)**cursor) || **cursor == ';')
        *cursor += **cursor == ';' ? strcspn(*cursor, "\n") : 1;
    return **cursor;
}

static value read_required(vm *m, const char **cursor)
{
    if (!peek(cursor))
        syntax_error(m, "the text ends inside a datum", *cursor);
    return read_datum(m, cursor);
}

static value read_list(vm *m, const char **cursor)
{
    pair *head = cons(m, NIL, NIL);
    pair *last = head;
    TINGE_FRAME(m->t, head, last);

    while (peek(cursor) != ')') {
        if (**cursor == '.' && strchr(DELIMITERS, (*cursor)[1])) {
            ++*cursor;
            tinge_store(m->t, &last->cdr, read_required(m, cursor));
            if (peek(cursor) != ')')
                syntax_error(m, "expected ) before", *cursor);
            break;
        }
        tinge_store(m->t, &last->cdr, cons(m, read_required(m, cursor), NIL));
        last = cdr(m, last);
    }
    ++*cursor;
    return cdr(m, head);
}

static value read_vector(vm *m, const char **cursor)
{
    value items = read_list(m, cursor);
    TINGE_FRAME(m->t, items);
    size_t length = 0;
    for (value rest = items; rest != NIL; rest = cdr(m, expect(m, rest, &pair_type)))
        length++;

    tinge_ref *vector = make_vector(m, length);
    for (size_t i = 0; i < length; i++, items = cdr(m, items))
        tinge_store(m->t, &vector[i], car(m, items));
    return vector;
}

static value read_abbreviation(vm *m, const char **cursor, const char *name)
{
    value rest = cons(m, read_required(m, cursor), NIL);
    TINGE_FRAME(m->t, rest);
    symbol *head = intern(m, name);
    return cons(m, head, rest);
}

static value read_string(vm *m, const char **cursor)
{
    size_t length = 0;
    for (const char *at = *cursor; *at != '"'; at++, length++) {
        at += *at == '\\';
        if (!*at)
            syntax_error(m, "a string does not end", *cursor);
    }

    string *fresh = make_string(m, NULL, length);
    for (size_t i = 0; i < length; i++) {
        bool escaped = **cursor == '\\';
        *cursor += escaped;
        fresh->text[i] = *(*cursor)++;
        if (escaped && strchr("nt", fresh->text[i]))
            fresh->text[i] = fresh->text[i] == 'n' ? '\n' : '\t';
    }
    ++*cursor;
    return fresh;
}

static bool is_word(const char *token, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(token, word, length) == 0;
}

static value read_atom(vm *m, const char **cursor)
{
    const char *token = *cursor;
    size_t length = strncmp(token, "#\\", 2) == 0 && token[2] ? 3 : 0;
    length += strcspn(token + length, DELIMITERS);
    *cursor += length;

    if (length == 3 && strncmp(token, "#\\", 2) == 0)
        return from_char((unsigned char)token[2]);
    if (is_word(token, length, "#\\space") || is_word(token, length, "#\\newline"))
        return from_char(token[2] == 's' ? ' ' : '\n');
    if (is_word(token, length, "#t") || is_word(token, length, "#f"))
        return from_bool(token[1] == 't');
    if (!length || token[0] == '#')
        syntax_error(m, "unexpected", token);

    value number = parse_number(token, length);
    if (number)
        return number;
    if (isdigit((unsigned char)token[token[0] == '+' || token[0] == '-']))
        syntax_error(m, "not a double or an integer of 49 bits", token);
    return intern_string(m, make_string(m, token, length));
}

value read_datum(vm *m, const char **cursor)
{
    check_c_stack(m);
    char first = peek(cursor);
    if (!first)
        return END_OF_FILE;
    if (!strchr("(\"'`,", first) && strncmp(*cursor, "#(", 2) != 0)
        return read_atom(m, cursor);

    bool splices = strncmp(*cursor, ",@", 2) == 0;
    *cursor += first == '#' || splices ? 2 : 1;
    switch (first) {
    case '(':
        return read_list(m, cursor);
    case '#':
        return read_vector(m, cursor);
    case '"':
        return read_string(m, cursor);
    case '\'':
        return read_abbreviation(m, cursor, "quote");
    case '`':
        return read_abbreviation(m, cursor, "quasiquote");
    default:
        return read_abbreviation(m, cursor, splices ? "unquote-splicing" : "unquote");
    }
}
