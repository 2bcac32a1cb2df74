/* text.c: building strings, and finding programs by name. */
#include "common/text.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static __attribute__((format(printf, 1, 0))) char *text_vprintf(const char *format,
                                                                va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        errx(EXIT_FAILURE, "out of memory");
    return text;
}

char *text_printf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *tail = text_vprintf(format, arguments);
    va_end(arguments);

    char *joined = text_printf("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = joined;
}

static bool may_run(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return false;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *find_program(const char *name)
{
    const char *search = getenv("PATH");
    int reason = ENOENT;

    if (!*name || strchr(name, '/'))
        return may_run(name) ? text_printf("%s", name) : NULL;

    for (const char *at = search ? search : "/bin:/usr/bin", *end;; at = end + 1) {
        end = strchrnul(at, ':');
        char *path = end == at ? text_printf("./%s", name)
                               : text_printf("%.*s/%s", (int)(end - at), at, name);

        if (may_run(path))
            return path;
        if (errno == EACCES && access(path, F_OK) == 0)
            reason = EACCES;
        free(path);
        if (!*end)
            break;
    }
    errno = reason;
    return NULL;
}
