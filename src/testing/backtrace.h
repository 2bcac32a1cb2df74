/* backtrace.h: stopping the program for a mistake of its own, with the calls that led to it. */
#ifndef TINGE_TESTING_BACKTRACE_H
#define TINGE_TESTING_BACKTRACE_H

/* As tinge_fatal(), and then the calling thread's stack, less Tinge's own frames. */
__attribute__((noreturn, cold, format(printf, 1, 2))) void tinge_fatal_here(const char *format,
                                                                            ...);

/* The same in a signal handler whose return address is given, from the interrupted instruction. */
__attribute__((noreturn, cold, format(printf, 2, 3))) void
tinge_fatal_interrupted(const void *handler_return, const char *format, ...);

#endif
