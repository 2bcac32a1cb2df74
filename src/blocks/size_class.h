/* size_class.h: the block sizes of the block heap.
 *
 * Sizes step by 16 bytes up to 256, then by an eighth of each power of two up to 32 KiB. A block
 * is aligned to the largest power of two that divides its size. Anything bigger is large, and has
 * a span to itself.
 *
 * The narrow classes lie between the smallest of those, and are aligned only to 8. The fixed mode
 * has them, since it knows what each type needs. No cache does. */
#ifndef TINGE_BLOCKS_SIZE_CLASS_H
#define TINGE_BLOCKS_SIZE_CLASS_H

#include <stddef.h>
#include <stdint.h>

#define TINGE_BLOCK_ALIGNMENT ((size_t)16)
#define TINGE_MAX_SMALL_BLOCK_BYTES ((size_t)32 << 10)

/* Small classes are numbered from 1. */
#define TINGE_LARGE_CLASS 0U
#define TINGE_SIZE_CLASSES 73U

/* The narrow ones, of 24 to 120 bytes, come after the rest. */
#define TINGE_NARROW_ALIGNMENT ((size_t)8)
#define TINGE_SPAN_CLASSES (TINGE_SIZE_CLASSES + 7U)

extern __attribute__((visibility("hidden")))
uint8_t tinge_size_classes[TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_BLOCK_ALIGNMENT + 1];

/* The same with the narrow classes, by a size in words. */
extern __attribute__((visibility("hidden")))
uint8_t tinge_span_classes[TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_NARROW_ALIGNMENT + 1];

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

/* These two are the same with the narrow classes. A multiple of 16 never gets one. */
static inline unsigned tinge_span_class_of(size_t bytes)
{
    return tinge_span_classes[(bytes + TINGE_NARROW_ALIGNMENT - 1) / TINGE_NARROW_ALIGNMENT];
}

static inline size_t tinge_span_class_bytes(unsigned size_class)
{
    if (size_class < TINGE_SIZE_CLASSES)
        return tinge_size_class_bytes(size_class);
    return (size_class - TINGE_SIZE_CLASSES + 1) * TINGE_BLOCK_ALIGNMENT + TINGE_NARROW_ALIGNMENT;
}

/* The smallest class that holds `bytes` at `alignment`, a power of two; or TINGE_LARGE_CLASS. */
unsigned tinge_size_class_aligned(size_t bytes, size_t alignment);

#endif
