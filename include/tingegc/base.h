/* base.h: the version, the mode, and the macros that the other headers are built from.
 *
 * Names that end in an underscore belong to the headers and may change in any release. */
#ifndef TINGEGC_BASE_H
#define TINGEGC_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TINGE_VERSION_MAJOR 0
#define TINGE_VERSION_MINOR 1
#define TINGE_VERSION_PATCH 0

#ifdef __cplusplus
#define TINGE_API extern "C" __attribute__((visibility("default")))
#else
#define TINGE_API __attribute__((visibility("default")))
#endif

#define TINGE_INLINE_ static inline __attribute__((always_inline, unused))
#define TINGE_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)

/* Spares a function with frames a cleanup for each such call. */
#define TINGE_NOTHROW_ __attribute__((nothrow))

/* The ordering of a read whose result is only followed as a pointer. The dependency orders it on
 * both architectures, but ThreadSanitizer cannot see one. gcc and clang announce it differently. */
#if defined(__SANITIZE_THREAD__)
#define TINGE_THREAD_SANITIZER_ 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TINGE_THREAD_SANITIZER_ 1
#endif
#endif
#ifdef TINGE_THREAD_SANITIZER_
#define TINGE_DEPENDENT_ __ATOMIC_ACQUIRE
#else
#define TINGE_DEPENDENT_ __ATOMIC_RELAXED
#endif

/* An access with that ordering or less. gcc takes even a relaxed atomic for a call that may change
 * any memory, and reads all of the caller's state again after it. A volatile access is the same
 * instruction. */
#ifdef TINGE_THREAD_SANITIZER_
#define TINGE_READ_(place, order) __atomic_load_n(&(place), order)
#define TINGE_WRITE_(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#else
#define TINGE_READ_(place, order) (*(const volatile __typeof__(place) *)&(place))
#define TINGE_WRITE_(place, value) ((void)(*(volatile __typeof__(place) *)&(place) = (value)))
#endif

/* The library's version, as "major.minor.patch". */
TINGE_API const char *tinge_version(void);

typedef unsigned tinge_mode;
#define TINGE_COLORED 1U
#define TINGE_PLAIN 2U
#define TINGE_FIXED 3U

/* TINGE_MODE is the mode that this file is being compiled in. It can be tested in #if. */
#if defined(TINGE_MODE_PLAIN) && defined(TINGE_MODE_FIXED)
#error "define at most one of TINGE_MODE_PLAIN and TINGE_MODE_FIXED"
#elif defined(TINGE_MODE_PLAIN)
#define TINGE_MODE TINGE_PLAIN
#elif defined(TINGE_MODE_FIXED)
#define TINGE_MODE TINGE_FIXED
#else
#define TINGE_MODE TINGE_COLORED
#endif

/* How the runtime tells a pointer from its other values. Define any of these alike in every file:
 *
 *   TINGE_POINTER_TAGS    bit n is set if a pointer's low three bits may be n; by default 1
 *   TINGE_POINTER_PREFIX  what a pointer's bits 47 to 63 hold, in place; by default 0
 *   TINGE_POINTER_SPARE   those of the same bits that may hold anything instead; by default 0
 *
 * A value refers to an object if it passes those tests, and what is left is an address in the heap.
 * With none of them, a value is an address, or has a low bit set. */
typedef uint64_t tinge_value;

typedef struct tinge_encoding {
    uint64_t tags; /* 0 if none of the macros is defined */
    uint64_t prefix;
    uint64_t spare;
} tinge_encoding;

#if defined(TINGE_POINTER_TAGS) || defined(TINGE_POINTER_PREFIX) || defined(TINGE_POINTER_SPARE)
#define TINGE_ENCODED_ 1
#else
#define TINGE_ENCODED_ 0
#endif

#ifdef TINGE_POINTER_TAGS
#define TINGE_TAGS_ ((uint64_t)(TINGE_POINTER_TAGS))
#else
#define TINGE_TAGS_ ((uint64_t)TINGE_ENCODED_)
#endif
#ifdef TINGE_POINTER_PREFIX
#define TINGE_PREFIX_ ((uint64_t)(TINGE_POINTER_PREFIX))
#else
#define TINGE_PREFIX_ ((uint64_t)0)
#endif
#ifdef TINGE_POINTER_SPARE
#define TINGE_SPARE_ ((uint64_t)(TINGE_POINTER_SPARE))
#else
#define TINGE_SPARE_ ((uint64_t)0)
#endif

/* Initialises a tinge_encoding to the one that this file is being compiled with. */
#define TINGE_ENCODING                                                                             \
    {                                                                                              \
        TINGE_TAGS_, TINGE_PREFIX_ & ~TINGE_SPARE_, TINGE_SPARE_                                   \
    }

#ifdef __cplusplus
#define TINGE_REQUIRE_ static_assert
#else
#define TINGE_REQUIRE_ __extension__ _Static_assert
#endif

TINGE_REQUIRE_(TINGE_TAGS_ <= 0xff && (TINGE_TAGS_ || !TINGE_ENCODED_),
               "TINGE_POINTER_TAGS is a set of the tags 0 to 7, as bits: from 0x01 to 0xff");
TINGE_REQUIRE_(!((TINGE_PREFIX_ | TINGE_SPARE_) << 17),
               "TINGE_POINTER_PREFIX and TINGE_POINTER_SPARE may use only bits 47 to 63");

/* Raised when code that was compiled from earlier headers would no longer be right. */
#define TINGE_REVISION_ 2U

/* A mode, an encoding and that revision together, as one number. */
#define TINGE_BUILD_OF_(mode, tags, prefix, spare)                                                 \
    ((uint64_t)(mode) | (tags) << 8 | ((prefix) & ~(spare)) >> 47 << 16 | (spare) >> 47 << 33 |    \
     (uint64_t)TINGE_REVISION_ << 56)
#define TINGE_BUILD_ TINGE_BUILD_OF_(TINGE_MODE, TINGE_TAGS_, TINGE_PREFIX_, TINGE_SPARE_)

/* Every file that includes this header declares its mode and encoding as it is loaded, to its
 * module: the executable or shared object that it is linked into. That is how the heaps which a
 * module starts get them, and how a mixture is refused. A file that uses no barrier or allocation
 * from the headers, such as one that loads Tinge with dlopen, can opt out by defining
 * TINGE_NO_MODE_CHECK. */
struct tinge_module_ {
    struct tinge_module_ *next_;
    uint64_t builds_[2]; /* the first that was declared, and any other */
    const char *files_[2];
};

TINGE_API void tinge_module_declare(struct tinge_module_ *in, uint64_t build, const char *file);
TINGE_API void tinge_module_retract(struct tinge_module_ *in);

/* What a file that was compiled for libtingegc.so.0 calls instead. It stops the program. */
TINGE_API void tinge_declare_mode(tinge_mode mode, const char *file);

#ifndef TINGE_NO_MODE_CHECK
#ifdef __cplusplus
extern "C" {
#endif
extern __attribute__((visibility("hidden"))) struct tinge_module_ tinge_this_module_;
/* NOLINTNEXTLINE(misc-definitions-in-headers): the linker keeps one for each module */
__attribute__((weak, visibility("hidden"))) struct tinge_module_ tinge_this_module_;
#ifdef __cplusplus
}
#endif

__attribute__((constructor(101))) static void tinge_declare_file_(void)
{
    tinge_module_declare(&tinge_this_module_, TINGE_BUILD_, __BASE_FILE__);
}

__attribute__((destructor(101))) static void tinge_retract_file_(void)
{
    tinge_module_retract(&tinge_this_module_);
}
#endif

#ifdef __cplusplus
struct tinge_seal_ {
    tinge_seal_() = default;
    tinge_seal_(const tinge_seal_ &) = delete;
    tinge_seal_ &operator=(const tinge_seal_ &) = delete;
};
#define TINGE_SEAL_ struct tinge_seal_
#else
#define TINGE_SEAL_ const char
#endif

/* A slot: a field, array element or root that refers to an object. Zero bits are null. Only a
 * barrier can use one: it is no pointer, and neither it nor a struct around it can be assigned. */
typedef union tinge_ref {
    uintptr_t bits_;
    TINGE_SEAL_ seal_;
} tinge_ref;

/* A slot that does not keep its object alive: see weak.h. */
typedef struct tinge_weak_ref {
    tinge_ref ref_;
} tinge_weak_ref;

#define TINGE_IMMEDIATE_MASK ((uintptr_t)7)

typedef struct tinge_heap tinge_heap;
typedef struct tinge_thread tinge_thread;

#define TINGE_PASTE_(a, b) a##b
#define TINGE_JOIN_(a, b) TINGE_PASTE_(a, b)

/* TINGE_EACH_(f, c, x0, x1, ...) is f(c, n - 1, x0) f(c, n - 2, x1) ..., for up to 16 values. */
#define TINGE_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, count, ...) count
#define TINGE_COUNT_AFTER_(...)                                                                    \
    TINGE_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, _)
#define TINGE_EACH_(f, ...)                                                                        \
    TINGE_JOIN_(TINGE_EACH_, TINGE_COUNT_AFTER_(__VA_ARGS__))(f, __VA_ARGS__)
#define TINGE_EACH_0(f, c)
#define TINGE_EACH_1(f, c, x) f(c, 0, x)
#define TINGE_EACH_2(f, c, x, ...) f(c, 1, x) TINGE_EACH_1(f, c, __VA_ARGS__)
#define TINGE_EACH_3(f, c, x, ...) f(c, 2, x) TINGE_EACH_2(f, c, __VA_ARGS__)
#define TINGE_EACH_4(f, c, x, ...) f(c, 3, x) TINGE_EACH_3(f, c, __VA_ARGS__)
#define TINGE_EACH_5(f, c, x, ...) f(c, 4, x) TINGE_EACH_4(f, c, __VA_ARGS__)
#define TINGE_EACH_6(f, c, x, ...) f(c, 5, x) TINGE_EACH_5(f, c, __VA_ARGS__)
#define TINGE_EACH_7(f, c, x, ...) f(c, 6, x) TINGE_EACH_6(f, c, __VA_ARGS__)
#define TINGE_EACH_8(f, c, x, ...) f(c, 7, x) TINGE_EACH_7(f, c, __VA_ARGS__)
#define TINGE_EACH_9(f, c, x, ...) f(c, 8, x) TINGE_EACH_8(f, c, __VA_ARGS__)
#define TINGE_EACH_10(f, c, x, ...) f(c, 9, x) TINGE_EACH_9(f, c, __VA_ARGS__)
#define TINGE_EACH_11(f, c, x, ...) f(c, 10, x) TINGE_EACH_10(f, c, __VA_ARGS__)
#define TINGE_EACH_12(f, c, x, ...) f(c, 11, x) TINGE_EACH_11(f, c, __VA_ARGS__)
#define TINGE_EACH_13(f, c, x, ...) f(c, 12, x) TINGE_EACH_12(f, c, __VA_ARGS__)
#define TINGE_EACH_14(f, c, x, ...) f(c, 13, x) TINGE_EACH_13(f, c, __VA_ARGS__)
#define TINGE_EACH_15(f, c, x, ...) f(c, 14, x) TINGE_EACH_14(f, c, __VA_ARGS__)
#define TINGE_EACH_16(f, c, x, ...) f(c, 15, x) TINGE_EACH_15(f, c, __VA_ARGS__)

#endif
