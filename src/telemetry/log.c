/* log.c: the log, warnings and fatal errors.
 *
 * The state is written at start-up. Its accesses are relaxed: at worst a line is dropped. */
#include "telemetry/log.h"

#include "telemetry/check.h"
#include "telemetry/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LINE_BYTES 1024
#define ANY_FILE UINT64_C(0)
#define NO_FILE UINT64_C(2)

static _Atomic uint64_t enabled_at_us; /* 0 while the log is off */
static _Atomic uint64_t bound_file = ANY_FILE;
static _Atomic bool started_without_stderr;

static uint64_t now_us(void)
{
    struct timespec now = { 0 };

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* An odd number that stands for the file behind descriptor 2, or NO_FILE. */
static uint64_t stderr_identity(void)
{
    int saved_errno = errno;
    struct stat status;
    uint64_t identity = NO_FILE;

    if (fstat(STDERR_FILENO, &status) == 0)
        identity = (status.st_dev * UINT64_C(0x9e3779b97f4a7c15) + status.st_ino) << 1 | 1;
    errno = saved_errno;
    return identity;
}

__attribute__((constructor(101))) static void notice_missing_stderr(void)
{
    atomic_store_explicit(&started_without_stderr, stderr_identity() == NO_FILE,
                          memory_order_relaxed);
}

static bool stderr_is_unchanged(void)
{
    uint64_t bound = atomic_load_explicit(&bound_file, memory_order_relaxed);

    return bound == ANY_FILE || bound == stderr_identity();
}

void tinge_log_bind_stderr(void)
{
    atomic_store_explicit(&bound_file, stderr_identity(), memory_order_relaxed);
}

void tinge_log_enable(bool enabled)
{
    atomic_store_explicit(&enabled_at_us, enabled ? now_us() : 0, memory_order_relaxed);
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *label, const char *format,
                                                             va_list arguments)
{
    if (atomic_load_explicit(&started_without_stderr, memory_order_relaxed))
        return;

    int saved_errno = errno;
    char bytes[LINE_BYTES];
    tinge_text line = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&line, "tinge: %s", label);
    tinge_text_add_list(&line, format, arguments);
    if (line.cut)
        memset(bytes + line.length - 3, '.', 3);
    bytes[line.length] = '\n';
    tinge_write_all(STDERR_FILENO, bytes, line.length + 1);
    errno = saved_errno;
}

void tinge_log(const char *format, ...)
{
    uint64_t since_us = atomic_load_explicit(&enabled_at_us, memory_order_relaxed);
    if (!since_us || !stderr_is_unchanged())
        return;

    uint64_t elapsed_us = now_us() - since_us;
    char bytes[32];
    tinge_text label = tinge_text_in(bytes, sizeof bytes);
    va_list arguments;

    tinge_text_add(&label, "[%" PRIu64 ".%06" PRIu64 "] ", elapsed_us / 1000000,
                   elapsed_us % 1000000);
    va_start(arguments, format);
    write_line(bytes, format, arguments);
    va_end(arguments);
}

void tinge_warn(const char *format, ...)
{
    va_list arguments;

    if (!stderr_is_unchanged())
        return;
    va_start(arguments, format);
    write_line("", format, arguments);
    va_end(arguments);
}

/* Like a failed assert, it follows a redirected stderr: dying in silence would be worse. */
void tinge_fatal(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line("fatal: ", format, arguments);
    va_end(arguments);
    abort();
}
