#include "unaided/libgc/messages.h"

#include "base/log.h"
#include "base/output.h"
#include "base/parse.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_BYTES 1024

/* In place of a descriptor. */
#define LOG_FILE INT_MIN

typedef void warn_fn(char *format, tinge_gc_word argument);
typedef void abort_fn(const char *message);

static int output_descriptor = STDOUT_FILENO, error_descriptor = STDERR_FILENO;
static int log_descriptor = STDERR_FILENO;
static char log_path[PATH_MAX];
static bool aborts_on_findings;

/* Returns a descriptor, or a negated error number. */
static int open_log_file(void)
{
    return (int)TINGE_SYS(SYS_openat, AT_FDCWD, log_path,
                          O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644);
}

/* It is opened for each line: the collector's threads have descriptors of their own, and the
 * program may close any of its. */
static void append_to_log_file(const char *bytes, size_t length)
{
    int descriptor = open_log_file();

    if (descriptor < 0)
        return;
    tinge_write_all(descriptor, bytes, length);
    TINGE_SYS(SYS_close, descriptor);
}

/* The path is made absolute, since the program may change its directory. Returns an error number.
 */
static int choose_log_file(const char *name)
{
    tinge_text path = tinge_text_in(log_path, sizeof log_path);

    if (*name != '/' && getcwd(log_path, sizeof log_path)) {
        path.length = strlen(log_path);
        tinge_text_add(&path, "/");
    }
    tinge_text_add(&path, "%s", name);

    int descriptor = path.cut ? -ENAMETOOLONG : open_log_file();
    return descriptor < 0 ? -descriptor : (int)-TINGE_SYS(SYS_close, descriptor);
}

void tinge_gc_messages_start(void)
{
    const char *name = secure_getenv("GC_LOG_FILE");
    const char *only_log = getenv("GC_ONLY_LOG_TO_FILE");
    int error = name ? choose_log_file(name) : 0;

    aborts_on_findings = getenv("GC_ABORT_ON_LEAK") != NULL;
    if (error)
        tinge_warn("GC_LOG_FILE=%s is ignored: %s", name, tinge_error_text(error));
    if (!name || error)
        return;
    tinge_log_divert(append_to_log_file);
    TINGE_GC_SET(log_descriptor, LOG_FILE);
    if (!only_log || tinge_parse_is(only_log, "0")) {
        TINGE_GC_SET(output_descriptor, LOG_FILE);
        TINGE_GC_SET(error_descriptor, LOG_FILE);
    }
}

const char *tinge_gc_error_path(void)
{
    return TINGE_GC_GET(error_descriptor) == LOG_FILE ? log_path : NULL;
}

__attribute__((format(printf, 2, 0))) static void print_list(int descriptor, const char *format,
                                                             va_list arguments)
{
    char bytes[LINE_BYTES];
    tinge_text line = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add_list(&line, format, arguments);
    if (descriptor == LOG_FILE)
        append_to_log_file(bytes, line.length);
    else
        tinge_write_all(descriptor, bytes, line.length);
}

#define PRINTER(name, descriptor)                                                                  \
    TINGE_GC_EXPORT __attribute__((format(printf, 1, 2))) void name(const char *format, ...)       \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        print_list(TINGE_GC_GET(descriptor), format, arguments);                                   \
        va_end(arguments);                                                                         \
    }

PRINTER(GC_printf, output_descriptor)
PRINTER(GC_err_printf, error_descriptor)
PRINTER(GC_log_printf, log_descriptor)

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

void tinge_gc_abort_if_asked(const char *reason)
{
    if (aborts_on_findings)
        tinge_gc_abort("%s, and GC_ABORT_ON_LEAK is set", reason);
}

TINGE_GC_EXPORT void GC_abort_on_oom(void)
{
    GC_err_printf("tinge: the program has run out of memory\n");
    GC_get_abort_func()(NULL);
    exit(EXIT_FAILURE);
}
