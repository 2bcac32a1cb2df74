/* lint-criterion.h: clang-tidy reads this before a test. Criterion's own assertion has so many
 * branches that the analyzer would spend its budget on those, and not on the test. */
#pragma clang system_header

#include <criterion/criterion.h>

#undef cr_assert_impl
#define cr_assert_impl(Fail, Condition, ...)                                                       \
    do {                                                                                           \
        if (!(Condition)) {                                                                        \
            char *cr_msg__ = NULL;                                                                 \
            int cr_shifted__ = 0;                                                                  \
            CR_EXPAND(CR_INIT_STATS_(cr_msg__, cr_shifted__, CR_VA_TAIL(__VA_ARGS__)));            \
            cr_asprintf_free(cr_msg__ - cr_shifted__);                                             \
            Fail();                                                                                \
        }                                                                                          \
    } while (0)
