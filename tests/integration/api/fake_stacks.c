/* fake_stacks.c: under AddressSanitizer, conservative stacks are `scanned` or `refused`, as the
 * argument says. After a refusal a heap with precise frames starts. */
#include <errno.h>
#include <string.h>
#include <tingegc.h>

__attribute__((noinline)) static void fill(tinge_thread *t, void *volatile *local)
{
    *local = tinge_alloc_bytes(t, 8);
}

/* A local whose address is taken is one that a fake stack would hold. */
static bool keeps_local(tinge_thread *t)
{
    void *volatile local = NULL;

    fill(t, &local);
    tinge_handle *weak = tinge_handle_create_weak(t, local);
    tinge_collect(t);
    return tinge_handle_get(t, weak) == local;
}

int main(int argc, char **argv)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.max_heap_bytes = (size_t)64 << 20;
    options.conservative_stacks = TINGE_ON;
    if (argc > 1 && strcmp(argv[1], "scanned") == 0)
        return tinge_init(&options) != 0 || !keeps_local(tinge_attach());
    if (tinge_init(&options) != -1 || errno != EINVAL)
        return 1;
    options.conservative_stacks = TINGE_OFF;
    return tinge_init(&options) != 0;
}
