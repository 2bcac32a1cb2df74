/* mix.h: spreading the bits of a word, for hashes. */
#ifndef TINGE_BASE_MIX_H
#define TINGE_BASE_MIX_H

#include <stdint.h>

static inline uint64_t tinge_mix(uint64_t word)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

    word = (word ^ (word >> 32)) * golden_ratio;
    word = (word ^ (word >> 29)) * golden_ratio;
    return word ^ (word >> 32);
}

#endif
