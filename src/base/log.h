/* log.h: lines on stderr. Each is one write; none calls malloc, takes a lock or changes errno. */
#ifndef TINGE_BASE_LOG_H
#define TINGE_BASE_LOG_H

#include <stdbool.h>
#include <stddef.h>

/* Ties the log and warnings to the file that is stderr now. They are dropped while descriptor 2 is
 * any other, since a program may close it and get the number back for its own data. */
void tinge_log_bind_stderr(void);

void tinge_log_enable(bool enabled);

/* Hands the log's lines to `sink` instead, on any thread. Call it before there are others. */
typedef void tinge_log_sink(const char *bytes, size_t length);
void tinge_log_divert(tinge_log_sink *sink);

/* Written only when the log is enabled, with the seconds since it was. */
__attribute__((format(printf, 1, 2))) void tinge_log(const char *format, ...);

/* Always written, as "tinge: ...". */
__attribute__((format(printf, 1, 2))) void tinge_warn(const char *format, ...);

/* A line from a process that is about to abort. Unlike a warning, it follows a redirected stderr.
 */
__attribute__((format(printf, 1, 2))) void tinge_last_words(const char *format, ...);

#endif
