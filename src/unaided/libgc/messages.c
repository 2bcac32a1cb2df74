#include "unaided/libgc/messages.h"

#include "base/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LINE_BYTES 1024

typedef void warn_fn(char *format, tinge_gc_word argument);
typedef void abort_fn(const char *message);

__attribute__((format(printf, 2, 0))) static void print_list(int descriptor, const char *format,
                                                             va_list arguments)
{
    char bytes[LINE_BYTES];
    tinge_text line = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add_list(&line, format, arguments);
    tinge_write_all(descriptor, bytes, line.length);
}

static int log_descriptor = STDERR_FILENO;

#define PRINTER(name, descriptor)                                                                  \
    TINGE_GC_EXPORT __attribute__((format(printf, 1, 2))) void name(const char *format, ...)       \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        print_list(descriptor, format, arguments);                                                 \
        va_end(arguments);                                                                         \
    }

PRINTER(GC_printf, STDOUT_FILENO)
PRINTER(GC_err_printf, STDERR_FILENO)
PRINTER(GC_log_printf, TINGE_GC_GET(log_descriptor))

TINGE_GC_EXPORT void GC_set_log_fd(int descriptor)
{
    TINGE_GC_SET(log_descriptor, descriptor);
}

static void print_warning(char *format, tinge_gc_word argument)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    GC_err_printf(format, argument);
#pragma GCC diagnostic pop
}

static warn_fn *warner = print_warning;

TINGE_GC_EXPORT void GC_set_warn_proc(warn_fn *warn)
{
    TINGE_GC_SET(warner, warn);
}

TINGE_GC_EXPORT warn_fn *GC_get_warn_proc(void)
{
    return TINGE_GC_GET(warner);
}

TINGE_GC_EXPORT void GC_ignore_warn_proc(char *format, tinge_gc_word argument)
{
    (void)format;
    (void)argument;
}

void tinge_gc_warn(const char *format, tinge_gc_word argument)
{
    GC_get_warn_proc()((char *)(uintptr_t)format, argument);
}

static void print_last_words(const char *message)
{
    if (message)
        GC_err_printf("tinge: fatal: %s\n", message);
}

TINGE_GC_EXPORT abort_fn *GC_on_abort = print_last_words;

TINGE_GC_EXPORT void GC_set_abort_func(abort_fn *on_abort)
{
    TINGE_GC_SET(GC_on_abort, on_abort);
}

TINGE_GC_EXPORT abort_fn *GC_get_abort_func(void)
{
    return TINGE_GC_GET(GC_on_abort);
}

void tinge_gc_abort(const char *format, ...)
{
    char bytes[LINE_BYTES];
    tinge_text message = tinge_text_in(bytes, sizeof bytes);
    va_list arguments;

    va_start(arguments, format);
    tinge_text_add_list(&message, format, arguments);
    va_end(arguments);
    GC_get_abort_func()(bytes);
    abort();
}

void tinge_gc_unsupported(const char *name)
{
    tinge_gc_abort("the program uses %s, which Tinge's libgc does not support", name);
}

TINGE_GC_EXPORT void GC_abort_on_oom(void)
{
    GC_err_printf("tinge: the program has run out of memory\n");
    GC_get_abort_func()(NULL);
    exit(EXIT_FAILURE);
}
