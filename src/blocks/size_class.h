/* size_class.h: the block sizes of the fixed space.
 *
 * Sizes step by 16 bytes up to 256, then by an eighth of each power of two up to 32 KiB. A block
 * is aligned to the largest power of two that divides its size. Anything bigger is large, and has
 * a span to itself. */
#ifndef TINGE_BLOCKS_SIZE_CLASS_H
#define TINGE_BLOCKS_SIZE_CLASS_H

#include <stddef.h>
#include <stdint.h>

#define TINGE_BLOCK_ALIGNMENT ((size_t)16)
#define TINGE_MAX_SMALL_BLOCK_BYTES ((size_t)32 << 10)

/* Small classes are numbered from 1. */
#define TINGE_LARGE_CLASS 0U
#define TINGE_SIZE_CLASSES 73U

extern __attribute__((visibility("hidden")))
uint8_t tinge_size_classes[TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_BLOCK_ALIGNMENT + 1];

void tinge_size_classes_init(void);

/* The smallest class that holds `bytes`, which is at most TINGE_MAX_SMALL_BLOCK_BYTES. */
static inline unsigned tinge_size_class_of(size_t bytes)
{
    return tinge_size_classes[(bytes + TINGE_BLOCK_ALIGNMENT - 1) / TINGE_BLOCK_ALIGNMENT];
}

static inline size_t tinge_size_class_bytes(unsigned size_class)
{
    if (size_class <= 16)
        return size_class * TINGE_BLOCK_ALIGNMENT;
    return (size_t)(8 + size_class % 8) << (size_class / 8 + 3);
}

/* The smallest class that holds `bytes` at `alignment`, a power of two; or TINGE_LARGE_CLASS. */
unsigned tinge_size_class_aligned(size_t bytes, size_t alignment);

#endif
