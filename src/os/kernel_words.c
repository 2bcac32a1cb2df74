#include "os/kernel_words.h"

#include "base/output.h"
#include "base/sys.h"
#include "os/lines.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>

typedef struct task_path {
    char text[64];
} task_path;

static task_path path_of(pid_t thread, const char *name, const char *rest)
{
    task_path path;
    tinge_text text = tinge_text_in(path.text, sizeof path.text);

    tinge_text_add(&text, "/proc/self/task/%d/%s%s", (int)thread, name, rest);
    return path;
}

/* Visits the hexadecimal number after `before`, in each line that begins with `label`. */
static bool each_number(const char *path, const char *label, const char *before,
                        tinge_word_fn *visit, void *context)
{
    tinge_lines lines;

    tinge_lines_open(&lines, path);
    for (const char *line; (line = tinge_lines_next(&lines));) {
        const char *at = strncmp(line, label, strlen(label)) == 0 ? strstr(line, before) : NULL;

        if (at) {
            at += strlen(before);
            at += strspn(at, " \t");
            visit(tinge_take_hex(&at), context);
        }
    }
    tinge_lines_close(&lines);
    return !lines.has_failed;
}

typedef bool descriptor_fn(pid_t thread, const char *number, void *context);

/* Visits the descriptors that link to `kind`. False if a visit is, or some may have been missed. */
static bool each_descriptor(pid_t thread, const char *kind, descriptor_fn *visit, void *context)
{
    _Alignas(struct dirent64) char entries[2048];
    long directory =
        TINGE_SYS(SYS_openat, AT_FDCWD, path_of(thread, "fd", "").text, O_RDONLY | O_CLOEXEC);
    bool is_whole = directory >= 0;
    long got = 0;

    while (is_whole && (got = TINGE_SYS(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; is_whole && at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            char target[32] = "";
            long length =
                TINGE_SYS(SYS_readlinkat, directory, entry->d_name, target, sizeof target - 1);

            at += entry->d_reclen;
            if (strcmp(target, kind) == 0)
                is_whole = visit(thread, entry->d_name, context);
            else if (length < 0 && entry->d_name[0] != '.')
                is_whole = length == -ENOENT || length == -ENAMETOOLONG;
        }
    }
    if (directory >= 0)
        TINGE_SYS(SYS_close, directory);
    return is_whole && got == 0;
}

typedef struct word_visitor {
    tinge_word_fn *visit;
    void *context;
} word_visitor;

/* tfd:        5 events:       19 data:     7f1c00a01230  pos:0 ino:2d sdev:e */
static bool read_epoll(pid_t thread, const char *number, void *context)
{
    const word_visitor *to = context;

    return each_number(path_of(thread, "fdinfo/", number).text, "tfd:", "data:", to->visit,
                       to->context);
}

bool tinge_each_epoll_word(pid_t thread, tinge_word_fn *visit, void *context)
{
    return each_descriptor(thread, "anon_inode:[eventpoll]", read_epoll,
                           &(word_visitor){ visit, context });
}

/* signal: 14/00007f1c00a01230 */
bool tinge_each_timer_word(tinge_word_fn *visit, void *context)
{
    return each_number("/proc/self/timers", "signal:", "/", visit, context);
}

static void add_to_set(uintptr_t signals, void *set)
{
    *(uint64_t *)set |= signals;
}

/* SigPnd and ShdPnd */
uint64_t tinge_pending_signals(pid_t thread)
{
    uint64_t set = 0;

    return each_number(path_of(thread, "status", "").text, "S", "Pnd:", add_to_set, &set)
               ? set
               : UINT64_MAX;
}

static bool stop_at_once(pid_t thread, const char *number, void *context)
{
    (void)thread;
    (void)number;
    (void)context;
    return false;
}

bool tinge_may_have_ring(pid_t thread)
{
    return !each_descriptor(thread, "anon_inode:[io_uring]", stop_at_once, NULL);
}

bool tinge_share_descriptors(pid_t one, pid_t other)
{
    return TINGE_SYS(SYS_kcmp, one, other, KCMP_FILES) == 0;
}
