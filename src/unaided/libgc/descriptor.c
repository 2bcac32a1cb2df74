#include "unaided/libgc/descriptor.h"

#include "os/memory.h"
#include "unaided/libgc/lock.h"

#define WORD_BYTES sizeof(tinge_gc_word)
#define WORD_BITS (8 * WORD_BYTES)
#define SHORT_BITMAP_BITS (WORD_BITS - 2)

/* A bitmap that no word can hold is kept here, after its length in bits. Its descriptor has the
 * place in the low bits of its argument. */
#define STORE_WORDS ((size_t)1 << 21)

static struct {
    tinge_gc_word *words;
    _Atomic size_t count; /* it grows under the lock */
} store;

static void scan_word_if_in(tinge_scanner *scanner, uintptr_t at, tinge_address_range part)
{
    if (at >= part.start && at + WORD_BYTES <= part.end)
        tinge_scan_words(scanner, (const void *)at, WORD_BYTES);
}

static void scan_long_bitmap(tinge_scanner *scanner, size_t place, uintptr_t start,
                             tinge_address_range part)
{
    /* Acquire pairs with the release in keep_long_bitmap(). */
    size_t count = atomic_load_explicit(&store.count, memory_order_acquire);

    if (place >= count)
        return;

    const tinge_gc_word *bitmap = &store.words[place + 1];
    size_t bits = tinge_min(store.words[place], (count - place - 1) * WORD_BITS);
    for (size_t i = (part.start - start) / WORD_BYTES;
         i < bits && start + i * WORD_BYTES < part.end; i++)
        if (bitmap[i / WORD_BITS] >> i % WORD_BITS & 1)
            scan_word_if_in(scanner, start + i * WORD_BYTES, part);
}

void tinge_gc_descriptor_scan(tinge_scanner *scanner, tinge_gc_word descriptor,
                              tinge_address_range object, tinge_address_range part)
{
    tinge_gc_form form = tinge_gc_form_of(descriptor);

    if (form == TINGE_GC_LENGTH)
        object.end = object.start + tinge_min(descriptor, object.end - object.start);
    part.start = tinge_max(part.start, object.start);
    part.end = tinge_min(part.end, object.end);
    if (part.start >= part.end)
        return;

    if (form == TINGE_GC_BITMAP) {
        for (tinge_gc_word bits = descriptor & ~TINGE_GC_FORM_MASK; bits; bits &= bits - 1)
            scan_word_if_in(
                scanner, object.start + (WORD_BITS - 1 - (size_t)__builtin_ctzl(bits)) * WORD_BYTES,
                part);
    } else if (tinge_gc_is_long_bitmap(descriptor)) {
        scan_long_bitmap(scanner, (uint32_t)tinge_gc_argument_of(descriptor), object.start, part);
    } else {
        tinge_scan_words(scanner, (const void *)part.start, part.end - part.start);
    }
}

/* With no room left, the descriptor takes every word up to the last pointer. */
static tinge_gc_word keep_long_bitmap(const tinge_gc_word *bitmap, size_t bits)
{
    size_t words = (bits + WORD_BITS - 1) / WORD_BITS;
    tinge_gc_word descriptor = bits * WORD_BYTES;

    tinge_gc_lock();
    size_t place = atomic_load_explicit(&store.count, memory_order_relaxed);
    if (!store.words)
        store.words = tinge_meta_map(STORE_WORDS * WORD_BYTES);
    if (store.words && words < STORE_WORDS - place) {
        store.words[place] = bits;
        for (size_t i = 0; i < words; i++)
            store.words[place + 1 + i] = bitmap[i];
        /* Release pairs with the acquire in scan_long_bitmap(). */
        atomic_store_explicit(&store.count, place + 1 + words, memory_order_release);
        descriptor = tinge_gc_procedure_descriptor(TINGE_GC_LONG_BITMAP_PROCEDURE,
                                                   TINGE_GC_LONG_BITMAP_ARGUMENT + place);
    }
    tinge_gc_unlock();
    return descriptor;
}

TINGE_GC_EXPORT tinge_gc_word GC_make_descriptor(const tinge_gc_word *bitmap, size_t length)
{
    tinge_gc_word descriptor = TINGE_GC_BITMAP;
    size_t bits = 0;
    size_t pointers = 0;

    for (size_t i = 0; i < length; i++) {
        if (!(bitmap[i / WORD_BITS] >> i % WORD_BITS & 1))
            continue;
        bits = i + 1;
        pointers++;
        if (i < SHORT_BITMAP_BITS)
            descriptor |= (tinge_gc_word)1 << (WORD_BITS - 1 - i);
    }
    if (pointers == bits)
        return bits * WORD_BYTES;
    return bits <= SHORT_BITMAP_BITS ? descriptor : keep_long_bitmap(bitmap, bits);
}
