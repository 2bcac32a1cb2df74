#include "memory/backing.h"

#include "base/sys.h"
#include "os/memory.h"

static int discard_advice(void)
{
    return tinge_layout.has_views ? MADV_REMOVE : MADV_DONTNEED;
}

bool tinge_backing_discard(uintptr_t start, size_t bytes)
{
    return tinge_sys_advise(start, bytes, discard_advice()) == 0;
}

/* QEMU reports success for a discard and leaves the data. */
bool tinge_backing_discard_zeroes(void)
{
    size_t bytes = tinge_kernel_page_bytes();
    long page =
        tinge_sys_map(0, bytes, PROT_READ | PROT_WRITE,
                      MAP_ANONYMOUS | (tinge_layout.has_views ? MAP_SHARED : MAP_PRIVATE), -1);
    if (page < 0)
        return false;

    volatile char *byte = (volatile char *)page;
    *byte = 1;
    tinge_backing_discard((uintptr_t)page, bytes);
    bool zeroed = *byte == 0;
    tinge_sys_unmap((uintptr_t)page, bytes);
    return zeroed;
}

void tinge_backing_advise(uintptr_t start, size_t bytes, int advice)
{
    uintptr_t colors = tinge_layout.generation_colors[0] | tinge_layout.generation_colors[1];

    for (uintptr_t left = tinge_layout.has_views ? colors : 0; left; left &= left - 1)
        tinge_sys_advise(start | (left & -left), bytes, advice);
    tinge_sys_advise(start, bytes, advice);
}

bool tinge_backing_must_be_populated(void)
{
    return tinge_layout.is_file;
}

bool tinge_backing_faults_small(void)
{
    return tinge_layout.has_views;
}

bool tinge_backing_is_inherited(void)
{
    return !tinge_layout.has_views;
}
