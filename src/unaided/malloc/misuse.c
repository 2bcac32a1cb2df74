#include "unaided/malloc/misuse.h"

#include "base/log.h"
#include "blocks/blocks.h"
#include "settings/settings.h"
#include "unaided/scheduler.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <sys/uio.h>
#include <unistd.h>

#define MOST_REPORTS 100

/* The low bits of the word before one of the C library's blocks are flags, and the rest its size.
 */
#define CHUNK_FLAGS ((size_t)7)
#define CHUNK_IS_MAPPED ((size_t)2)

/* Relaxed: the first look-up to end has the right address. */
static struct mallinfo2 (*_Atomic describe_library_heap)(void);

/* The library is asked for by name: the next allocator in line may be another. */
void tinge_foreign_prepare(void)
{
    struct mallinfo2 (*none)(void) = NULL;

    if (atomic_load_explicit(&describe_library_heap, memory_order_relaxed))
        return;

    void *library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    atomic_compare_exchange_strong_explicit(&describe_library_heap, &none,
                                            library ? dlsym(library, "mallinfo2") : NULL,
                                            memory_order_relaxed, memory_order_relaxed);
}

static size_t library_heap_bytes(void)
{
    tinge_foreign_prepare();

    struct mallinfo2 (*describe)(void) =
        atomic_load_explicit(&describe_library_heap, memory_order_relaxed);
    struct mallinfo2 heap = describe ? describe() : (struct mallinfo2){ 0 };
    return heap.arena + heap.hblkhd;
}

size_t tinge_foreign_bytes(void *pointer)
{
    size_t header = 0;
    struct iovec local = { &header, sizeof header };
    struct iovec remote = { (char *)pointer - sizeof header, sizeof header };

    if (tinge_heap_contains((uintptr_t)pointer) || (uintptr_t)pointer % TINGE_BLOCK_ALIGNMENT)
        return 0;

    int saved_errno = errno;
    size_t heap_bytes = library_heap_bytes();
    if (heap_bytes)
        process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
    errno = saved_errno;

    size_t bytes = header & ~CHUNK_FLAGS;
    if (bytes < 2 * TINGE_BLOCK_ALIGNMENT || bytes % TINGE_BLOCK_ALIGNMENT || bytes > heap_bytes)
        return 0;
    return bytes - (header & CHUNK_IS_MAPPED ? 2 : 1) * sizeof header;
}

static const char *const not_ours = "malloc did not return it";
static const char *const inside = "it points into the middle of a block";
static const char *const freed = "the block is already free";

static const char *fault_of(uintptr_t address)
{
    tinge_span *span = tinge_span_at(address);

    if (!span)
        return address >= tinge_blocks.base && address < tinge_blocks_end() &&
                       address % TINGE_BLOCK_ALIGNMENT == 0
                   ? freed
                   : not_ours;
    return tinge_block_start(tinge_span_block_at(span, address)) == address ? freed : inside;
}

void tinge_misuse_report(const char *call, void *pointer)
{
    /* Relaxed: it only counts. */
    static _Atomic size_t reports;

    if (tinge_foreign_bytes(pointer))
        return;

    size_t earlier = atomic_fetch_add_explicit(&reports, 1, memory_order_relaxed);
    const char *fault = fault_of((uintptr_t)pointer);
    bool may_be_hidden = fault == freed && tinge_scheduler_has_reclaimed() &&
                         tinge_reclaims_unfreed(tinge_config.reclaim);

    if (earlier < MOST_REPORTS)
        tinge_warn("%s free of %p ignored, in %s(): %s%s", fault == freed ? "double" : "invalid",
                   pointer, call, fault,
                   may_be_hidden
                       ? ", or was reclaimed while its address was hidden (such a program "
                         "needs TINGE_RECLAIM=freed or both)"
                       : "");
    else if (earlier == MOST_REPORTS)
        tinge_warn("further double and invalid frees are ignored without a report");
}
