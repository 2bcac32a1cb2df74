/* lines.h: reading the kernel's text files a line at a time, without malloc. */
#ifndef TINGE_OS_LINES_H
#define TINGE_OS_LINES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct tinge_lines {
    int descriptor;
    size_t start, end; /* the unread part of `bytes` */
    char bytes[2048];
} tinge_lines;

/* A file that cannot be opened has no lines. */
void tinge_lines_open(tinge_lines *lines, const char *path);
void tinge_lines_close(tinge_lines *lines);

/* The next line without its newline, good until the next call, or NULL at the end. A line too long
 * for the buffer is skipped. */
char *tinge_lines_next(tinge_lines *lines);

#endif
