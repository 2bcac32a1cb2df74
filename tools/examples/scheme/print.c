/* print.c: from data to text. Nothing here is a safepoint, so nothing needs a frame. */
#include "scheme.h"

static void print_list(vm *m, FILE *out, value list, bool quoted)
{
    for (char before = '('; is_a(list, &pair_type); list = cdr(m, list), before = ' ') {
        (void)fputc(before, out);
        print(m, out, car(m, list), quoted);
    }
    if (list != NIL) {
        (void)fputs(" . ", out);
        print(m, out, list, quoted);
    }
    (void)fputc(')', out);
}

static void print_vector(vm *m, FILE *out, tinge_ref *vector, bool quoted)
{
    (void)fputs("#(", out);
    for (size_t i = 0; i < tinge_length(vector); i++) {
        (void)fputs(i ? " " : "", out);
        print(m, out, tinge_load(m->t, &vector[i]), quoted);
    }
    (void)fputc(')', out);
}

static void print_string(FILE *out, const string *text, bool quoted)
{
    (void)fputs(quoted ? "\"" : "", out);
    for (size_t i = 0; i < text->length; i++) {
        char letter = text->text[i];
        if (quoted && (letter == '\n' || letter == '\t'))
            (void)fputs(letter == '\n' ? "\\n" : "\\t", out);
        else
            (void)fprintf(out, "%s%c", quoted && (letter == '"' || letter == '\\') ? "\\" : "",
                          letter);
    }
    (void)fputs(quoted ? "\"" : "", out);
}

static void print_char(FILE *out, unsigned char letter, bool quoted)
{
    if (quoted && (letter == ' ' || letter == '\n'))
        (void)fputs(letter == ' ' ? "#\\space" : "#\\newline", out);
    else
        (void)fprintf(out, "%s%c", quoted ? "#\\" : "", letter);
}

void print(vm *m, FILE *out, value v, bool quoted)
{
    static const char *const constants[] = { "()", "#f", "#t", "#<unspecified>", "#<eof>" };

    if ((uintptr_t)__builtin_frame_address(0) < m->c_stack_limit)
        (void)fputs("...", out);
    else if (is_number(v))
        (void)fputs(format_number(v).text, out);
    else if (tag_of(v) == TAG_CHAR)
        print_char(out, char_of(v), quoted);
    else if (tag_of(v) == TAG_CONSTANT)
        (void)fputs(constants[(uintptr_t)v >> 3], out);
    else if (tag_of(v) == TAG_PRIMITIVE)
        (void)fprintf(out, "#<procedure %s>", primitive_of(v)->name);
    else if (is_a(v, &pair_type))
        print_list(m, out, v, quoted);
    else if (is_a(v, &vector_type))
        print_vector(m, out, v, quoted);
    else if (is_a(v, &string_type))
        print_string(out, v, quoted);
    else if (is_a(v, &symbol_type))
        (void)fputs(name_of(m, v), out);
    else
        (void)fprintf(out, "#<%s>", tinge_type_of(v)->name);
}
