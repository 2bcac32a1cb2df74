/* sanitizer.h: telling ThreadSanitizer of an ordering that is real but out of its sight, such as
 * one made inside liburcu, which is not instrumented. In other builds these are nothing. */
#ifndef TINGE_OS_SANITIZER_H
#define TINGE_OS_SANITIZER_H

#include <tingegc/base.h>

#ifdef TINGE_THREAD_SANITIZER_
#include <sanitizer/tsan_interface.h>
#define tinge_sanitizer_release(address) __tsan_release(address)
#define tinge_sanitizer_acquire(address) __tsan_acquire(address)
#else
#define tinge_sanitizer_release(address) ((void)(address))
#define tinge_sanitizer_acquire(address) ((void)(address))
#endif

#endif
