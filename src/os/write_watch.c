#include "os/write_watch.h"

#include "base/clock.h"
#include "base/sys.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#define REST_PER_WORK 3
#define SHORTEST_REST_NS (200 * TINGE_US) /* less would be mostly timer slack */
#define LONGEST_REST_NS TINGE_MS

static long watch = -1;

int tinge_write_watch_open(void)
{
    struct uffdio_api api = { .api = UFFD_API,
                              .features = TINGE_UFFD_WP_ASYNC | TINGE_UFFD_WP_UNPOPULATED };

    watch = TINGE_SYS(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | TINGE_UFFD_USER_MODE_ONLY);
    if (watch < 0)
        return (int)-watch;

    long result = TINGE_SYS(SYS_ioctl, watch, UFFDIO_API, &api);
    if (result < 0)
        tinge_write_watch_close();
    return (int)-result;
}

int tinge_write_watch_add(tinge_address_range pages)
{
    struct uffdio_register request = { .range = { pages.start, pages.end - pages.start },
                                       .mode = UFFDIO_REGISTER_MODE_WP };

    return (int)-TINGE_SYS(SYS_ioctl, watch, UFFDIO_REGISTER, &request);
}

void tinge_write_watch_disarm(tinge_address_range pages)
{
    struct uffdio_writeprotect request = { .range = { pages.start, pages.end - pages.start } };

    TINGE_SYS(SYS_ioctl, watch, UFFDIO_WRITEPROTECT, &request);
}

void tinge_write_watch_remove(tinge_address_range pages, void (*rest)(uint64_t duration_ns))
{
    for (uint64_t rest_ns = 0; pages.start < pages.end;) {
        if (rest_ns >= SHORTEST_REST_NS) {
            rest(tinge_min(rest_ns, LONGEST_REST_NS));
            rest_ns = 0;
        }

        uintptr_t end =
            tinge_min(tinge_round_up(pages.start + 1, TINGE_UNWATCH_STEP_BYTES), pages.end);
        struct uffdio_range part = { pages.start, end - pages.start };
        uint64_t start_ns = tinge_now_ns();

        TINGE_SYS(SYS_ioctl, watch, UFFDIO_UNREGISTER, &part);
        pages.start = end;
        rest_ns += REST_PER_WORK * (tinge_now_ns() - start_ns);
    }
}

void tinge_write_watch_close(void)
{
    if (watch >= 0)
        TINGE_SYS(SYS_close, watch);
    watch = -1;
}
