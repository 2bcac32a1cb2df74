/* check.h: stopping the program with a reason. Nothing here calls malloc. */
#ifndef TINGE_BASE_CHECK_H
#define TINGE_BASE_CHECK_H

#define TINGE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TINGE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TINGE_ALWAYS_INLINE static inline __attribute__((always_inline))

/* Initial-exec, since any other model may call malloc at a thread's first access. A library that
 * must load where no static storage is left has the compiler use TLS descriptors instead. */
#ifdef TINGE_TLS_DESCRIPTORS
#define TINGE_THREAD_LOCAL _Thread_local
#else
#define TINGE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#endif

/* Writes "tinge: fatal: ..." to stderr and aborts. */
__attribute__((noreturn, cold, format(printf, 1, 2))) void tinge_fatal(const char *format, ...);

/* Always on: stops misuse or corruption. */
#define TINGE_CHECK(condition, ...) (TINGE_LIKELY(condition) ? (void)0 : tinge_fatal(__VA_ARGS__))

/* On in builds with -Dasserts=true, and still compiled in the others. */
#define TINGE_ASSERT(condition, why)                                                               \
    TINGE_CHECK(!TINGE_ASSERTS || (condition), "%s:%d: %s", __FILE__, __LINE__, why)

#endif
