/* fixture.h: values in whichever encoding this is compiled with. */
#ifndef TINGE_TESTS_VALUES_FIXTURE_H
#define TINGE_TESTS_VALUES_FIXTURE_H

#include "../api/fixture.h"

/* The `n`th way, round and round, of tagging a pointer. */
static inline tinge_value tags_for(unsigned n)
{
    uint64_t low = TINGE_TAGS_ ?: 1;

    for (unsigned skip = n % (unsigned)__builtin_popcountll(low); skip; skip--)
        low &= low - 1;
    return TINGE_PREFIX_ | ((uint64_t)n << 47 & TINGE_SPARE_) | (unsigned)__builtin_ctzll(low);
}

static inline tinge_value tagged(const void *object, unsigned n)
{
    return (uintptr_t)object | tags_for(n);
}

static inline cell *cell_of(tinge_value value)
{
    return (cell *)(value & ~TINGE_TAG_BITS_);
}

/* A value that is no reference, and as like one to `object` as the encoding allows. */
static inline tinge_value lookalike(const void *object)
{
    if (TINGE_PREFIX_ || (TINGE_ENCODED_ && !(TINGE_TAGS_ & 1)))
        return (uintptr_t)object; /* a tiny double, or an integer */
    return (uintptr_t)object | (TINGE_ENCODED_ ? UINT64_C(1) << 49 : 1);
}

#define ASSERT_CELL(held, number, n)                                                               \
    do {                                                                                           \
        tinge_value seen = (held);                                                                 \
        cr_assert_eq(seen &TINGE_TAG_BITS_, tags_for(n));                                          \
        cr_assert_eq(tinge_type_of(cell_of(seen)), &cell_type);                                    \
        cr_assert_eq(cell_of(seen)->value, (long)(number));                                        \
    } while (0)

#endif
