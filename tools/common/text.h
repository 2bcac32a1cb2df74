/* text.h: strings of any length, on the heap. Running out of memory ends the process. */
#ifndef TINGE_TOOLS_TEXT_H
#define TINGE_TOOLS_TEXT_H

/* The caller frees the result. */
char *text_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* `*text` is NULL or from this module. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The file that a shell would run for `name`, which the caller frees; or NULL, with errno set to
 * EACCES if there is one that may not be run. */
char *find_program(const char *name);

#endif
