/* backtrace.c: files and lines come from the program that writes leak reports, so that the library
 * needs no reader of debugging data. */
#include "testing/backtrace.h"

#include "base/log.h"
#include "base/output.h"
#include "base/sys.h"
#include "testing/reporter_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_FRAMES 48

/* The first thread to stop has all of it. A signal's stack may be too small for these. */
static struct {
    _Atomic pid_t thread;
    char message[1000];
    void *calls[MOST_FRAMES];
    char program[PATH_MAX];
    char offsets[MOST_FRAMES][sizeof "0x0123456789abcdef"];
    const char *arguments[2 + 2 * MOST_FRAMES + 1]; /* a module and an offset for each frame */
    size_t argument_count;
} stop;

static const struct link_map *module_of(uintptr_t address)
{
    struct link_map *module = NULL;
    Dl_info unused;

    return dladdr1((void *)address, &unused, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

static void add_frame(uintptr_t address)
{
    const struct link_map *module = module_of(address);
    char *offset = stop.offsets[stop.argument_count / 2 - 1];
    tinge_text text = tinge_text_in(offset, sizeof stop.offsets[0]);

    tinge_text_add(&text, "%#zx", (size_t)(address - (module ? module->l_addr : 0)));
    stop.arguments[stop.argument_count++] = !module           ? "no file"
                                            : *module->l_name ? module->l_name
                                                              : stop.program;
    stop.arguments[stop.argument_count++] = offset;
}

static bool lies_in_shared_tinge(const void *call)
{
    const struct link_map *own = module_of((uintptr_t)&stop);

    return own && *own->l_name && module_of((uintptr_t)call) == own;
}

/* A return address may lie on the line after its call, but an interrupted one is exact. */
static void gather_frames(const void *handler_return)
{
    int count = backtrace(stop.calls, MOST_FRAMES), exact = -1;

    for (int i = 0; handler_return && exact < 0 && i < count; i++)
        if (stop.calls[i] == handler_return)
            exact = i + 1;

    int first = exact < 0 ? 1 : exact, outside = first;
    while (outside < count && lies_in_shared_tinge(stop.calls[outside]))
        outside++;
    /* A plug-in may have Tinge linked into it. */
    if (outside < count && dlsym(RTLD_DEFAULT, "tinge_version") &&
        module_of((uintptr_t)dlsym(RTLD_DEFAULT, "tinge_version")) == module_of((uintptr_t)&stop))
        first = outside;

    TINGE_SYS(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", stop.program, sizeof stop.program - 1);
    stop.argument_count = 2;
    for (int i = first; i < count; i++)
        add_frame((uintptr_t)stop.calls[i] - (i != exact));
}

/* Its environment is empty, so it asks no server for debugging data. */
static bool run_reporter(void)
{
    char *const *arguments = (char *const *)(uintptr_t)stop.arguments;
    int status = 0;
    pid_t child;

    stop.arguments[0] = secure_getenv("TINGE_LEAK_REPORTER") ?: TINGE_REPORTER_PATH;
    stop.arguments[1] = "--stack";
    if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, arguments + stop.argument_count))
        return false;
    while (TINGE_SYS(SYS_wait4, child, &status, 0) == -EINTR)
        continue;
    return status == 0;
}

__attribute__((noreturn, format(printf, 2, 0))) static void
report(const void *handler_return, const char *format, va_list arguments)
{
    pid_t first = 0;

    if (!atomic_compare_exchange_strong(&stop.thread, &first, tinge_thread_id())) {
        /* The first is about to end the process, unless the program has caught that. */
        sleep(first == tinge_thread_id() ? 0 : 10);
        abort();
    }

    tinge_text text = tinge_text_in(stop.message, sizeof stop.message);
    tinge_text_add_list(&text, format, arguments);
    tinge_last_words("fatal: %s", stop.message);
    gather_frames(handler_return);
    if (!run_reporter())
        for (size_t i = 2; i < stop.argument_count; i += 2)
            tinge_last_words("    #%-2zu %s+%s", i / 2 - 1, stop.arguments[i],
                             stop.arguments[i + 1]);

    uint64_t aborts = UINT64_C(1) << (SIGABRT - 1);
    TINGE_SYS(SYS_rt_sigprocmask, SIG_UNBLOCK, &aborts, NULL, sizeof aborts);
    abort();
}

void tinge_fatal_here(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(NULL, format, arguments);
}

void tinge_fatal_interrupted(const void *handler_return, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(handler_return, format, arguments);
}
