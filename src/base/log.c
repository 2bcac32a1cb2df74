/* log.c: the log, warnings and fatal errors.
 *
 * The state is written at start-up. Its accesses are relaxed: at worst a line is dropped. */
#include "base/log.h"

#include "base/check.h"
#include "base/clock.h"
#include "base/output.h"
#include "base/owner.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_BYTES 1024
#define ANY_FILE UINT64_C(0)
#define NO_FILE UINT64_C(2)
#define THE_SINK UINT64_C(4)

TINGE_OF_HEAP static _Atomic uint64_t enabled_at_us_; /* 0 while the log is off */
#define enabled_at_us TINGE_IN_HEAP(enabled_at_us_)
TINGE_OF_HEAP static _Atomic uint64_t bound_file_;
#define bound_file TINGE_IN_HEAP(bound_file_)

static _Atomic bool started_without_stderr;
static tinge_log_sink *log_sink;

static uint64_t now_us(void)
{
    return tinge_now_ns() / TINGE_US;
}

/* An odd number that stands for the file behind a descriptor, or NO_FILE. */
static uint64_t identity_of(int descriptor)
{
    struct stat status = { 0 };

    if (tinge_sys_status(descriptor, &status) != 0)
        return NO_FILE;
    return (status.st_dev * UINT64_C(0x9e3779b97f4a7c15) + status.st_ino) << 1 | 1;
}

__attribute__((constructor(101))) static void notice_missing_stderr(void)
{
    atomic_store_explicit(&started_without_stderr, identity_of(STDERR_FILENO) == NO_FILE,
                          memory_order_relaxed);
}

/* The first copy grows the table of descriptors, which among threads takes milliseconds. It is not
 * one of stderr, since closing that would drop the program's record locks on the file. */
static void make_room_for_copies(void)
{
    int root = (int)TINGE_SYS(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);

    if (root >= 0) {
        int copy = tinge_copy_descriptor_aside(root);

        if (copy >= 0)
            TINGE_SYS(SYS_close, copy);
        TINGE_SYS(SYS_close, root);
    }
}

void tinge_log_bind_stderr(void)
{
    atomic_store_explicit(&bound_file, identity_of(STDERR_FILENO), memory_order_relaxed);
    if (__libc_single_threaded)
        make_room_for_copies();
}

void tinge_log_enable(bool enabled)
{
    if (enabled)
        make_room_for_copies();
    atomic_store_explicit(&enabled_at_us, enabled ? now_us() : 0, memory_order_relaxed);
}

void tinge_log_divert(tinge_log_sink *sink)
{
    log_sink = sink;
}

/* Asked this way, the process's own locks conflict too. */
static bool has_record_locks(int descriptor)
{
    struct flock any = { .l_type = F_WRLCK };

    return TINGE_SYS(SYS_fcntl, descriptor, F_OFD_GETLK, &any) == 0 && any.l_type != F_UNLCK;
}

/* The program may replace descriptor 2 between a check and a write, so both go through a copy, if
 * there is a number to spare. Closing a copy would drop the program's record locks on the file, so
 * none is made of another file, or of one that has such locks. */
static void write_if_stderr_is(uint64_t file, const char *bytes, size_t length)
{
    if (file == NO_FILE || identity_of(STDERR_FILENO) != file)
        return;

    int copy = has_record_locks(STDERR_FILENO) ? -1 : tinge_copy_descriptor_aside(STDERR_FILENO);
    int descriptor = copy >= 0 ? copy : STDERR_FILENO;
    uint64_t copied = identity_of(descriptor);

    if (copied == file)
        tinge_write_all(descriptor, bytes, length);
    /* A write may block for long, and the program may have taken the number meanwhile. */
    if (copy >= 0 && identity_of(copy) == copied)
        TINGE_SYS(SYS_close, copy);
}

__attribute__((format(printf, 3, 0))) static void write_line(uint64_t file, const char *label,
                                                             const char *format, va_list arguments)
{
    if (file != THE_SINK && atomic_load_explicit(&started_without_stderr, memory_order_relaxed))
        return;

    int saved_errno = errno;
    char bytes[LINE_BYTES];
    tinge_text line = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&line, "tinge: %s", label);
    tinge_text_add_list(&line, format, arguments);
    if (line.cut)
        memset(bytes + line.length - 3, '.', 3);
    bytes[line.length] = '\n';
    if (file == THE_SINK)
        log_sink(bytes, line.length + 1);
    else if (file == ANY_FILE)
        tinge_write_all(STDERR_FILENO, bytes, line.length + 1);
    else
        write_if_stderr_is(file, bytes, line.length + 1);
    errno = saved_errno;
}

void tinge_log(const char *format, ...)
{
    uint64_t since_us = atomic_load_explicit(&enabled_at_us, memory_order_relaxed);
    if (!since_us)
        return;

    uint64_t elapsed_us = now_us() - since_us;
    char bytes[48];
    tinge_text label = tinge_text_in(bytes, sizeof bytes);
    va_list arguments;

    tinge_text_add(&label, "[%" PRIu64 ".%06" PRIu64 "] ", elapsed_us / 1000000,
                   elapsed_us % 1000000);
    if (tinge_heap_number)
        tinge_text_add(&label, "heap %u: ", tinge_heap_number);
    va_start(arguments, format);
    write_line(log_sink ? THE_SINK : atomic_load_explicit(&bound_file, memory_order_relaxed), bytes,
               format, arguments);
    va_end(arguments);
}

void tinge_warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(atomic_load_explicit(&bound_file, memory_order_relaxed), "", format, arguments);
    va_end(arguments);
}

void tinge_last_words(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(ANY_FILE, "", format, arguments);
    va_end(arguments);
}

/* Like a failed assert, it follows a redirected stderr: dying in silence would be worse. */
void tinge_fatal(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(ANY_FILE, "fatal: ", format, arguments);
    va_end(arguments);

    /* The collector's threads block it, and from glibc 2.41 abort would skip a crash handler. */
    uint64_t aborts = UINT64_C(1) << (SIGABRT - 1);
    TINGE_SYS(SYS_rt_sigprocmask, SIG_UNBLOCK, &aborts, NULL, sizeof aborts);
    abort();
}
