/* main.c: the three ways in which the cases run.
 *
 *     libgc_test boehm|tracked|paused TINGE [WORD]    those whose name or file holds WORD
 *     libgc_test --case NAME                          one, in this process, as for a debugger
 *
 * The last two ways go through `TINGE run --libgc`, with write tracking on and off. */
#include "harness.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "../cases/driver.h"

#define LEAST_CONCURRENT_CYCLES 5

static const char *self, *tinge;

static void execute_on_boehm(const test_case *of)
{
    execl(self, self, "--case", of->name, (char *)NULL);
}

static void execute_on_tinge(const test_case *of)
{
    execl(tinge, tinge, "run", "--libgc", "--", self, "--case", of->name, (char *)NULL);
}

static const char *judge(const trial *run)
{
    if (!run->of->dies && run->way->on_peer == (strstr(run->stats, "\"libgc\"") != NULL))
        return "it ran on the other library";
    /* A cycle that marks concurrently has two pauses or more. */
    if (run->of->races && run->way->tracking &&
        trial_counter(run, "\"pauses\":") <
            trial_counter(run, "\"cycles\":") + LEAST_CONCURRENT_CYCLES)
        return "too few cycles marked concurrently";
    return NULL;
}

/* Asks for asynchronous write protection, in user mode only. Older headers lack both names. */
static bool kernel_tracks_writes(void)
{
    struct uffdio_api api = { .api = UFFD_API, .features = 1U << 15 };
    int descriptor = (int)syscall(SYS_userfaultfd, O_CLOEXEC | 1);
    bool tracks = descriptor >= 0 && ioctl(descriptor, UFFDIO_API, &api) == 0;

    close(descriptor);
    return tracks;
}

static int run_here(const test_case *of)
{
    if (!of->uninitialized)
        GC_init();
    of->run();
    return 0;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    if (strcmp(argv[1], "--case") == 0)
        return run_here(test_find(argv[2]));

    test_way way = { .on_peer = strcmp(argv[1], "boehm") == 0,
                     .tracking = strcmp(argv[1], "tracked") == 0,
                     .judge = judge };
    CHECK(way.on_peer || way.tracking || strcmp(argv[1], "paused") == 0);
    if (way.tracking && !kernel_tracks_writes()) {
        puts("1..0 # SKIP this kernel cannot track writes");
        return 0;
    }
    way.execute = way.on_peer ? execute_on_boehm : execute_on_tinge;
    self = argv[0];
    tinge = argv[2];
    unsetenv("LD_LIBRARY_PATH"); /* Meson puts the stand-in there */
    return test_run_all(&way, 1, argv[3]);
}
