#include "linked/objects/plausible.h"

#include "base/owner.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define KNOWN_SHIFT 9
#define WAYS 4
#define SPREAD UINT64_C(0x9e3779b97f4a7c15)

/* Addresses that have passed, to spare the system call. Relaxed: each entry stands alone. */
TINGE_OF_PROCESS static _Atomic uintptr_t known[1 << KNOWN_SHIFT][WAYS];

static bool is_mapped(uintptr_t address)
{
    int saved_errno = errno;
    bool mapped = msync((void *)(address & ~(tinge_kernel_page_bytes() - 1)), 1, MS_ASYNC) == 0;

    errno = saved_errno;
    return mapped;
}

bool tinge_header_is_plausible(tinge_addr object)
{
    /* Relaxed: only the flags can be changing. */
    uintptr_t address =
        __atomic_load_n(tinge_header_of(object), __ATOMIC_RELAXED) & ~TINGE_HEADER_FLAGS;
    _Atomic uintptr_t *entry = known[address * SPREAD >> (64 - KNOWN_SHIFT)];

    if (!address || (address & ~TINGE_HEADER_TYPE_MASK_))
        return false;
    for (unsigned way = 0; way < WAYS; way++)
        if (atomic_load_explicit(&entry[way], memory_order_relaxed) == address)
            return true;

    /* An address with several color bits lies in no view. */
    uintptr_t color = address & tinge_layout.all_colors;
    if ((!(color & (color - 1)) && tinge_heap_contains(address & ~color)) || !is_mapped(address))
        return false;

    uint32_t size = ((const tinge_type *)address)->size;
    if (size < sizeof(tinge_type) || size > 2 * sizeof(tinge_type))
        return false;
    for (unsigned way = 0; way < WAYS; way++)
        address = atomic_exchange_explicit(&entry[way], address, memory_order_relaxed);
    return true;
}
