/* alloc.c: the calls of tingegc/alloc.h and tingegc/type.h. */
#include "linked/api/caller.h"
#include "telemetry/counters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tingegc/access.h>
#include <tingegc/alloc.h>

#define KNOWN_FLAGS (TINGE_TYPE_CHECKED | TINGE_TYPE_ALIGN_16 | TINGE_TYPE_REFERENCE_)
#define CLONE_STACK_WORDS 8

typedef char bytes;
typedef struct tinge_one_slot_ references;

const tinge_type tinge_bytes_type = TINGE_ARRAY_TYPE(bytes);
const tinge_type tinge_refs_type = TINGE_ARRAY_TYPE(references, slot);

static void check_fields(const char *name, const tinge_field *fields, size_t count,
                         size_t bytes_in_all)
{
    TINGE_CHECK(count <= TINGE_TYPE_MAX_FIELDS,
                "the type %s is malformed: it lists %zu fields, and the most is %d", name, count,
                TINGE_TYPE_MAX_FIELDS);
    for (size_t i = 0; i < count; i++) {
        TINGE_CHECK(fields[i].offset % TINGE_WORD_BYTES == 0,
                    "the type %s is malformed: the slot at offset %u is not aligned to 8", name,
                    fields[i].offset);
        TINGE_CHECK(
            fields[i].count &&
                fields[i].offset + fields[i].count * TINGE_WORD_BYTES <= bytes_in_all,
            "the type %s is malformed: %u slots at offset %u do not lie within its %zu bytes", name,
            fields[i].count, fields[i].offset, bytes_in_all);
    }
}

static void check_type(const tinge_type *type)
{
    TINGE_CHECK(type, "the type is NULL");
    TINGE_CHECK(type->size >= sizeof(tinge_type),
                "a type is malformed: its size member is %u, not sizeof(tinge_type)", type->size);
    TINGE_CHECK(type->name, "a type is malformed: it has no name");
    /* The fixed mode would take its objects' headers for the links of spare blocks. */
    TINGE_CHECK(!tinge_lies_in_heap(type),
                "the type %s lies in the heap: use malloc or static storage", type->name);
    TINGE_CHECK(!(type->flags & ~(uint32_t)KNOWN_FLAGS),
                "the type %s is malformed: it needs an alignment over 16, or has unknown flags",
                type->name);
    TINGE_CHECK(!type->trace_range || type->element_bytes,
                "the type %s is malformed: it has a trace_range function, but no elements",
                type->name);
    check_fields(type->name, type->fields, type->field_count, type->fixed_bytes);
    check_fields(type->name, type->element_fields, type->element_field_count, type->element_bytes);
    TINGE_CHECK(!type->element_field_count ||
                    (type->fixed_bytes | type->element_bytes) % TINGE_WORD_BYTES == 0,
                "the type %s is malformed: its elements' slots would not be aligned to 8",
                type->name);
}

void tinge_type_check(tinge_type *type)
{
    check_type(type);
    type->flags |= TINGE_TYPE_CHECKED;
}

static bool could_fit(const tinge_type *type, size_t length)
{
    size_t size;

    return !__builtin_mul_overflow(length, type->element_bytes, &size) &&
           !__builtin_add_overflow(size, type->fixed_bytes, &size) &&
           size <= tinge_config.max_heap_bytes - 2 * TINGE_WORD_BYTES;
}

void *tinge_alloc_slow(tinge_thread *t, const tinge_type *type, size_t length)
{
    tinge_context *context = tinge_caller(t, "tinge_alloc");
    int saved_errno = errno;
    void *object = NULL;

    if (!type || !(type->flags & TINGE_TYPE_CHECKED) || tinge_lies_in_heap(type) ||
        tinge_config.verify)
        check_type(type);
    TINGE_CHECK(!length || type->element_bytes,
                "tinge_alloc_array: the type %s has a fixed size, so the length must be 0",
                type->name);
    tinge_poll(t);
    if (could_fit(type, length))
        object = tinge_active_space->allocate(context, tinge_shape_for(type, length));
    if (!object)
        tinge_count(&tinge_counts.total.failed_allocations, 1);
    errno = object ? saved_errno : ENOMEM;
    return object;
}

typedef struct cloning {
    tinge_context *context;
    const char *original;
    char *copy;
    uint64_t *is_slot; /* a bit for each word */
} cloning;

static void clone_slot(tinge_ref *slot, void *argument)
{
    const cloning *job = argument;
    size_t offset = (size_t)((const char *)slot - job->original);
    size_t word = offset / TINGE_WORD_BYTES;

    job->is_slot[word / 64] |= (uint64_t)1 << (word % 64);
    tinge_active_space->store(job->context, (void *)(job->copy + offset),
                              tinge_active_space->load(job->context, slot));
}

/* A worker may already be scanning the copy, so no slot of it may ever hold bits that skipped the
 * barriers. The slots go first, and then the words around them. */
static void clone_payload(cloning *job, tinge_shape shape)
{
    tinge_object_visit((tinge_addr){ (uintptr_t)job->original }, shape, clone_slot, job);
    for (size_t word = 0; word < shape.payload_bytes / TINGE_WORD_BYTES; word++)
        if (!(job->is_slot[word / 64] >> (word % 64) & 1))
            memcpy(job->copy + word * TINGE_WORD_BYTES, job->original + word * TINGE_WORD_BYTES,
                   TINGE_WORD_BYTES);
}

void *tinge_clone(tinge_thread *t, const void *object)
{
    tinge_context *context = tinge_caller(t, __func__);
    tinge_shape shape = tinge_shape_of(tinge_object_argument(object, __func__));
    const tinge_type *type = shape.type;

    TINGE_CHECK(!(type->flags & TINGE_TYPE_REFERENCE_), "tinge_clone: a %s cannot be cloned",
                type->name);
    TINGE_FRAME(t, object);
    char *copy = tinge_alloc_slow(t, type, shape.length);
    if (!copy)
        return NULL;
    if (!type->field_count && !type->element_field_count && !tinge_type_is_traced(type))
        return memcpy(copy, object, shape.payload_bytes);

    int saved_errno = errno;
    uint64_t few[CLONE_STACK_WORDS] = { 0 };
    size_t map_words = shape.payload_bytes / TINGE_WORD_BYTES / 64 + 1;
    cloning job = { context, object, copy,
                    map_words <= CLONE_STACK_WORDS ? few : calloc(map_words, sizeof *few) };
    if (!job.is_slot)
        return NULL;
    clone_payload(&job, shape);
    if (job.is_slot != few)
        free(job.is_slot);
    errno = saved_errno;
    return copy;
}
