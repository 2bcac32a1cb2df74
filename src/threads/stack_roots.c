#include "threads/stack_roots.h"

#include "heap/address.h"
#include "os/memory.h"

#include <stdlib.h>

#define COPY_WORDS (4 * TINGE_KIB / sizeof(uintptr_t))

/* A stack holds the sanitizers' red zones, and a blocked thread writes to it as it is read. */
#define READS_RAW_STACK __attribute__((no_sanitize("address", "thread")))

/* A frame is healed twice in every cycle, young or old, and on the program's time. */
#define BYTES_A_FRAME 256

static _Atomic size_t all_bytes; /* relaxed: it only counts */

static void reckon(size_t *part, size_t bytes)
{
    if (bytes != *part)
        atomic_fetch_add_explicit(&all_bytes, bytes - *part, memory_order_relaxed);
    *part = bytes;
}

size_t tinge_stack_roots_bytes(void)
{
    return atomic_load_explicit(&all_bytes, memory_order_relaxed);
}

void tinge_stack_roots_forget(tinge_context *context)
{
    reckon(&context->local_bytes, 0);
    reckon(&context->word_bytes, 0);
}

static void visit_local(tinge_local *local, bool never_immediate, tinge_local_fn *visit,
                        void *argument)
{
    if (*local && (never_immediate || !(*local & TINGE_IMMEDIATE_MASK)))
        visit(local, argument);
}

void tinge_context_each_local(tinge_context *context, tinge_local_fn *visit, void *argument)
{
    size_t bytes = 0;

    for (const tinge_frame *frame = context->handle.frames_; frame; frame = frame->outer_) {
        tinge_local *const *variables = (tinge_local *const *)(frame + 1);

        TINGE_CHECK(frame->count_ <= 16 && frame->outer_ != frame,
                    "the frames are unbalanced: one was left by longjmp without "
                    "tinge_frames_restore()");
        for (uint32_t i = 0; i < frame->count_; i++)
            visit_local(variables[i], frame->unaligned_ >> (frame->count_ - 1 - i) & 1, visit,
                        argument);
        bytes += BYTES_A_FRAME;
    }
    for (const tinge_range *range = context->ranges; range; range = range->next_)
        for (void **word = range->begin; word < range->end; word++, bytes += sizeof *word)
            visit_local((tinge_local *)word, false, visit, argument);
    reckon(&context->local_bytes, bytes);
}

READS_RAW_STACK static void visit_words(const tinge_local *words, size_t count,
                                        tinge_word_fn *visit, void *argument)
{
    for (size_t i = 0; i < count; i++) {
        uintptr_t word = ((const volatile tinge_local *)words)[i];

        if (tinge_heap_contains(word))
            visit(word, argument);
    }
}

void tinge_context_each_stack_word(tinge_context *context, tinge_word_fn *visit, void *argument)
{
    const tinge_stack_image *image = &context->stack;

    if (!image->copy)
        return;
    visit_words(image->registers.words, sizeof image->registers / sizeof(uintptr_t), visit,
                argument);
    visit_words(image->copy, image->copy_words, visit, argument);
    visit_words((const tinge_local *)image->rest, (image->high - image->rest) / sizeof(uintptr_t),
                visit, argument);
    reckon(&context->word_bytes, image->high - image->rest + image->copy_words * sizeof(uintptr_t));
}

bool tinge_stack_image_init(tinge_stack_image *image, uintptr_t low, uintptr_t high)
{
    high -= high % sizeof(uintptr_t);
    *image = (tinge_stack_image){
        .low = low,
        .high = high,
        .rest = high,
        .copy = malloc(COPY_WORDS * sizeof(uintptr_t)),
    };
    return image->copy != NULL;
}

READS_RAW_STACK void tinge_stack_image_take(tinge_stack_image *image)
{
    uintptr_t top = tinge_registers_capture(&image->registers);

    TINGE_CHECK(top >= image->low && top < image->high,
                "a handle was used on a stack that is not its own: with conservative stacks, each "
                "needs a handle from tinge_fiber_create()");
    image->copy_words = tinge_min(COPY_WORDS, (image->high - top) / sizeof(uintptr_t));
    image->rest = top + image->copy_words * sizeof(uintptr_t);
    for (size_t i = 0; i < image->copy_words; i++)
        image->copy[i] = ((const volatile tinge_local *)top)[i];
}
