/* lsan.c: the calls that programs make to LeakSanitizer. What they keep from a report is kept from
 * collection too. */
#include "base/log.h"
#include "unaided/malloc/allocator.h"
#include "unaided/malloc/leaks/watcher.h"
#include "unaided/malloc/lent.h"
#include "unaided/malloc/root_regions.h"

#include <unistd.h>

#define LSAN_CALL(result, name, parameters)                                                        \
    TINGE_EXPORT result __lsan_##name parameters;                                                  \
    result __lsan_##name parameters

LSAN_CALL(void, ignore_object, (const void *inside))
{
    tinge_lend_for_good(inside);
}

LSAN_CALL(void, disable, (void))
{
    tinge_allocator_keep_new(1);
}

LSAN_CALL(void, enable, (void))
{
    if (tinge_malloc_self.keeps_new > 0)
        tinge_allocator_keep_new(-1);
    else if (tinge_policy.watcher)
        tinge_warn("__lsan_enable was ignored: this thread has no __lsan_disable to end");
}

LSAN_CALL(void, do_leak_check, (void))
{
    int status = tinge_leaks_check_early();

    if (status)
        _exit(status);
}

LSAN_CALL(int, do_recoverable_leak_check, (void))
{
    return tinge_leaks_check_now(false) == TINGE_LEAKS_FOUND;
}

static bool is_worth_noting(const void *start, size_t bytes)
{
    tinge_allocator_start();
    return !tinge_policy.is_passive && start && bytes;
}

LSAN_CALL(void, register_root_region, (const void *start, size_t bytes))
{
    if (is_worth_noting(start, bytes))
        TINGE_CHECK(tinge_root_regions_add(
                        (tinge_address_range){ (uintptr_t)start, (uintptr_t)start + bytes }),
                    "there is no memory to note a root region in");
}

LSAN_CALL(void, unregister_root_region, (const void *start, size_t bytes))
{
    if (is_worth_noting(start, bytes) && !tinge_root_regions_remove((tinge_address_range){
                                             (uintptr_t)start, (uintptr_t)start + bytes }))
        tinge_warn("__lsan_unregister_root_region was ignored: %zu bytes at %p are not registered",
                   bytes, start);
}
