/* stack_maps.c: frames whose pointers a compiler has listed for each place that makes a call. */
#include <tingegc.h>

/* What the compiler wrote down for one such place. */
typedef struct call_site {
    size_t words;      /* in the frame */
    uint64_t pointers; /* bit i: word i holds one that is still needed */
} call_site;

/* Here a frame begins with its call site. Machine code would look that up by return address. */
static void walk(tinge_range *frames, tinge_local_visit_fn *visit, void *context)
{
    for (void **frame = frames->begin; frame < frames->end;) {
        const call_site *site = frame[0];

        for (size_t i = 1; i < site->words; i++)
            if (site->pointers >> i & 1)
                visit(&frame[i], TINGE_LOCAL_POINTER, context);
        frame += site->words;
    }
}

/* Compiled code sets the bounds before it calls anything that may be a safepoint. */
static void add_compiled_frames(tinge_thread *t, tinge_range *frames)
{
    tinge_range_add_mapped(t, frames, walk);
}

#include "recipe.h"

int main(void)
{
    static call_site early = { 3, 1 << 1 }, late = { 3, 0 }, inner = { 4, 1 << 3 };
    tinge_thread *t = start();
    void *stack[7] = { &early, NULL, NULL, &inner };
    tinge_range frames = { .begin = stack, .end = stack + 7 };

    add_compiled_frames(t, &frames);
    stack[1] = new_number(t, 1);
    stack[6] = new_number(t, 2);
    tinge_handle *outers = watch(t, stack[1]), *inners = watch(t, stack[6]);
    void *unlisted = stack[2] = stack[1];
    CHECK_SURVIVES(t, outers, stack[1]);
    CHECK(stack[2] == unlisted);

    stack[0] = &late;
    CHECK(dies(t, outers) && tinge_handle_get(t, inners) == stack[6]);
    CHECK(((number *)stack[6])->value == 2);
    tinge_range_remove(t, &frames);
}
