/* output.h: composing text in a fixed buffer and writing it, without malloc or stdio's locks.
 *
 * Formats go through vsnprintf, which allocates only for positional arguments, wide strings and
 * widths or precisions in the hundreds. The collector uses none of those. */
#ifndef TINGE_BASE_OUTPUT_H
#define TINGE_BASE_OUTPUT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* `bytes` always holds a terminated string. What does not fit is dropped, and `cut` says so. */
typedef struct tinge_text {
    char *bytes;
    size_t capacity;
    size_t length;
    bool cut;
} tinge_text;

static inline tinge_text tinge_text_in(char *bytes, size_t capacity)
{
    bytes[0] = '\0';
    return (tinge_text){ bytes, capacity, 0, false };
}

__attribute__((format(printf, 2, 3))) void tinge_text_add(tinge_text *text, const char *format,
                                                          ...);
__attribute__((format(printf, 2, 0))) void tinge_text_add_list(tinge_text *text, const char *format,
                                                               va_list arguments);

/* Writes all of `bytes`. Returns 0 or an error number, and keeps errno. A broken pipe or a file
 * size limit raises no signal. */
int tinge_write_all(int descriptor, const void *bytes, size_t length);

/* A copy of `descriptor`, under a number that programs seldom reach, or -1. Keeps errno. */
int tinge_copy_descriptor_aside(int descriptor);

/* As strerror, which may allocate to translate. */
const char *tinge_error_text(int error);

#endif
