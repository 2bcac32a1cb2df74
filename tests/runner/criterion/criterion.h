/* criterion.h: the part of Criterion's interface that the tests use, for sanitized builds.
 *
 * Criterion's own runner shares memory with each test at an address that ThreadSanitizer reserves,
 * and so cannot start under it. It also forks among threads, which no sanitizer's malloc is safe
 * for. Here an expectation that fails ends its test, as an assertion does.
 */
#ifndef TINGE_TESTS_RUNNER_CRITERION_H
#define TINGE_TESTS_RUNNER_CRITERION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef struct runner_entry {
    const char *suite;
    const char *name; /* NULL in the entry of a suite */
    void (*run)(void);
    void (*init)(void);
    void (*fini)(void);
    int signal;
    int exit_code;
    double timeout; /* ignored: the runner has one for all */
    bool disabled;
    struct runner_entry *next;
} runner_entry;

void runner_add(runner_entry *entry);
_Noreturn void runner_skip(void);
__attribute__((format(printf, 3, 4))) _Noreturn void runner_fail(const char *file, int line,
                                                                 const char *format, ...);

#define RUNNER_ENTRY(id, ...)                                                                      \
    static runner_entry id##_entry = { __VA_ARGS__ };                                              \
    __attribute__((constructor)) static void id##_add(void)                                        \
    {                                                                                              \
        runner_add(&id##_entry);                                                                   \
    }

#define TestSuite(group, ...)                                                                      \
    RUNNER_ENTRY(group, .suite = #group, __VA_ARGS__) extern int runner_takes_a_semicolon

#define Test(group, test, ...)                                                                     \
    static void group##_##test##_run(void);                                                        \
    RUNNER_ENTRY(group##_##test, .suite = #group, .name = #test, .run = group##_##test##_run,      \
                 __VA_ARGS__)                                                                      \
    static void group##_##test##_run(void)

#define cr_skip_test(...) runner_skip()
#define cr_assert_fail(...) runner_fail(__FILE__, __LINE__, "failed. " __VA_ARGS__)
#define cr_assert(condition, ...) ((condition) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_assert_not(condition, ...) cr_assert(!(condition), __VA_ARGS__)
#define cr_assert_null(pointer, ...) cr_assert((pointer) == NULL, __VA_ARGS__)
#define cr_assert_not_null(pointer, ...) cr_assert((pointer) != NULL, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_assert_geq(a, b, ...) cr_assert((a) >= (b), __VA_ARGS__)
#define cr_assert_float_eq(a, b, most, ...)                                                        \
    cr_assert(__builtin_fabs((a) - (b)) <= (most), __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_str_empty(text, ...) cr_assert(!*(text), __VA_ARGS__)

#define cr_expect cr_assert
#define cr_expect_not cr_assert_not
#define cr_expect_eq cr_assert_eq
#define cr_expect_neq cr_assert_neq
#define cr_expect_lt cr_assert_lt
#define cr_expect_leq cr_assert_leq
#define cr_expect_gt cr_assert_gt
#define cr_expect_geq cr_assert_geq

#endif
