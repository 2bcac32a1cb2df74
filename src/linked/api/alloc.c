/* alloc.c: the calls of tingegc/alloc.h and tingegc/type.h, but for copies. */
#include "linked/api/caller.h"
#include "linked/control/gauge.h"
#include "telemetry/counters.h"

#include <errno.h>
#include <tingegc/weak.h>

#define KNOWN_FLAGS (TINGE_TYPE_CHECKED | TINGE_TYPE_ALIGN_16 | TINGE_TYPE_REFERENCE_)

typedef char bytes;
typedef struct tinge_one_slot_ references;
typedef struct tinge_one_weak_slot_ weak_references;

const tinge_type tinge_bytes_type = TINGE_ARRAY_TYPE(bytes);
const tinge_type tinge_refs_type = TINGE_ARRAY_TYPE(references, slot);
const tinge_type tinge_weak_refs_type = TINGE_ARRAY_TYPE(weak_references, slot);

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
    /* The fixed mode would take its objects' headers for the links of spare blocks. A thread that
     * has entered no heap has none to ask. */
    TINGE_CHECK(!tinge_self || !tinge_lies_in_heap(type),
                "the type %s lies in the heap: use malloc or static storage", type->name);
    TINGE_CHECK(!(type->flags & ~(uint32_t)KNOWN_FLAGS),
                "the type %s is malformed: it needs an alignment over 16, or has unknown flags",
                type->name);
    TINGE_CHECK(!type->trace_range || type->element_bytes,
                "the type %s is malformed: it has a trace_range function, but no elements",
                type->name);
    check_fields(type->name, type->fields, type->field_count, type->fixed_bytes);
    check_fields(type->name, type->element_fields, type->element_field_count, type->element_bytes);
    TINGE_CHECK(!(type->weak_fields >> type->field_count) &&
                    !(type->weak_element_fields >> type->element_field_count),
                "the type %s is malformed: it calls a field weak that it does not list",
                type->name);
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

TINGE_ALWAYS_INLINE void *allocate(tinge_context *context, const tinge_type *type, size_t length,
                                   uintptr_t flags)
{
    int saved_errno = errno;
    void *object = NULL;

    if (!type || !(type->flags & TINGE_TYPE_CHECKED) || tinge_lies_in_heap(type) ||
        tinge_config.verify)
        check_type(type);
    TINGE_CHECK(!length || type->element_bytes,
                "tinge_alloc_array: the type %s has a fixed size, so the length must be 0",
                type->name);
    tinge_poll(&context->handle);
    if (could_fit(type, length)) {
        tinge_shape shape = tinge_shape_for(type, length);

        /* Before and after, since the wait for room may span a cycle. */
        size_t weak_bytes = type->weak_element_fields ? shape.payload_bytes : 0;
        shape.header |= flags;
        if (TINGE_UNLIKELY(weak_bytes))
            tinge_gauge_weak_array(weak_bytes);
        object = tinge_active_space->allocate(context, shape);
        if (TINGE_UNLIKELY(weak_bytes) && object)
            tinge_gauge_weak_array(weak_bytes);
    }
    if (!object)
        tinge_count(&tinge_counts.total.failed_allocations, 1);
    errno = object ? saved_errno : ENOMEM;
    return object;
}

void *tinge_alloc_slow(tinge_thread *t, const tinge_type *type, size_t length)
{
    return allocate(tinge_caller(t, "tinge_alloc"), type, length, 0);
}

void *tinge_alloc_unmoving_call(tinge_thread *t, const tinge_type *type, size_t length)
{
    return allocate(tinge_caller(t, "tinge_alloc_unmoving"), type, length, TINGE_HEADER_UNMOVING);
}

void *tinge_unmoving_address(tinge_thread *t, const void *object)
{
    tinge_caller(t, __func__);

    tinge_addr addr = tinge_object_argument(tinge_unbox((uintptr_t)object), __func__);
    tinge_shape shape = tinge_shape_of(addr);
    TINGE_CHECK(shape.header & TINGE_HEADER_UNMOVING,
                "%s: the %s did not come from tinge_alloc_unmoving()", __func__, shape.type->name);
    return tinge_addr_pointer(addr);
}

/* The mark may not have come to the object yet, as when a pin ends. */
void *tinge_unmoving_object(tinge_thread *t, const void *address)
{
    tinge_context *context = tinge_caller(t, __func__);
    tinge_addr addr = { (uintptr_t)address };
    TINGE_PRESERVE_ERRNO;

    TINGE_CHECK(
        tinge_is_pointer(addr.at) && tinge_heap_contains(addr.at) &&
            (__atomic_load_n(tinge_header_of(addr), __ATOMIC_RELAXED) & TINGE_HEADER_UNMOVING),
        "%s: %p is not the address of an unmoving object", __func__, address);
    tinge_active_space->unpin(context, addr);
    return tinge_active_space->local_of(addr);
}
