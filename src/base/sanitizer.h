/* sanitizer.h: working beside the sanitizers. */
#ifndef TINGE_BASE_SANITIZER_H
#define TINGE_BASE_SANITIZER_H

#include <tingegc/base.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
__attribute__((weak, visibility("default"))) void *__asan_get_current_fake_stack(void);
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *, size_t);
__attribute__((weak, visibility("default"))) void __lsan_unregister_root_region(const void *,
                                                                                size_t);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* LeakSanitizer looks for pointers in no mapping of ours unless it is told to. */
static inline void tinge_sanitizer_add_roots(const void *start, size_t bytes)
{
    if (__lsan_register_root_region)
        __lsan_register_root_region(start, bytes);
}

static inline void tinge_sanitizer_remove_roots(const void *start, size_t bytes)
{
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(start, bytes);
}

/* Whether the program runs under AddressSanitizer, and that keeps locals in frames of its own to
 * catch their use after a return. The library itself need not have been built with it. */
static inline bool tinge_sanitizer_has_fake_stacks(void)
{
    return __asan_get_current_fake_stack && __asan_get_current_fake_stack();
}

/* These tell ThreadSanitizer of an ordering that is real but out of its sight, such as one made
 * inside liburcu, which is not instrumented. In other builds they are nothing. */
#ifdef TINGE_THREAD_SANITIZER_
#include <sanitizer/tsan_interface.h>
#define tinge_sanitizer_release(address) __tsan_release(address)
#define tinge_sanitizer_acquire(address) __tsan_acquire(address)
#else
#define tinge_sanitizer_release(address) ((void)(address))
#define tinge_sanitizer_acquire(address) ((void)(address))
#endif

/* ThreadSanitizer forgets a thread as the last round of its key destructors begins. */
#ifdef TINGE_THREAD_SANITIZER_
#define TINGE_DESTRUCTOR_ROUNDS 3
#else
#define TINGE_DESTRUCTOR_ROUNDS 4
#endif

#endif
