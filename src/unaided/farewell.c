#include "unaided/farewell.h"

#include "base/output.h"
#include "base/sys.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "unaided/own_stack.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_BYTES 1024

static struct {
    bool has_stderr;
    dev_t device;
    ino_t inode;
    int copy;
    char program[NAME_MAX + 1];
} start = { .copy = -1 };

void tinge_farewell_prepare(bool reports)
{
    tinge_text name = tinge_text_in(start.program, sizeof start.program);
    struct stat status;

    tinge_text_add(&name, "%s", program_invocation_short_name);
    if (tinge_sys_status(STDERR_FILENO, &status) != 0)
        return;
    start.has_stderr = true;
    start.device = status.st_dev;
    start.inode = status.st_ino;
    if (start.copy < 0 && (reports || tinge_config.summary))
        start.copy = tinge_copy_descriptor_aside(STDERR_FILENO);
}

/* The program may have closed it, and got the number back for its own data. */
static bool is_first_stderr(int descriptor)
{
    struct stat status;

    return start.has_stderr && descriptor >= 0 && tinge_sys_status(descriptor, &status) == 0 &&
           status.st_dev == start.device && status.st_ino == start.inode;
}

void tinge_farewell_after_fork(void)
{
    if (is_first_stderr(start.copy))
        TINGE_SYS(SYS_close, start.copy);
    start.copy = -1;
}

int tinge_farewell_descriptor(void)
{
    if (is_first_stderr(start.copy))
        return start.copy;
    return is_first_stderr(STDERR_FILENO) ? STDERR_FILENO : -1;
}

const char *tinge_farewell_program(void)
{
    return start.program;
}

void tinge_farewell_say(const char *format, ...)
{
    char bytes[LINE_BYTES];
    tinge_text line = tinge_text_in(bytes, sizeof bytes);
    int descriptor = tinge_farewell_descriptor();
    va_list arguments;

    tinge_text_add(&line, "tinge: %s[%d]: ", start.program, tinge_process_id());
    va_start(arguments, format);
    tinge_text_add_list(&line, format, arguments);
    va_end(arguments);
    bytes[line.length] = '\n';
    if (descriptor >= 0)
        tinge_write_all(descriptor, bytes, line.length + 1);
}

typedef struct quantity {
    char text[32];
} quantity;

/* In whole numbers, since %f would follow the program's locale. */
static quantity in_tenths(uint64_t value, uint64_t unit, const char *name)
{
    quantity result;
    tinge_text text = tinge_text_in(result.text, sizeof result.text);
    uint64_t tenths = value / unit * 10 + (value % unit * 10 + unit / 2) / unit;

    tinge_text_add(&text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10, name);
    return result;
}

static quantity size_of(uint64_t bytes)
{
    if (bytes >= TINGE_GIB)
        return in_tenths(bytes, TINGE_GIB, "GiB");
    return bytes >= TINGE_MIB ? in_tenths(bytes, TINGE_MIB, "MiB")
                              : in_tenths(bytes, TINGE_KIB, "KiB");
}

static quantity time_of(uint64_t time_ns)
{
    return in_tenths(time_ns, 1000000, "ms");
}

static void summarise(const tinge_stats *total)
{
    static _Atomic long summarised_process; /* it only picks one thread, and orders nothing */
    long process = tinge_config.summary ? tinge_process_id() : 0;

    if (!process || atomic_exchange(&summarised_process, process) == process)
        return;

    tinge_farewell_say("%s allocated, heap at most %s; %" PRIu64 " cycle%s reclaimed %s; "
                       "longest pause %s, %s waiting for memory",
                       size_of(total->allocated_bytes).text,
                       size_of(total->peak_committed_bytes).text, total->cycles,
                       total->cycles == 1 ? "" : "s", size_of(total->reclaimed_bytes).text,
                       time_of(total->pause_max_ns).text,
                       time_of(total->pace_total_ns + total->stall_total_ns).text);
}

static void account(void *unused)
{
    tinge_counters counts;

    (void)unused;
    tinge_counters_snapshot(&counts);
    tinge_stats_file_write_from(&counts);
    tinge_trace_finish();
    summarise(&counts.total);
}

bool tinge_farewell_has_account(void)
{
    return tinge_config.summary || tinge_config.stats_path || tinge_config.trace_path;
}

void tinge_farewell_account(void)
{
    if (tinge_farewell_has_account())
        tinge_on_spare_stack(account, NULL);
}
