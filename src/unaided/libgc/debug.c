/* debug.c: TINGE_GC_GUARDED is set once the guards are written, and taken off only under the lock.
 * So whoever holds that may check any block that has it. */
#include "unaided/libgc/debug.h"

#include "base/mix.h"
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/dumps.h"
#include "unaided/libgc/leaks.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"

#include <string.h>

#define GUARD_BYTE 0xfd
#define GUARD_BYTES 8

/* The guard after an object takes up to this much of what the block has to spare. */
#define LONGEST_GUARD_BYTES 64

#define DESCRIPTION_BYTES 512

typedef struct header {
    const char *file;
    size_t bytes;
    int line;
    uint32_t seal; /* of those three, which are trusted only if it is right */
    unsigned char guard[GUARD_BYTES];
    unsigned char object[];
} header;

_Static_assert(sizeof(header) % TINGE_BLOCK_ALIGNMENT == 0, "an object is aligned as a block is");

static _Atomic bool any_was_made;

TINGE_GC_EXPORT const size_t GC_debug_header_size = sizeof(header);

TINGE_GC_EXPORT size_t GC_get_debug_header_size(void)
{
    return sizeof(header);
}

TINGE_GC_EXPORT void GC_debug_register_displacement(size_t offset)
{
    GC_register_displacement(offset);
    GC_register_displacement(sizeof(header) + offset);
}

static header *header_of(tinge_block_id block)
{
    return (header *)tinge_block_start(block);
}

static uint32_t seal_of(const header *head)
{
    return (uint32_t)tinge_mix(tinge_mix((uintptr_t)head->file + (unsigned)head->line) +
                               head->bytes + (uintptr_t)head);
}

static size_t room_in(tinge_block_id block)
{
    return tinge_block_bytes(block) - sizeof(header);
}

static bool is_sealed(tinge_block_id block)
{
    return header_of(block)->seal == seal_of(header_of(block)) &&
           header_of(block)->bytes < room_in(block);
}

static size_t rear_guard_bytes(tinge_block_id block)
{
    return tinge_min(room_in(block) - header_of(block)->bytes, LONGEST_GUARD_BYTES);
}

/* What the program's handler gives for a refusal may be from elsewhere, and then gets no header. */
void *tinge_gc_debug_allocate(size_t bytes, tinge_block_kind kind, const char *file, int line)
{
    header *head =
        tinge_gc_allocate_any(tinge_gc_add_bytes(bytes, sizeof(header) + GUARD_BYTES), kind);
    tinge_block_id block;

    if (!tinge_gc_find(head, &block) || header_of(block) != head ||
        tinge_block_bytes(block) < tinge_gc_add_bytes(bytes, sizeof(header) + GUARD_BYTES))
        return head;
    if (!any_was_made) {
        GC_register_displacement(sizeof(header));
        tinge_conservative_end_plain_marks(true); /* which could undo a first flag */
        any_was_made = true;
    }
    *head = (header){ .file = file, .bytes = bytes, .line = line };
    head->seal = seal_of(head);
    memset(head->guard, GUARD_BYTE, sizeof head->guard);
    memset(head->object + bytes, GUARD_BYTE, rear_guard_bytes(block));
    tinge_gc_leaks_resize(block, bytes);
    tinge_block_set_flag(block, TINGE_GC_GUARDED, true);
    return head->object;
}

bool tinge_gc_is_debug_object(const void *address, tinge_block_id block)
{
    return tinge_block_has_flag(block, TINGE_GC_GUARDED) && address == header_of(block)->object;
}

void tinge_gc_debug_describe(tinge_block_id block, tinge_text *text)
{
    const header *head = header_of(block);

    tinge_text_add(text, "%s", tinge_gc_describe(block).text);
    if (tinge_block_has_flag(block, TINGE_GC_GUARDED) && is_sealed(block) && head->file)
        tinge_text_add(text, ", from %s:%d", head->file, head->line);
}

static const unsigned char *first_changed(const unsigned char *guard, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (guard[i] != GUARD_BYTE)
            return &guard[i];
    return NULL;
}

/* Prints a line if the block is damaged, and returns whether it is. */
static bool report_damage(tinge_block_id block)
{
    const header *head = header_of(block);

    if (!is_sealed(block)) {
        GC_err_printf("tinge: overwrite before the object at %p, whose header is smashed\n",
                      (const void *)head->object);
        return true;
    }

    const unsigned char *changed = first_changed(head->guard, sizeof head->guard);
    if (!changed)
        changed = first_changed(head->object + head->bytes, rear_guard_bytes(block));
    if (!changed)
        return false;

    char description[DESCRIPTION_BYTES];
    tinge_text text = tinge_text_in(description, sizeof description);

    tinge_gc_debug_describe(block, &text);
    GC_err_printf("tinge: overwrite at offset %td of the object at %p (%zu bytes, %s), whose guard "
                  "is smashed\n",
                  changed - head->object, (const void *)head->object, head->bytes, description);
    return true;
}

/* With the lock. Each object is reported once. */
static bool is_newly_damaged(tinge_block_id block)
{
    if ((tinge_block_read(block).both & (TINGE_GC_GUARDED | TINGE_GC_DAMAGED)) !=
            TINGE_GC_GUARDED ||
        !report_damage(block))
        return false;
    tinge_block_set_flag(block, TINGE_GC_DAMAGED, true);
    return true;
}

void tinge_gc_debug_unguard(tinge_block_id block)
{
    tinge_gc_lock();
    bool is_damaged = is_newly_damaged(block);
    tinge_block_set_flag(block, TINGE_GC_GUARDED, false);
    tinge_gc_unlock();
    if (is_damaged)
        tinge_gc_abort_if_asked("an object was overwritten");
}

static void check_span(tinge_span *span, void *any_is_damaged)
{
    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++) {
        if (!tinge_block_has_flag(block, TINGE_GC_GUARDED))
            continue;
        /* Pairs with the exchange that set the flag, and brings the guards. */
        atomic_thread_fence(memory_order_acquire);
        *(bool *)any_is_damaged |= is_newly_damaged(block);
    }
}

void tinge_gc_debug_check_all(void)
{
    bool any_is_damaged = false;

    if (any_was_made)
        tinge_gc_each_span(check_span, &any_is_damaged);
    if (any_is_damaged)
        tinge_gc_abort_if_asked("an object was overwritten");
}

#define ALLOCATOR(name, kind)                                                                      \
    TINGE_GC_EXPORT void *name(size_t bytes, const char *file, int line)                           \
    {                                                                                              \
        return tinge_gc_debug_allocate(bytes, kind, file, line);                                   \
    }

ALLOCATOR(GC_debug_malloc, TINGE_GC_NORMAL)
ALLOCATOR(GC_debug_malloc_ignore_off_page, TINGE_GC_NORMAL)
ALLOCATOR(GC_debug_malloc_stubborn, TINGE_GC_NORMAL)
ALLOCATOR(GC_debug_malloc_atomic, TINGE_GC_ATOMIC)
ALLOCATOR(GC_debug_malloc_atomic_ignore_off_page, TINGE_GC_ATOMIC)
ALLOCATOR(GC_debug_malloc_uncollectable, TINGE_GC_UNCOLLECTABLE)
ALLOCATOR(GC_debug_malloc_atomic_uncollectable, TINGE_GC_ATOMIC_UNCOLLECTABLE)

TINGE_GC_EXPORT void *GC_debug_generic_or_special_malloc(size_t bytes, int kind, const char *file,
                                                         int line)
{
    return tinge_gc_debug_allocate(bytes, tinge_gc_kind_checked(kind, __func__), file, line);
}

TINGE_GC_EXPORT char *GC_debug_strndup(const char *text, size_t most, const char *file, int line)
{
    size_t length = strnlen(text, most);
    char *copy = GC_debug_malloc_atomic(length + 1, file, line);

    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

TINGE_GC_EXPORT char *GC_debug_strdup(const char *text, const char *file, int line)
{
    return text ? GC_debug_strndup(text, strlen(text), file, line) : NULL;
}

TINGE_GC_EXPORT void GC_debug_free(void *object)
{
    GC_free(object);
}

/* It always moves, so that a stale pointer to the old object does not go on working. */
TINGE_GC_EXPORT void *GC_debug_realloc(void *object, size_t bytes, const char *file, int line)
{
    tinge_block_id block;

    if (!object)
        return GC_debug_malloc(bytes, file, line);
    if (!tinge_gc_find(object, &block) || !tinge_gc_is_debug_object(object, block))
        return GC_realloc(object, bytes);

    size_t old_bytes = is_sealed(block) ? header_of(block)->bytes : room_in(block);
    void *moved = bytes ? tinge_gc_debug_allocate(bytes, block.span->kind, file, line) : NULL;
    if (moved)
        memcpy(moved, object, tinge_min(bytes, old_bytes));
    if (moved || !bytes)
        GC_free(object);
    return moved;
}

TINGE_GC_EXPORT void *GC_debug_malloc_replacement(size_t bytes)
{
    return GC_debug_malloc(bytes, NULL, 0);
}

void *GC_debug_realloc_replacement(void *object, size_t bytes)
{
    return GC_debug_realloc(object, bytes, NULL, 0);
}
