#include "linked/threads/stack_roots.h"

#include "base/owner.h"
#include "linked/threads/ranges.h"
#include "os/memory.h"

#include <stdlib.h>

#define STACK_PREFETCH_BYTES (4 * TINGE_KIB)
#define COPY_WORDS (4 * TINGE_KIB / sizeof(uintptr_t))

/* A stack holds the sanitizers' red zones, and a blocked thread writes to it as it is read. */
#define READS_RAW_STACK __attribute__((no_sanitize("address", "thread")))

/* A frame is healed twice in every cycle, young or old, and on the program's time. In a stack too
 * deep for the cache, that takes as long as allocating a few hundred bytes. */
#define BYTES_A_FRAME 64
#define SHALLOW_BYTES (4096 * BYTES_A_FRAME)
#define BYTES_A_DEEP_FRAME 2560

TINGE_OF_HEAP static _Atomic size_t all_bytes_; /* relaxed: it only counts */
#define all_bytes TINGE_IN_HEAP(all_bytes_)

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

TINGE_ALWAYS_INLINE void visit_local(tinge_local *local, tinge_local_kind kind,
                                     tinge_local_fn *visit, void *argument)
{
    if (tinge_local_may_refer(*local, kind))
        visit(local, argument);
}

typedef struct visitor {
    tinge_local_fn *visit;
    void *argument;
    size_t bytes;
} visitor;

static void visit_mapped(void *local, tinge_local_kind kind, void *argument)
{
    visitor *self = argument;

    self->bytes += sizeof(tinge_local);
    visit_local(local, kind, self->visit, self->argument);
}

static size_t visit_range(tinge_range *range, tinge_local_fn *visit, void *argument)
{
    visitor mapped = { visit, argument, 0 };

    if (!tinge_range_is_plain(range)) {
        tinge_range_each_word(range, visit_mapped, &mapped);
        return mapped.bytes;
    }
    for (void **word = range->begin; word < range->end; word++, mapped.bytes += sizeof *word)
        visit_local((tinge_local *)word, TINGE_LOCAL_VALUE, visit, argument);
    return mapped.bytes;
}

/* Returns what it read, as tinge_stack_roots_bytes() counts. */
TINGE_ALWAYS_INLINE size_t visit_locals(tinge_context *context, const size_t *left,
                                        tinge_local_fn *visit, void *argument)
{
    size_t bytes = 0;

    for (const tinge_frame *frame = context->handle.frames_; frame && *left;
         frame = frame->outer_) {
        tinge_frame_shape shape = tinge_frame_shape_of(frame);

        __builtin_prefetch((const void *)((uintptr_t)frame + STACK_PREFETCH_BYTES));
        __builtin_prefetch(
            (const void *)((uintptr_t)frame + STACK_PREFETCH_BYTES + TINGE_CACHE_LINE_BYTES));
        TINGE_CHECK(shape.count_ <= 16 && frame->outer_ != frame,
                    "the frames are unbalanced: one was left by longjmp without "
                    "tinge_frames_restore()");
        for (uint32_t i = 0; i < shape.count_; i++)
            visit_local(tinge_frame_variable(frame, i), tinge_frame_kind(shape, i), visit,
                        argument);
        bytes += bytes < SHALLOW_BYTES ? BYTES_A_FRAME : BYTES_A_DEEP_FRAME;
    }
    for (tinge_range *range = context->ranges; range && *left; range = range->next_)
        bytes += visit_range(range, visit, argument);
    return bytes;
}

void tinge_context_each_local(tinge_context *context, tinge_local_fn *visit, void *argument)
{
    reckon(&context->local_bytes, visit_locals(context, &(const size_t){ 1 }, visit, argument));
}

void tinge_context_each_local_while(tinge_context *context, const size_t *left,
                                    tinge_local_fn *visit, void *argument)
{
    visit_locals(context, left, visit, argument);
}

READS_RAW_STACK static void visit_words(const tinge_local *words, size_t count,
                                        tinge_word_fn *visit, void *argument)
{
    for (size_t i = 0; i < count; i++) {
        uintptr_t word = tinge_local_address(((const volatile tinge_local *)words)[i]);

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
