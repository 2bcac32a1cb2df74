/* versions_test.c: code that was made for other barriers is refused before it can run. */
#include "fixture.h"

TestSuite(versions, .timeout = 120);

#define REVISION ((uint64_t)1 << 56)

#define REFUSED(name, message, ...)                                                                \
    Test(versions, name)                                                                           \
    {                                                                                              \
        pid_t child = fork_captured();                                                             \
        if (child == 0) {                                                                          \
            __VA_ARGS__;                                                                           \
            _exit(0);                                                                              \
        }                                                                                          \
        assert_stopped(child, message);                                                            \
    }

static size_t mode_by_version(unsigned version)
{
    tinge_codegen_layout layout;

    start();
    if (version == 1)
        tinge_codegen_layout_get(&layout, sizeof layout);
    else
        tinge_codegen_layout_for(tinge_default_heap(), version, &layout, sizeof layout);
    return layout.mode;
}

/* These are the calls that such files' constructors make. */
REFUSED(a_file_for_the_first_library, "old.c was compiled with the headers of an older Tinge",
        tinge_declare_mode(TINGE_MODE, "old.c"))
REFUSED(a_file_of_an_earlier_revision, "old.c was compiled with the headers of an older Tinge",
        tinge_module_declare(&tinge_this_module_, TINGE_BUILD_ % REVISION, "old.c"))
REFUSED(a_file_of_a_later_revision, "new.c was compiled with the headers of a newer Tinge",
        tinge_module_declare(&tinge_this_module_, TINGE_BUILD_ + REVISION, "new.c"))

REFUSED(sequences_of_a_later_version, "versions 1 to 2, and not 3", mode_by_version(3))

#if TINGE_MODE == TINGE_FIXED
REFUSED(sequences_that_dirty_no_card, "no longer those of version 1", mode_by_version(1))
#else
Test(versions, the_first_sequences_still_hold)
{
    cr_assert_eq(mode_by_version(1), TINGE_MODE);
}
#endif
