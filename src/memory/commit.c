#include "memory/commit.h"

#include "base/owner.h"
#include "base/sys.h"
#include "memory/backing.h"
#include "os/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>

#define COLLAPSE_TRIES 3
#define MAX_COLLAPSES_SKIPPED 64

TINGE_OF_HEAP static struct {
    bool discard_zeroes;    /* set at start-up */
    bool granule_fits_huge; /* set at start-up: with larger kernel pages a huge one is 32 MiB up */

    /* Relaxed: these only choose between ways that are all correct. */
    _Atomic bool huge_allowed;
    _Atomic unsigned collapse_failures; /* in a row */
    _Atomic int collapses_to_skip;
} kernel_;
#define kernel TINGE_IN_HEAP(kernel_)

static uintptr_t start_of(size_t granule)
{
    return tinge_layout.base + granule * TINGE_GRANULE_BYTES;
}

/* Has the kernel fault a page in for writing, by adding zero to a word of it. A refusal then comes
 * back as an error, where a store would get SIGBUS. */
static bool touch(uintptr_t page)
{
    uint32_t nobody = 0;

    return TINGE_SYS(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1)) != -EFAULT;
}

static bool populate(uintptr_t start, size_t bytes)
{
    int error;

    do {
        error = tinge_sys_advise(start, bytes, MADV_POPULATE_WRITE);
    } while (error == -EINTR);
    if (!error || error == -ENOMEM || error == -EFAULT || error == -EHWPOISON)
        return !error;

    /* The kernel is older than 5.14, or a sandbox is in the way. */
    for (size_t done = 0; done < bytes; done += tinge_kernel_page_bytes()) {
        if (!touch(start + done))
            return false;
    }
    return true;
}

void tinge_commit_advise(void)
{
    bool huge = atomic_load_explicit(&kernel.huge_allowed, memory_order_relaxed);

    tinge_backing_advise(tinge_layout.base, tinge_layout.reserved_bytes,
                         huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void tinge_commit_init(void)
{
    kernel.discard_zeroes = tinge_backing_discard_zeroes();
    kernel.granule_fits_huge = tinge_kernel_page_bytes() == 4 * TINGE_KIB;
    tinge_commit_advise();
}

static bool allow_huge_pages(void)
{
    if (kernel.granule_fits_huge &&
        !atomic_load_explicit(&kernel.huge_allowed, memory_order_relaxed)) {
        tinge_backing_advise(tinge_layout.base, tinge_layout.reserved_bytes, MADV_HUGEPAGE);
        atomic_store_explicit(&kernel.huge_allowed, true, memory_order_relaxed);
    }
    return kernel.granule_fits_huge;
}

static bool last_page_is_resident(uintptr_t start)
{
    size_t bytes = tinge_kernel_page_bytes();
    unsigned char resident = 0;

    TINGE_SYS(SYS_mincore, start + TINGE_GRANULE_BYTES - bytes, bytes, &resident);
    return resident & 1;
}

/* A kernel that has no huge page to give may search long for one, so failures make us ask less. */
static bool collapse(uintptr_t start)
{
    if (atomic_load_explicit(&kernel.collapses_to_skip, memory_order_relaxed) > 0) {
        atomic_fetch_sub_explicit(&kernel.collapses_to_skip, 1, memory_order_relaxed);
        return false;
    }

    int error = -EAGAIN;
    for (unsigned i = 0; i < COLLAPSE_TRIES && error == -EAGAIN; i++)
        error = tinge_sys_advise(start, TINGE_GRANULE_BYTES, MADV_COLLAPSE);

    if (!error) {
        atomic_store_explicit(&kernel.collapse_failures, 0, memory_order_relaxed);
    } else if (error != -EAGAIN) {
        size_t failures =
            atomic_fetch_add_explicit(&kernel.collapse_failures, 1, memory_order_relaxed);
        atomic_store_explicit(&kernel.collapses_to_skip,
                              (int)tinge_min(failures * failures, MAX_COLLAPSES_SKIPPED),
                              memory_order_relaxed);
    }
    return !error;
}

bool tinge_commit_collapse(size_t granule)
{
    return allow_huge_pages() && populate(start_of(granule), tinge_kernel_page_bytes()) &&
           collapse(start_of(granule));
}

/* The first page brings a huge one with it where the system's policy allows. Elsewhere, which for
 * shared memory is nearly everywhere, a collapse makes one around that page. */
tinge_commit_result tinge_commit_populate_at(uintptr_t start, bool try_huge)
{
    if (try_huge && allow_huge_pages()) {
        if (!populate(start, tinge_kernel_page_bytes()))
            return TINGE_COMMIT_REFUSED;
        if (last_page_is_resident(start) || collapse(start))
            return TINGE_COMMIT_HUGE_PAGE;
    }
    return populate(start, TINGE_GRANULE_BYTES) ? TINGE_COMMIT_SMALL_PAGES : TINGE_COMMIT_REFUSED;
}

tinge_discard_result tinge_commit_discard(size_t first, size_t count)
{
    if (!tinge_backing_discard(start_of(first), count * TINGE_GRANULE_BYTES))
        return TINGE_DISCARD_REFUSED;
    return kernel.discard_zeroes ? TINGE_DISCARD_ZEROED : TINGE_DISCARD_DATA_MAY_REMAIN;
}
