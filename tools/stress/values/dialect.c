/* dialect.c: the list of dialects, and the words that each takes for references or does not. */
#include "dialect.h"

#include "run.h"

#include <errno.h>

#define LOWEST_PREFIX_BIT 47

#define DECLARE(mode)                                                                              \
    extern const dialect mode##_none, mode##_one_tag, mode##_tags, mode##_nan, mode##_offset
#define ROW(mode) &mode##_none, &mode##_one_tag, &mode##_tags, &mode##_nan, &mode##_offset

DECLARE(colored);
DECLARE(plain);
DECLARE(fixed);

const dialect *dialect_for(tinge_mode mode, encoding_id encoding)
{
    static const dialect *const all[][ENCODINGS] = { [TINGE_COLORED] = { ROW(colored) },
                                                     [TINGE_PLAIN] = { ROW(plain) },
                                                     [TINGE_FIXED] = { ROW(fixed) } };
    return all[mode][encoding];
}

/* A member of a set of tags: the first from `choice` on. */
static uint64_t tag_from(uint64_t set, uint64_t choice)
{
    while (!(set >> choice % 8 & 1))
        choice++;
    return choice % 8;
}

static uint64_t pointer_tags(const dialect *d)
{
    return d->encoding.tags ? d->encoding.tags : 1;
}

uint64_t dialect_tags(const dialect *d, uint64_t choice)
{
    return d->encoding.prefix | (choice & d->encoding.spare) | tag_from(pointer_tags(d), choice);
}

/* In the program's code and data, a library, malloc's memory, a stack and thread-local storage. */
void *outside_address(rng *random)
{
    const uintptr_t places[] = { (uintptr_t)outside_address, (uintptr_t)&this_run,
                                 (uintptr_t)this_run,        (uintptr_t)__builtin_frame_address(0),
                                 (uintptr_t)&errno,          (uintptr_t)random };
    return (void *)(places[rng_below(random, COUNT_OF(places))] & ~TINGE_IMMEDIATE_MASK);
}

/* With no encoding, only a low bit makes a word that is not an address safe. */
static uint64_t spoil_prefix(const dialect *d, rng *random, uint64_t word)
{
    uint64_t bit = 0;

    if (!d->encoding.tags)
        return word | 1;
    while (!(bit & ~d->encoding.spare))
        bit = UINT64_C(1) << rng_between(random, LOWEST_PREFIX_BIT, 63);
    return (word & ~bit) | (~d->encoding.prefix & bit);
}

uint64_t dialect_decoy(const dialect *d, rng *random, const void *near)
{
    uint64_t tags = dialect_tags(d, rng_next(random));
    uint64_t address = (uintptr_t)near;

    switch (rng_below(random, 8)) {
    case 0:
        return 0;
    case 1:
        return tags;
    case 2:
        return (uintptr_t)outside_address(random) | (rng_one_in(random, 2) ? tags : 0);
    case 3: /* an integer, or a double that is nearly zero */
        return d->encoding.prefix || !(pointer_tags(d) & 1) ? address : address | 1;
    case 4:
        return address | (tags & ~TINGE_IMMEDIATE_MASK) |
               tag_from(~pointer_tags(d), rng_next(random));
    case 5:
        return spoil_prefix(d, random, rng_next(random));
    default:
        return spoil_prefix(d, random, address | tags);
    }
}
