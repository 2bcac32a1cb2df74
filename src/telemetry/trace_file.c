#include "telemetry/trace_file.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOT_REGULAR ESPIPE
#define IS_OUTPUT ETXTBSY
#define REPLACED ESTALE

/* O_NONBLOCK, so that a named pipe is refused and not waited for. */
static int open_file(const tinge_trace_file *file, int flags)
{
    return (int)TINGE_SYS(SYS_openat, AT_FDCWD, file->path,
                          flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
}

static bool is_behind(const tinge_trace_file *file, int descriptor)
{
    struct stat status;

    return tinge_sys_status(descriptor, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

/* Where the file system has no locks or no mappings, the file is used without. */
static int lock_for_life(tinge_trace_file *file, int descriptor)
{
    long result = TINGE_SYS(SYS_flock, descriptor, LOCK_EX | LOCK_NB);
    if (result != 0)
        return result == -EWOULDBLOCK ? EWOULDBLOCK : 0;

    long mapping = TINGE_SYS(SYS_mmap, NULL, 1L, PROT_NONE, MAP_SHARED, descriptor, 0L);
    if (mapping >= 0) {
        TINGE_SYS(SYS_madvise, mapping, 1L, MADV_DONTFORK);
        file->lock_mapping = mapping;
    }
    return 0;
}

static int take_over(tinge_trace_file *file, int descriptor)
{
    struct stat status = { 0 };
    int error = (int)-tinge_sys_status(descriptor, &status);

    if (error)
        return error;
    if (!S_ISREG(status.st_mode))
        return NOT_REGULAR;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->closing_at = 0;
    for (int output = STDOUT_FILENO; output <= STDERR_FILENO; output++) {
        if (output != descriptor && is_behind(file, output))
            return IS_OUTPUT;
    }

    error = lock_for_life(file, descriptor);
    return error ? error : (int)-TINGE_SYS(SYS_ftruncate, descriptor, 0);
}

int tinge_trace_file_claim(tinge_trace_file *file)
{
    int descriptor = open_file(file, O_RDWR | O_CREAT);
    if (descriptor < 0)
        return -descriptor;

    int error = take_over(file, descriptor);
    TINGE_SYS(SYS_close, descriptor);
    return error;
}

void tinge_trace_file_release(tinge_trace_file *file)
{
    if (file->lock_mapping)
        TINGE_SYS(SYS_munmap, file->lock_mapping, 1L);
    file->lock_mapping = 0;
}

static int write_at(int descriptor, off_t offset, const char *bytes, size_t length)
{
    long result = TINGE_SYS(SYS_lseek, descriptor, offset, SEEK_SET);

    return result < 0 ? (int)-result : tinge_write_all(descriptor, bytes, length);
}

static int add_through(tinge_trace_file *file, int descriptor, const tinge_text *json,
                       size_t closing_at)
{
    size_t closing_bytes = json->length - closing_at;
    int error = write_at(descriptor, file->closing_at, json->bytes, json->length);

    if (!error)
        file->closing_at += (off_t)closing_at;
    else if (file->closing_at > 0 &&
             write_at(descriptor, file->closing_at, json->bytes + closing_at, closing_bytes) == 0)
        TINGE_SYS(SYS_ftruncate, descriptor, file->closing_at + (off_t)closing_bytes);
    return error;
}

int tinge_trace_file_add(tinge_trace_file *file, const tinge_text *json, size_t closing_at)
{
    int descriptor = open_file(file, O_WRONLY);
    if (descriptor < 0)
        return -descriptor;

    int error =
        is_behind(file, descriptor) ? add_through(file, descriptor, json, closing_at) : REPLACED;
    TINGE_SYS(SYS_close, descriptor);
    return error;
}

const char *tinge_trace_file_explain(int error)
{
    switch (error) {
    case NOT_REGULAR:
        return "it is not a regular file";
    case IS_OUTPUT:
        return "it is a running program, or where this one's output goes";
    case REPLACED:
        return "another file has taken its place";
    case EWOULDBLOCK:
        return "another process is tracing to it";
    default:
        return tinge_error_text(error);
    }
}
