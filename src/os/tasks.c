#include "os/tasks.h"

#include "base/output.h"
#include "base/parse.h"
#include "base/sys.h"
#include "os/lines.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Older headers lack some of these, and no header has the flags of a task. */
#define CLOSE_RANGE_UNSHARES 2
#define TASK_IS_EXITING 0x4
#define TASK_IS_IO_WORKER 0x10
#define TASK_IS_USER_WORKER 0x4000 /* of vhost or KVM */

#define MESSAGE_QUEUE_MAGIC 0x19800202

/* The least that a new table of descriptors takes from the old, whatever range is to be closed. */
#define ALWAYS_COPIED_DESCRIPTORS 64

#define RING_IS_REGISTERED 16
#define REGISTERED_RINGS 16

#define FIELDS_FROM_NAME_TO_FLAGS 7

static int list_tasks(long directory, tinge_task_id_fn *visit, void *context)
{
    _Alignas(struct dirent64) char entries[2048];
    uint64_t own_id = (uint64_t)tinge_thread_id();
    bool saw_self = false;
    size_t count = 0;
    struct stat status;
    long got;

    while ((got = TINGE_SYS(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            uint64_t id;

            at += entry->d_reclen;
            if (!tinge_parse_count(entry->d_name, &id))
                continue;
            count++;
            saw_self |= id == own_id;
            visit((pid_t)id, context);
        }
    }
    if (got < 0)
        return (int)-got;

    /* A listing skips live threads when others end. The link count is that of the threads. */
    long result = tinge_sys_status(directory, &status);
    if (result < 0)
        return (int)-result;
    if (status.st_nlink != count + 2)
        return EAGAIN;
    return saw_self ? 0 : EAGAIN;
}

/* The /proc of another PID namespace has other numbers for our threads. */
static bool proc_is_ours(void)
{
    char name[16] = "";
    uint64_t id;

    return TINGE_SYS(SYS_readlinkat, AT_FDCWD, "/proc/self", name, sizeof name - 1) > 0 &&
           tinge_parse_count(name, &id) && id == (uint64_t)tinge_process_id();
}

int tinge_tasks_each(tinge_task_id_fn *visit, void *context)
{
    long directory = TINGE_SYS(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (directory < 0)
        return (int)-directory;

    int error = proc_is_ours() ? list_tasks(directory, visit, context) : ESRCH;
    TINGE_SYS(SYS_close, directory);
    return error;
}

static uint64_t flags_in(char *stat_line)
{
    char *rest = stat_line ? strrchr(stat_line, ')') : NULL;
    uint64_t flags = 0;

    for (int i = 0; i < FIELDS_FROM_NAME_TO_FLAGS; i++)
        strsep(&rest, " ");
    if (rest)
        tinge_parse_count(strsep(&rest, " "), &flags);
    return flags;
}

/* The first line of one of a thread's files, or NULL. The caller closes `lines`. */
static char *first_line(tinge_lines *lines, pid_t id, const char *file)
{
    char path_bytes[48];
    tinge_text path = tinge_text_in(path_bytes, sizeof path_bytes);

    tinge_text_add(&path, "/proc/self/task/%d/%s", (int)id, file);
    tinge_lines_open(lines, path.bytes);
    return tinge_lines_next(lines);
}

bool tinge_task_is_inert(pid_t id)
{
    tinge_lines lines;

    if (TINGE_SYS(SYS_tgkill, tinge_process_id(), id, 0) == -ESRCH)
        return true;

    uint64_t flags = flags_in(first_line(&lines, id, "stat"));
    tinge_lines_close(&lines);
    return flags & (TASK_IS_EXITING | TASK_IS_IO_WORKER | TASK_IS_USER_WORKER);
}

/* The state follows the name, which is in parentheses and may hold anything. */
bool tinge_task_is_busy(pid_t id)
{
    tinge_lines lines;
    const char *line = first_line(&lines, id, "stat");
    const char *name_end = line ? strrchr(line, ')') : NULL;
    bool busy = name_end && strncmp(name_end, ") S", 3) != 0;

    tinge_lines_close(&lines);
    return busy;
}

void tinge_task_name(pid_t id, char name[TINGE_TASK_NAME_BYTES])
{
    tinge_lines lines;
    tinge_text text = tinge_text_in(name, TINGE_TASK_NAME_BYTES);
    const char *line = first_line(&lines, id, "comm");

    tinge_text_add(&text, "%s", line ? line : "");
    tinge_lines_close(&lines);
}

/* Submitting nothing to a ring by its registered number fails with EINVAL in a thread that has
 * never used one, and with EBADF if that number is vacant. */
tinge_ring_use tinge_task_ring_use(void)
{
    for (int number = 0; number < REGISTERED_RINGS; number++) {
        long result = TINGE_SYS(SYS_io_uring_enter, number, 0, 0, RING_IS_REGISTERED);

        if (result >= 0 || result == -EBADFD)
            return TINGE_RINGS_REGISTERED;
        if (result != -EBADF)
            return number ? TINGE_RINGS_USED : TINGE_RINGS_NEVER_USED;
    }
    return TINGE_RINGS_USED;
}

/* Closing any copy of one withdraws the process's request to be notified. */
static bool is_message_queue(int descriptor)
{
    struct statfs system;

    return TINGE_SYS(SYS_fstatfs, descriptor, &system) == 0 && system.f_type == MESSAGE_QUEUE_MAGIC;
}

bool tinge_task_own_descriptors(bool keep_stderr)
{
    if (TINGE_SYS(SYS_close_range, ALWAYS_COPIED_DESCRIPTORS, ~0U, CLOSE_RANGE_UNSHARES))
        return false;
    for (int copy = 0; copy < ALWAYS_COPIED_DESCRIPTORS; copy++)
        if (!(keep_stderr && copy == STDERR_FILENO) && !is_message_queue(copy))
            TINGE_SYS(SYS_close, copy);

    /* Fill the standard numbers, so that no message can reach a file opened later. */
    long filler;
    do {
        filler = TINGE_SYS(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY | O_CLOEXEC);
    } while (filler >= 0 && filler <= STDERR_FILENO);
    if (filler >= 0)
        TINGE_SYS(SYS_close, filler);
    return true;
}
