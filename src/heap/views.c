#include "heap/views.h"

#include "base/sys.h"
#include "heap/reserve.h"
#include "heap/tables.h"
#include "os/futex.h"
#include "os/memory.h"

#include <errno.h>
#include <sys/resource.h>

#define SHARED_SPARSE (MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Runs with `view` at the start of each of the layout's views whose bit is in `colors`. */
#define FOR_EACH_VIEW(view, layout, colors)                                                        \
    for (uintptr_t left = view_colors(layout) & (colors), view;                                    \
         (view = (layout)->base | (left & -left), left); left &= left - 1)

/* Opening takes the kernel's lock on the address space, so it runs up to this far ahead. */
#define OPEN_STEP_BYTES (32 * TINGE_MIB)

/* The lock is held across the system calls. Otherwise a slow thread could open a range again after
 * it was handed out, and undo a protection that the program had put on its own block. */
static struct {
    tinge_lock lock;
    _Atomic size_t open_bytes; /* written under the lock, so relaxed there */
    uintptr_t forbidden_colors;
} opening;

static uintptr_t view_colors(const tinge_layout *layout)
{
    return layout->has_views ? layout->generation_colors[0] | layout->generation_colors[1] : 0;
}

int tinge_range_hold(uintptr_t start, size_t bytes)
{
    long got = tinge_sys_map(start, bytes, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1);
    if (got < 0)
        return (int)got;
    if ((uintptr_t)got == start)
        return 0;

    /* Old kernels and emulators take the address as a hint. */
    tinge_sys_unmap((uintptr_t)got, bytes);
    return -EEXIST;
}

bool tinge_views_can_alias(void)
{
    size_t bytes = tinge_kernel_page_bytes();
    long page = tinge_sys_map(0, bytes, PROT_NONE, SHARED_SPARSE, -1);
    if (page < 0)
        return false;

    long alias = TINGE_SYS(SYS_mremap, page, 0, bytes, MREMAP_MAYMOVE);
    bool works = alias > 0 && alias != page;
    if (works)
        tinge_sys_unmap((uintptr_t)alias, bytes);
    tinge_sys_unmap((uintptr_t)page, bytes);
    return works;
}

int tinge_views_share_anonymous(const tinge_layout *layout)
{
    size_t bytes = layout->reserved_bytes;
    long result = tinge_sys_map(layout->base, bytes, PROT_NONE, SHARED_SPARSE | MAP_FIXED, -1);

    /* An old size of 0 asks for a second mapping of the same pages. */
    FOR_EACH_VIEW(view, layout, UINTPTR_MAX) {
        if (result >= 0)
            result =
                TINGE_SYS(SYS_mremap, layout->base, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, view);
    }
    return result < 0 ? (int)result : 0;
}

int tinge_views_share_file(const tinge_layout *layout)
{
    size_t bytes = layout->reserved_bytes;
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

    /* Sizing a file past `ulimit -f` would raise SIGXFSZ. */
    TINGE_SYS(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (limit.rlim_cur < bytes)
        return -EFBIG;

    int file = (int)TINGE_SYS(SYS_memfd_create, "tinge-heap", MFD_CLOEXEC);
    if (file < 0)
        return file;

    long result = TINGE_SYS(SYS_ftruncate, file, bytes);
    if (result >= 0)
        result = tinge_sys_map(layout->base, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file);
    FOR_EACH_VIEW(view, layout, UINTPTR_MAX) {
        if (result >= 0)
            result = tinge_sys_map(view, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file);
    }
    TINGE_SYS(SYS_close, file);
    return result < 0 ? (int)result : 0;
}

void tinge_views_advise(const tinge_layout *layout, int advice)
{
    tinge_sys_advise(layout->base, layout->reserved_bytes, advice);
    FOR_EACH_VIEW(view, layout, UINTPTR_MAX)
        tinge_sys_advise(view, layout->reserved_bytes, advice);
}

void tinge_views_unmap(const tinge_layout *layout)
{
    tinge_sys_unmap(layout->base, layout->reserved_bytes);
    FOR_EACH_VIEW(view, layout, UINTPTR_MAX)
        tinge_sys_unmap(view, layout->reserved_bytes);
}

void tinge_views_drop(uintptr_t colors, bool neutral)
{
    if (neutral && tinge_heap.has_views)
        tinge_sys_advise(tinge_heap.base, tinge_heap.reserved_bytes, MADV_DONTNEED);
    FOR_EACH_VIEW(view, &tinge_heap, colors)
        tinge_sys_advise(view, tinge_heap.reserved_bytes, MADV_DONTNEED);
}

static bool open_range(size_t from, size_t to)
{
    if (!tinge_heap_tables_open(to))
        return false;

    int error = tinge_sys_protect(tinge_heap.base + from, to - from, READ_WRITE);
    FOR_EACH_VIEW(view, &tinge_heap, ~opening.forbidden_colors) {
        if (!error)
            error = tinge_sys_protect(view + from, to - from, READ_WRITE);
    }
    if (error)
        return false;

    tinge_sys_advise(tinge_heap.base + from, to - from, MADV_DODUMP);
    /* Release pairs with the acquire in tinge_views_open(): who sees it may touch the range. */
    atomic_store_explicit(&opening.open_bytes, to, memory_order_release);
    return true;
}

bool tinge_views_open(size_t bytes)
{
    /* Acquire pairs with the release in open_range(). */
    if (bytes <= atomic_load_explicit(&opening.open_bytes, memory_order_acquire))
        return true;

    tinge_lock_acquire(&opening.lock);
    size_t open = atomic_load_explicit(&opening.open_bytes, memory_order_relaxed);
    size_t ample = tinge_min(bytes + tinge_min(bytes, OPEN_STEP_BYTES), tinge_heap.reserved_bytes);
    bool done = bytes <= open || open_range(open, ample) || open_range(open, bytes);
    tinge_lock_release(&opening.lock);
    return done;
}

void tinge_views_protect(uintptr_t colors, bool usable)
{
    if (!tinge_heap.has_views)
        return;

    tinge_lock_acquire(&opening.lock);
    size_t open = atomic_load_explicit(&opening.open_bytes, memory_order_relaxed);

    opening.forbidden_colors = (opening.forbidden_colors & ~colors) | (usable ? 0 : colors);
    FOR_EACH_VIEW(view, &tinge_heap, colors) {
        int error = tinge_sys_protect(view, open, usable ? READ_WRITE : PROT_NONE);

        TINGE_CHECK(!error || !usable, "cannot make a view usable again (error %d)", -error);
    }
    tinge_lock_release(&opening.lock);
}
