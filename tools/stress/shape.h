/* shape.h: the kinds of object in a graph, one for each way to describe a type.
 *
 * Every shape is a run of words. Word 0 is the stamp, some words are slots, and the rest are data.
 * A stamp is odd, so that it is an immediate value in the one shape where word 0 is a slot. */
#ifndef TINGE_STRESS_SHAPE_H
#define TINGE_STRESS_SHAPE_H

#include <tingegc.h>

typedef enum shape {
    SHAPE_NODE,
    SHAPE_ALIGNED,
    SHAPE_RING, /* has a twin, to which only it refers and which refers back to it */
    SHAPE_BYTES,
    SHAPE_REFS,
    SHAPE_STRUCTS,
    SHAPE_FLEX,
    SHAPE_TRACED,
    SHAPE_RANGED,
    SHAPE_COUNT
} shape;

#define RING_TWIN_WORD 1
#define TWIN_BYTES 16

/* Words `first`, `first + stride` and so on, to the end of the object. */
typedef struct progression {
    uint8_t first, stride; /* a stride of 0: no words */
} progression;

typedef struct layout {
    const char *name;
    const tinge_type *type;
    progression slots, data;
} layout;

extern const layout layouts[SHAPE_COUNT];
extern const tinge_type twin_type;

static inline size_t progression_count(progression run, size_t words)
{
    return run.stride && words > run.first ? (words - run.first + run.stride - 1) / run.stride : 0;
}

static inline size_t progression_word(progression run, size_t index)
{
    return run.first + index * run.stride;
}

static inline tinge_ref *shape_slot(shape kind, void *object, size_t index)
{
    return (tinge_ref *)object + progression_word(layouts[kind].slots, index);
}

/* The size, no larger than `words` if that is possible, that an object of this shape can have. */
size_t shape_round_words(shape kind, size_t words);

/* What tinge_length() must say. */
size_t shape_length(shape kind, size_t words);

/* A safepoint. `words` must be rounded. */
void *shape_allocate(tinge_thread *t, shape kind, size_t words);

/* The heap that an object takes, header and rounding included. */
size_t shape_footprint_bytes(shape kind, size_t words);

/* Objects above the first size go on medium pages, and above the second on large ones. */
#define SMALL_LIMIT_BYTES ((size_t)256 << 10)
size_t medium_limit_bytes(void);

#endif
