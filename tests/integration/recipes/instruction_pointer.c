/* instruction_pointer.c: an interpreter's place in code that may move. */
#include <tingegc.h>

enum { STOP, ADD_ONE, COLLECT };

/* For code that moves: the pointer is an offset across each safepoint. */
static long run(tinge_thread *t, const uint8_t *code)
{
    TINGE_FRAME(t, code);
    long sum = 0;

    for (const uint8_t *next = code; *next != STOP; next++) {
        sum += *next == ADD_ONE;
        if (*next == COLLECT) {
            ptrdiff_t offset = next - code;

            tinge_collect_young(t); /* or any other safepoint */
            next = code + offset;
        }
    }
    return sum;
}

/* For code from tinge_alloc_unmoving(): the pointer needs nothing, while the code is kept alive. */
static long run_unmoving(tinge_thread *t, const uint8_t *code)
{
    TINGE_FRAME(t, code);
    long sum = 0;

    for (const uint8_t *next = tinge_unmoving_address(t, code); *next != STOP; next++) {
        sum += *next == ADD_ONE;
        if (*next == COLLECT)
            tinge_collect(t);
    }
    return sum;
}

#include "recipe.h"

#include <string.h>

int main(void)
{
    static const uint8_t program[] = { ADD_ONE, ADD_ONE, COLLECT, ADD_ONE, STOP };
    tinge_thread *t = start();
    void *code = memcpy(tinge_alloc_bytes(t, sizeof program), program, sizeof program);

    TINGE_FRAME(t, code);
    uintptr_t before = place_of(t, code);
    CHECK(run(t, code) == 3);
    CHECK_MOVED(t, code, before);

    code = tinge_alloc_unmoving(t, &tinge_bytes_type, sizeof program);
    memcpy(code, program, sizeof program);
    tinge_handle *handle = watch(t, code);
    code = NULL;
    CHECK(run_unmoving(t, tinge_handle_get(t, handle)) == 3);
    CHECK(tinge_handle_get(t, handle) && dies(t, handle));
}
