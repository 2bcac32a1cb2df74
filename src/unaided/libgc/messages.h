/* messages.h: warnings and fatal errors, which a program may take over. Only its own threads call
 * these. */
#ifndef TINGE_UNAIDED_LIBGC_MESSAGES_H
#define TINGE_UNAIDED_LIBGC_MESSAGES_H

#include "unaided/libgc/interface.h"

/* `format` ends with a newline, and has one conversion at most, which takes `argument`. */
void tinge_gc_warn(const char *format, tinge_gc_word argument);

__attribute__((noreturn, cold, format(printf, 1, 2))) void tinge_gc_abort(const char *format, ...);

/* After a report of leaks or an overwrite: stops the program if GC_ABORT_ON_LEAK is set. */
void tinge_gc_abort_if_asked(const char *reason);

/* Applies the variables of the environment that concern messages. */
void tinge_gc_messages_start(void);

/* The log file, if errors go there. Otherwise NULL. */
const char *tinge_gc_error_path(void);

TINGE_GC_EXPORT __attribute__((format(printf, 1, 2))) void GC_printf(const char *format, ...);
TINGE_GC_EXPORT __attribute__((format(printf, 1, 2))) void GC_err_printf(const char *format, ...);

#endif
