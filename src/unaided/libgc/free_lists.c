#include "unaided/libgc/free_lists.h"

#include "unaided/libgc/allocate.h"
#include "unaided/libgc/messages.h"

#include <string.h>

/* One list for each multiple of 16 bytes up to 2 KiB. */
#define FREE_LISTS 129

/* No header says what this holds, so a program can only take its address or copy it. The loader
 * warns of one that is larger than the copy, and this is its least size in any release of 8.2. */
#define ARRAYS_BYTES 0x2c9f0

TINGE_GC_EXPORT _Alignas(16) char GC_arrays[ARRAYS_BYTES];

static void *lists[TINGE_GC_ATOMIC_UNCOLLECTABLE + 1][FREE_LISTS];

TINGE_GC_EXPORT void **const GC_aobjfreelist_ptr = lists[TINGE_GC_ATOMIC];
TINGE_GC_EXPORT void **const GC_objfreelist_ptr = lists[TINGE_GC_NORMAL];
TINGE_GC_EXPORT void **const GC_uobjfreelist_ptr = lists[TINGE_GC_UNCOLLECTABLE];
TINGE_GC_EXPORT void **const GC_auobjfreelist_ptr = lists[TINGE_GC_ATOMIC_UNCOLLECTABLE];

void tinge_gc_free_lists_drop(void)
{
    memset(lists[TINGE_GC_ATOMIC], 0, sizeof *lists);
    memset(lists[TINGE_GC_NORMAL], 0, sizeof *lists);
}

/* Scanned, so that whatever the program puts on the lists stays. */
TINGE_GC_EXPORT void **GC_new_free_list(void)
{
    void **made = tinge_gc_allocate_uncollectable(sizeof *lists, TINGE_GC_UNCOLLECTABLE);

    if (!made)
        tinge_gc_abort("GC_new_free_list found no memory");
    return made;
}

/* For a caller that holds the lock, which nests. */
TINGE_GC_EXPORT void **GC_new_free_list_inner(void)
{
    return GC_new_free_list();
}
