/* clone.c: copying an object through the barriers. */
#include "linked/api/caller.h"
#include "linked/references/readers.h"
#include "linked/threads/value_stack.h"

#include <stdlib.h>
#include <string.h>
#include <tingegc/alloc.h>

#define FEW_MAP_WORDS 8

typedef struct cloning {
    tinge_context *context;
    const tinge_type *type;
    const char *original;
    char *copy;
    size_t bytes;
    uint64_t *is_slot; /* a bit for each word */
} cloning;

static void clone_slot(tinge_ref *slot, void *argument)
{
    const cloning *job = argument;
    size_t offset = (size_t)((const char *)slot - job->original);
    size_t word = offset / TINGE_WORD_BYTES;

    if (offset >= job->bytes)
        return;
    job->is_slot[word / 64] |= (uint64_t)1 << (word % 64);
    if (!tinge_slot_read(slot))
        return;

    bool is_weak = tinge_type_has_weak_slots(job->type) && tinge_type_is_weak_at(job->type, offset);
    tinge_active_space->store(job->context, (void *)(job->copy + offset),
                              is_weak ? tinge_weak_get_value(job->context, slot)
                                      : tinge_active_space->load(job->context, slot));
}

/* A worker may already be scanning the copy, so no slot of it may ever hold bits that skipped the
 * barriers. The slots go first, and then the words around them. */
static void clone_payload(cloning *job, tinge_shape shape)
{
    tinge_addr original = { (uintptr_t)job->original };

    tinge_object_visit_range(original, shape, 0, original.at + job->bytes, clone_slot, job);
    tinge_object_visit_traced(original, shape, clone_slot, job);
    for (size_t at = 0, word = 0; at < job->bytes; at += TINGE_WORD_BYTES, word++) {
        if (job->is_slot[word / 64] >> (word % 64) & 1)
            continue;
        if (job->bytes - at >= TINGE_WORD_BYTES)
            memcpy(job->copy + at, job->original + at, TINGE_WORD_BYTES);
        else
            memcpy(job->copy + at, job->original + at, job->bytes - at);
    }
}

static void *copy_of(tinge_context *context, const void *object, tinge_shape shape, size_t length,
                     const char *call)
{
    tinge_thread *t = &context->handle;
    const tinge_type *type = shape.type;
    size_t bytes = type->fixed_bytes + tinge_min(length, shape.length) * type->element_bytes;

    TINGE_CHECK(!(type->flags & TINGE_TYPE_REFERENCE_) && type != &tinge_stack_type,
                "%s: a %s cannot be cloned", call, type->name);
    TINGE_FRAME(t, object);
    char *copy = shape.header & TINGE_HEADER_UNMOVING ? tinge_alloc_unmoving_call(t, type, length)
                                                      : tinge_alloc_slow(t, type, length);
    if (!copy)
        return NULL;
    if (!type->field_count && !type->element_field_count && !tinge_type_is_traced(type))
        return memcpy(copy, object, bytes);

    int saved_errno = errno;
    uint64_t few[FEW_MAP_WORDS] = { 0 };
    size_t map_words = bytes / TINGE_WORD_BYTES / 64 + 1;
    cloning job = { context, type,
                    object,  copy,
                    bytes,   map_words <= FEW_MAP_WORDS ? few : calloc(map_words, sizeof *few) };
    if (!job.is_slot)
        return NULL;
    clone_payload(&job, shape);
    if (job.is_slot != few)
        free(job.is_slot);
    errno = saved_errno;
    return copy;
}

void *tinge_clone(tinge_thread *t, const void *object)
{
    tinge_context *context = tinge_caller(t, __func__);
    const void *bare = tinge_unbox((uintptr_t)object);
    tinge_shape shape = tinge_shape_of(tinge_object_argument(bare, __func__));

    return copy_of(context, bare, shape, shape.length, __func__);
}

void *tinge_resize(tinge_thread *t, const void *object, size_t length)
{
    tinge_context *context = tinge_caller(t, __func__);
    const void *bare = tinge_unbox((uintptr_t)object);
    tinge_shape shape = tinge_shape_of(tinge_object_argument(bare, __func__));

    TINGE_CHECK(shape.type->element_bytes, "tinge_resize: the type %s has a fixed size",
                shape.type->name);
    return copy_of(context, bare, shape, length, __func__);
}
