/* messages.h: warnings and fatal errors, which a program may take over. Only its own threads call
 * these. */
#ifndef TINGE_UNAIDED_LIBGC_MESSAGES_H
#define TINGE_UNAIDED_LIBGC_MESSAGES_H

#include "unaided/libgc/interface.h"

/* `format` ends with a newline, and has one conversion at most, which takes `argument`. */
void tinge_gc_warn(const char *format, tinge_gc_word argument);

__attribute__((noreturn, cold, format(printf, 1, 2))) void tinge_gc_abort(const char *format, ...);
__attribute__((noreturn, cold)) void tinge_gc_unsupported(const char *name);

#endif
