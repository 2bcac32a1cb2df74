#include "memory/views.h"

#include "base/futex.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/reserve.h"
#include "memory/tables.h"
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
TINGE_OF_HEAP static struct {
    tinge_lock lock;
    _Atomic size_t open_bytes; /* written under the lock, so relaxed there */
    uintptr_t forbidden_colors;
} opening_;
#define opening TINGE_IN_HEAP(opening_)

static uintptr_t view_colors(const tinge_heap_layout *layout)
{
    return layout->has_views ? layout->generation_colors[0] | layout->generation_colors[1] : 0;
}

int tinge_range_reserve(uintptr_t start, size_t bytes)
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

    long second = TINGE_SYS(SYS_mremap, page, 0, bytes, MREMAP_MAYMOVE);
    bool works = second > 0 && second != page;
    if (works)
        tinge_sys_unmap((uintptr_t)second, bytes);
    tinge_sys_unmap((uintptr_t)page, bytes);
    return works;
}

/* An old size of 0 asks for a second mapping of the same pages. */
static long alias(uintptr_t original, size_t bytes, uintptr_t at)
{
    return TINGE_SYS(SYS_mremap, original, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, at);
}

/* Maps the start of `file`, or with -1 a new anonymous object. */
static long map_shared(uintptr_t at, size_t bytes, int file)
{
    return tinge_sys_map(at, bytes, PROT_NONE, (file < 0 ? SHARED_SPARSE : MAP_SHARED) | MAP_FIXED,
                         file);
}

/* Gives each color a view of what the neutral one maps, which is `file` unless that is -1. */
static int map_colors(const tinge_heap_layout *layout, int file)
{
    size_t bytes = layout->reserved_bytes;

    FOR_EACH_VIEW(view, layout, UINTPTR_MAX) {
        long result = file < 0 ? alias(layout->base, bytes, view) : map_shared(view, bytes, file);

        if (result < 0)
            return (int)result;
    }
    return 0;
}

static int share(const tinge_heap_layout *layout, int file)
{
    long result = map_shared(layout->base, layout->reserved_bytes, file);

    return result < 0 ? (int)result : map_colors(layout, file);
}

int tinge_views_share_anonymous(const tinge_heap_layout *layout)
{
    return share(layout, -1);
}

static int create_file(size_t bytes)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

    /* Sizing a file past `ulimit -f` would raise SIGXFSZ. */
    TINGE_SYS(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (limit.rlim_cur < bytes)
        return -EFBIG;

    int file = (int)TINGE_SYS(SYS_memfd_create, "tinge-heap", MFD_CLOEXEC);
    int error = file < 0 ? file : (int)TINGE_SYS(SYS_ftruncate, file, bytes);
    if (error && file >= 0)
        TINGE_SYS(SYS_close, file);
    return error ? error : file;
}

int tinge_views_share_file(const tinge_heap_layout *layout)
{
    int file = create_file(layout->reserved_bytes);
    if (file < 0)
        return file;

    int error = share(layout, file);
    TINGE_SYS(SYS_close, file);
    return error;
}

static void advise_whole(const tinge_heap_layout *layout, int advice)
{
    tinge_sys_advise(layout->base, layout->reserved_bytes, advice);
    FOR_EACH_VIEW(view, layout, UINTPTR_MAX)
        tinge_sys_advise(view, layout->reserved_bytes, advice);
}

void tinge_views_seclude(const tinge_heap_layout *layout)
{
    /* What is opened later goes back into core dumps, in the neutral view alone. */
    advise_whole(layout, MADV_DONTDUMP);
    tinge_sys_advise(layout->base, layout->span_bytes, MADV_DONTDUMP);
    if (layout->has_views)
        advise_whole(layout, MADV_DONTFORK);
}

void tinge_views_unmap(const tinge_heap_layout *layout)
{
    tinge_sys_unmap(layout->base, layout->span_bytes ?: layout->reserved_bytes);
    FOR_EACH_VIEW(view, layout, layout->span_bytes ? 0 : UINTPTR_MAX)
        tinge_sys_unmap(view, layout->reserved_bytes);
}

/* Under mlockall the neutral view keeps the memory locked. A colored one that was locked too would
 * be filled as it is opened, and could not be dropped. */
static void unlock_view(uintptr_t view)
{
    TINGE_SYS(SYS_munlock, view, tinge_layout.reserved_bytes);
}

static void drop_view(uintptr_t view, size_t from, size_t bytes)
{
    if (tinge_sys_advise(view + from, bytes, MADV_DONTNEED) == -EINVAL &&
        view != tinge_layout.base) {
        unlock_view(view);
        tinge_sys_advise(view + from, bytes, MADV_DONTNEED);
    }
}

void tinge_views_drop(tinge_view_set views, tinge_offset from, size_t bytes)
{
    if (views.neutral && tinge_layout.has_views)
        drop_view(tinge_layout.base, from.bytes, bytes);
    FOR_EACH_VIEW(view, &tinge_layout, views.colors)
        drop_view(view, from.bytes, bytes);
}

void tinge_views_prefault(uintptr_t color, tinge_addr start, size_t bytes)
{
    tinge_sys_advise(start.at | color, bytes, MADV_POPULATE_READ);
}

static bool open_range(size_t from, size_t to)
{
    if (!tinge_heap_tables_open(to))
        return false;

    int error = tinge_sys_protect(tinge_layout.base + from, to - from, READ_WRITE);
    FOR_EACH_VIEW(view, &tinge_layout, ~opening.forbidden_colors) {
        unlock_view(view);
        if (!error)
            error = tinge_sys_protect(view + from, to - from, READ_WRITE);
    }
    if (error)
        return false;

    tinge_sys_advise(tinge_layout.base + from, to - from, MADV_DODUMP);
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
    size_t ample =
        tinge_min(bytes + tinge_min(bytes, OPEN_STEP_BYTES), tinge_layout.reserved_bytes);
    bool done = bytes <= open || open_range(open, ample) || open_range(open, bytes);
    tinge_lock_release(&opening.lock);
    return done;
}

void tinge_views_protect(uintptr_t colors, bool usable)
{
    if (!tinge_layout.has_views)
        return;

    tinge_lock_acquire(&opening.lock);
    size_t open = atomic_load_explicit(&opening.open_bytes, memory_order_relaxed);

    opening.forbidden_colors = (opening.forbidden_colors & ~colors) | (usable ? 0 : colors);
    FOR_EACH_VIEW(view, &tinge_layout, colors) {
        int error = tinge_sys_protect(view, open, usable ? READ_WRITE : PROT_NONE);

        TINGE_CHECK(!error || !usable, "cannot make a view usable again (error %d)", -error);
    }
    tinge_lock_release(&opening.lock);
}

/* The twin has a granule of room to spare, since a huge page must be aligned. */
static size_t twin_reserved_bytes(void)
{
    return tinge_layout.reserved_bytes + TINGE_GRANULE_BYTES;
}

bool tinge_twin_map(tinge_twin *twin)
{
    size_t bytes = tinge_layout.reserved_bytes;
    size_t open = atomic_load_explicit(&opening.open_bytes, memory_order_relaxed);
    long held = tinge_sys_map(0, twin_reserved_bytes(), PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (held < 0)
        return false;

    *twin = (tinge_twin){ .held = (uintptr_t)held,
                          .start = tinge_round_up((uintptr_t)held, TINGE_GRANULE_BYTES),
                          .file = tinge_layout.is_file ? create_file(bytes) : -1 };
    if ((twin->file >= 0 || !tinge_layout.is_file) &&
        map_shared(twin->start, bytes, twin->file) >= 0) {
        /* Under mlockall, opening it would commit the free granules too. */
        TINGE_SYS(SYS_munlock, twin->start, bytes);
        if (tinge_sys_protect(twin->start, open, READ_WRITE) == 0)
            return true;
    }
    tinge_twin_unmap(twin);
    return false;
}

void tinge_twin_unmap(tinge_twin *twin)
{
    if (!twin->start)
        return;
    tinge_sys_unmap(twin->held, twin_reserved_bytes());
    if (twin->file >= 0)
        TINGE_SYS(SYS_close, twin->file);
    *twin = (tinge_twin){ 0 };
}

bool tinge_views_adopt(const tinge_twin *twin)
{
    size_t bytes = tinge_layout.reserved_bytes;
    size_t open = atomic_load_explicit(&opening.open_bytes, memory_order_relaxed);
    bool mapped = twin->file >= 0 ? share(&tinge_layout, twin->file) == 0
                                  : tinge_sys_protect(twin->start, bytes, PROT_NONE) == 0 &&
                                        alias(twin->start, bytes, tinge_layout.base) >= 0 &&
                                        map_colors(&tinge_layout, -1) == 0;

    tinge_views_seclude(&tinge_layout);
    if (mapped && open_range(0, open))
        return true;
    tinge_views_unmap(&tinge_layout);
    return false;
}
