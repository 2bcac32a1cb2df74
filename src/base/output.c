#include "base/output.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Out of the way of the numbers that programs choose, and under the usual limit of 1024. */
#define HIGH_DESCRIPTOR 900

/* A signal set as the kernel takes it. */
typedef uint64_t signal_bits;
#define SIGNAL_BIT(number) ((signal_bits)1 << ((number)-1))

void tinge_text_add_list(tinge_text *text, const char *format, va_list arguments)
{
    size_t room = text->capacity - text->length;
    int wanted = vsnprintf(text->bytes + text->length, room, format, arguments);

    if (wanted >= 0 && (size_t)wanted < room) {
        text->length += (size_t)wanted;
        return;
    }
    text->cut = true;
    if (wanted > 0)
        text->length = text->capacity - 1;
    text->bytes[text->length] = '\0';
}

void tinge_text_add(tinge_text *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    tinge_text_add_list(text, format, arguments);
    va_end(arguments);
}

static int write_through(int descriptor, const char *bytes, size_t length)
{
    while (length) {
        long written = TINGE_SYS(SYS_write, descriptor, bytes, length);

        if (written == -EINTR)
            continue;
        if (written <= 0)
            return written ? (int)-written : EIO;
        bytes += written;
        length -= (size_t)written;
    }
    return 0;
}

int tinge_write_all(int descriptor, const void *bytes, size_t length)
{
    signal_bits deadly = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ), mask = 0, pending = 0;
    bool masked = TINGE_SYS(SYS_rt_sigprocmask, SIG_BLOCK, &deadly, &mask, sizeof mask) == 0;

    if (mask & deadly)
        TINGE_SYS(SYS_rt_sigpending, &pending, sizeof pending);

    int error = write_through(descriptor, bytes, length);

    /* Take back the signal that the write raised, but never one that the program had coming. */
    signal_bits raised = deadly & ~pending & SIGNAL_BIT(error == EPIPE ? SIGPIPE : SIGXFSZ);
    if (raised && (error == EPIPE || error == EFBIG))
        TINGE_SYS(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){ 0 }, sizeof raised);
    if (masked)
        TINGE_SYS(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return error;
}

int tinge_copy_descriptor_aside(int descriptor)
{
    long copy = -1;

    for (int least = HIGH_DESCRIPTOR; copy < 0 && least > STDERR_FILENO; least /= 2)
        copy = TINGE_SYS(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, least);
    return copy < 0 ? -1 : (int)copy;
}

const char *tinge_error_text(int error)
{
    const char *text = strerrordesc_np(error);

    return text ? text : "unknown error";
}
