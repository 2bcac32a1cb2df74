#include "os/lines.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

void tinge_lines_open(tinge_lines *lines, const char *path)
{
    lines->descriptor = (int)TINGE_SYS(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    lines->has_failed = lines->descriptor < 0;
    lines->start = lines->end = 0;
    memset(lines->bytes, 0, sizeof lines->bytes);
}

void tinge_lines_close(tinge_lines *lines)
{
    if (lines->descriptor >= 0)
        TINGE_SYS(SYS_close, lines->descriptor);
    lines->descriptor = -1;
}

/* Moves the unread part to the front and reads more after it. False at the end of the file. */
static bool refill(tinge_lines *lines)
{
    long got = -EINTR;

    lines->end -= lines->start;
    memmove(lines->bytes, lines->bytes + lines->start, lines->end);
    lines->start = 0;
    while (lines->descriptor >= 0 && got == -EINTR)
        got = TINGE_SYS(SYS_read, lines->descriptor, lines->bytes + lines->end,
                        sizeof lines->bytes - lines->end);
    if (got > 0)
        lines->end += (size_t)got;
    lines->has_failed |= got < 0;
    return got > 0;
}

char *tinge_lines_next(tinge_lines *lines)
{
    bool skipping = false;

    for (;;) {
        char *line = lines->bytes + lines->start;
        char *newline = memchr(line, '\n', lines->end - lines->start);

        if (newline) {
            *newline = '\0';
            lines->start += (size_t)(newline - line) + 1;
            if (!skipping)
                return line;
            skipping = false;
        } else if (lines->end - lines->start == sizeof lines->bytes) {
            lines->start = lines->end;
            skipping = true;
        } else if (!refill(lines)) {
            if (lines->end == 0)
                return NULL;
            lines->bytes[lines->end++] = '\n';
        }
    }
}

uintptr_t tinge_take_hex(const char **text)
{
    uintptr_t value = 0;

    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        value = value * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    if (**text)
        ++*text;
    return value;
}
