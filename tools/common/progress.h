/* progress.h: one line of status on stderr, shown only if that is a terminal. For one thread. */
#ifndef TINGE_TOOLS_PROGRESS_H
#define TINGE_TOOLS_PROGRESS_H

/* Replaces the line. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Erases it. Call this before printing anything else. */
void progress_clear(void);

#endif
