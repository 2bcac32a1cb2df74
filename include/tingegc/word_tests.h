/* word_tests.h: the tests that the barriers make of a word. Nothing here is for programs to call.
 *
 * In all of them `tags` is that of the encoding, or 0. */
#ifndef TINGEGC_WORD_TESTS_H
#define TINGEGC_WORD_TESTS_H

#include <tingegc/thread.h>

/* A lone tag needs no test, since it is part of the masks. */
TINGE_INLINE_ bool tinge_tag_suits_(uint64_t tags, uintptr_t word)
{
    return !(tags & (tags - 1)) || (tags >> (word & TINGE_IMMEDIATE_MASK) & 1);
}

/* With no encoding, a word may be a reference if it is not an immediate value. With one the test is
 * exact. */
TINGE_INLINE_ bool tinge_may_refer_(uint64_t tags, const tinge_thread *t, tinge_value value)
{
    if (!tags)
        return !(value & TINGE_IMMEDIATE_MASK);
    return (value & t->reference_mask_) == t->reference_bits_ && tinge_tag_suits_(tags, value);
}

/* The rest are branches that leave a fast path, and so are seldom true.
 *
 * gcc inlines a function that is not declared inline only if that adds fewer than about 15
 * operations, cold ones included, so the tests of one barrier in C can keep a one-line accessor
 * out of line. It counts an inline asm as one. AArch64's conditional branches reach too short a
 * way to be written like this, clang has room to spare, and sanitizers must see the reads. */
#if defined(__x86_64__) && __GNUC__ >= 9 && !defined(__clang__) &&                                 \
    !defined(__SANITIZE_ADDRESS__) && !defined(TINGE_THREAD_SANITIZER_)
#define TINGE_BRANCH_(in_c, instructions, ...)                                                     \
    __extension__({                                                                                \
        __label__ taken, done;                                                                     \
        bool is_taken = false;                                                                     \
        __asm__ __inline__ goto(instructions " %l[taken]" : : __VA_ARGS__ : taken);                \
        goto done;                                                                                 \
    taken:                                                                                         \
        __attribute__((cold));                                                                     \
        is_taken = true;                                                                           \
    done:                                                                                          \
        is_taken;                                                                                  \
    })
#else
#define TINGE_BRANCH_(in_c, ...) TINGE_UNLIKELY_(in_c)
#endif

#define TINGE_COMPARE_ "mov {%0, %%r11|r11, %0}; and {%1, %%r11|r11, %1}; cmp {%2, %%r11|r11, %2}; "

TINGE_INLINE_ bool tinge_has_any_(uintptr_t word, const uintptr_t *mask)
{
    return TINGE_BRANCH_(word & *mask, "test {%0, %1|%1, %0}; jnz", "r"(word), "m"(*mask) : "cc");
}

/* Whether the word differs from a reference in the bits of `mask`. */
TINGE_INLINE_ bool tinge_differs_(uint64_t tags, const tinge_thread *t, uintptr_t word,
                                  const uintptr_t *mask)
{
    if (!tags)
        return tinge_has_any_(word, mask);
    return TINGE_BRANCH_((word & *mask) != t->reference_bits_, TINGE_COMPARE_ "jne", "r"(word),
                         "m"(*mask), "m"(t->reference_bits_)
                         : "cc", "r11") ||
           !tinge_tag_suits_(tags, word);
}

/* tinge_may_refer_(), of a word that has left a fast path. */
TINGE_INLINE_ bool tinge_refers_after_all_(uint64_t tags, const tinge_thread *t, uintptr_t word)
{
    if (!tags)
        return TINGE_BRANCH_(!(word & TINGE_IMMEDIATE_MASK), "test {$7, %b0|%b0, 7}; jz", "r"(word)
                             : "cc");
    return TINGE_BRANCH_((word & t->reference_mask_) == t->reference_bits_, TINGE_COMPARE_ "je",
                         "r"(word), "m"(t->reference_mask_), "m"(t->reference_bits_)
                         : "cc", "r11") &&
           tinge_tag_suits_(tags, word);
}

#endif
