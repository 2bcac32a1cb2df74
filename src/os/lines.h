/* lines.h: reading the kernel's text files a line at a time, without malloc. */
#ifndef TINGE_OS_LINES_H
#define TINGE_OS_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tinge_lines {
    int descriptor;
    bool has_failed;   /* it could not be opened, or not read to its end */
    size_t start, end; /* the unread part of `bytes` */
    char bytes[2048];
} tinge_lines;

/* A file that cannot be opened has no lines. */
void tinge_lines_open(tinge_lines *lines, const char *path);
void tinge_lines_close(tinge_lines *lines);

/* The next line without its newline, good until the next call, or NULL at the end. A line too long
 * for the buffer is skipped. */
char *tinge_lines_next(tinge_lines *lines);

/* The hexadecimal number at `*text`, which is moved past it and the character after it. */
uintptr_t tinge_take_hex(const char **text);

#endif
