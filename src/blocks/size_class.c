#include "blocks/size_class.h"
#include "base/owner.h"

#include <string.h>

TINGE_OF_PROCESS uint8_t
    tinge_size_classes[TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_BLOCK_ALIGNMENT + 1];
TINGE_OF_PROCESS uint8_t
    tinge_span_classes[TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_NARROW_ALIGNMENT + 1];

void tinge_size_classes_init(void)
{
    size_t filled = 0;

    /* Another heap's threads may be reading it. Heaps start one at a time. */
    if (tinge_size_classes[0])
        return;
    for (unsigned size_class = 1; size_class < TINGE_SIZE_CLASSES; size_class++) {
        size_t end = tinge_size_class_bytes(size_class) / TINGE_BLOCK_ALIGNMENT + 1;
        memset(&tinge_size_classes[filled], (int)size_class, end - filled);
        filled = end;
    }
    for (size_t words = 0; words < sizeof tinge_span_classes; words++)
        tinge_span_classes[words] = (uint8_t)tinge_size_class_of(words * TINGE_NARROW_ALIGNMENT);
    for (unsigned narrow = TINGE_SIZE_CLASSES; narrow < TINGE_SPAN_CLASSES; narrow++)
        tinge_span_classes[tinge_span_class_bytes(narrow) / TINGE_NARROW_ALIGNMENT] =
            (uint8_t)narrow;
}

unsigned tinge_size_class_aligned(size_t bytes, size_t alignment)
{
    if (bytes > TINGE_MAX_SMALL_BLOCK_BYTES || alignment > TINGE_MAX_SMALL_BLOCK_BYTES)
        return TINGE_LARGE_CLASS;

    unsigned size_class = tinge_size_class_of(bytes);
    while (tinge_size_class_bytes(size_class) & (alignment - 1))
        size_class++;
    return size_class;
}
