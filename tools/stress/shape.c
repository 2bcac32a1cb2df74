/* shape.c: the types behind the shapes, and their sizes. */
#include "shape.h"

#include "run.h"

typedef struct node {
    uint64_t stamp;
    tinge_ref left, right;
} node;

typedef struct aligned {
    _Alignas(16) uint64_t stamp;
    tinge_ref left;
    uint64_t data;
    tinge_ref right;
} aligned;

typedef struct ring {
    uint64_t stamp;
    tinge_ref twin, children[2];
} ring;

typedef struct twin {
    tinge_ref ring;
} twin;

/* Three words, so that elements straddle cards and the parts that a large array is marked in. */
typedef struct element {
    uint64_t stamp_or_zero;
    uint64_t data;
    tinge_ref child;
} element;

typedef struct flex {
    uint64_t stamp;
    tinge_ref first, rest[];
} flex;

typedef struct traced {
    uint64_t stamp;
    tinge_ref words[]; /* a slot, a word of data, a slot... */
} traced;

typedef struct ranged {
    uint64_t stamp;
    tinge_ref first;
    struct {
        uint64_t data;
        tinge_ref child;
    } pairs[];
} ranged;

static void trace_alternate_words(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    traced *self = object;
    for (size_t i = 0; i < length; i += 2)
        visit(&self->words[i], context);
}

static void trace_pairs(void *object, size_t first, size_t end, tinge_visit_fn *visit,
                        void *context)
{
    ranged *self = object;
    if (first > 0)
        atomic_fetch_add_explicit(&this_run->traced_parts, 1, memory_order_relaxed);
    for (size_t i = first; i < end; i++)
        visit(&self->pairs[i].child, context);
}

static const tinge_type node_type = TINGE_TYPE(node, left, right);
static const tinge_type aligned_type = TINGE_TYPE(aligned, left, right);
static const tinge_type ring_type = TINGE_TYPE(ring, twin, children);
static const tinge_type structs_type = TINGE_ARRAY_TYPE(element, child);
static const tinge_type flex_type = TINGE_FLEX_TYPE(rest, (flex, first), TINGE_SLOTS);
static const tinge_type traced_type = TINGE_TRACED_FLEX_TYPE(traced, words, trace_alternate_words);
static const tinge_type ranged_type = TINGE_RANGED_FLEX_TYPE(pairs, (ranged, first), trace_pairs);
const tinge_type twin_type = TINGE_TYPE(twin, ring);

const layout layouts[SHAPE_COUNT] = {
    [SHAPE_NODE] = { "node", &node_type, .slots = { 1, 1 } },
    [SHAPE_ALIGNED] = { "aligned node", &aligned_type, .slots = { 1, 2 }, .data = { 2, 2 } },
    [SHAPE_RING] = { "ring", &ring_type, .slots = { 2, 1 } },
    [SHAPE_BYTES] = { "byte array", &tinge_bytes_type, .data = { 1, 1 } },
    [SHAPE_REFS] = { "reference array", &tinge_refs_type, .slots = { 1, 1 } },
    [SHAPE_STRUCTS] = { "struct array", &structs_type, .slots = { 2, 3 }, .data = { 1, 3 } },
    [SHAPE_FLEX] = { "flexible struct", &flex_type, .slots = { 1, 1 } },
    [SHAPE_TRACED] = { "traced struct", &traced_type, .slots = { 1, 2 }, .data = { 2, 2 } },
    [SHAPE_RANGED] = { "ranged struct", &ranged_type, .slots = { 1, 2 }, .data = { 2, 2 } },
};

size_t shape_round_words(shape kind, size_t words)
{
    const tinge_type *type = layouts[kind].type;
    if (!type->element_bytes)
        return type->fixed_bytes / 8;
    if (kind == SHAPE_RANGED)
        return words < 4 ? 4 : words - words % 2;
    if (words < 3)
        words = 3;
    return kind == SHAPE_STRUCTS ? words - words % 3 : words;
}

size_t shape_length(shape kind, size_t words)
{
    const tinge_type *type = layouts[kind].type;
    if (!type->element_bytes)
        return 0;
    return (uint32_t)(words * 8 - type->fixed_bytes) / (uint32_t)type->element_bytes;
}

void *shape_allocate(tinge_thread *t, shape kind, size_t words)
{
    switch (kind) {
    case SHAPE_NODE:
        return tinge_alloc(t, &node_type);
    case SHAPE_BYTES:
        return tinge_alloc_bytes(t, words * 8);
    case SHAPE_REFS:
        return tinge_alloc_refs(t, words);
    default:
        return tinge_alloc_array(t, layouts[kind].type, shape_length(kind, words));
    }
}

size_t medium_limit_bytes(void)
{
    size_t bytes = this_run->plan.max_heap_bytes / 32;
    if (bytes < SMALL_LIMIT_BYTES)
        return SMALL_LIMIT_BYTES;
    return bytes < 4 * MIB ? bytes : 4 * MIB;
}

size_t shape_footprint_bytes(shape kind, size_t words)
{
    bool short_header = kind == SHAPE_NODE || kind == SHAPE_RING;
    size_t bytes = words * 8 + (short_header ? 8 : 16) + (kind == SHAPE_RING ? TWIN_BYTES : 0);
    if (bytes <= SMALL_LIMIT_BYTES)
        return bytes;

    size_t unit = bytes <= medium_limit_bytes() ? 4 * KIB : 2 * MIB;
    return (bytes + unit - 1) / unit * unit;
}
