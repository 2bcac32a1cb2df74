/* progress.c: a status line that is redrawn in place. */
#include "common/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool shown;

/* 0 if stderr is not a terminal that can erase a line. */
static int terminal_columns(void)
{
    const char *terminal = getenv("TERM");
    struct winsize size;

    if ((terminal && strcmp(terminal, "dumb") == 0) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

void progress_show(const char *format, ...)
{
    int columns = terminal_columns();
    char line[256];
    va_list arguments;

    if (columns == 0)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    /* A line that wrapped could not be erased. */
    fprintf(stderr, ERASE_LINE "%.*s", columns - 1, line);
    shown = true;
}

void progress_clear(void)
{
    if (shown)
        fputs(ERASE_LINE, stderr);
    shown = false;
}
