/* debuggee.c: keeps 16 MiB through some cycles, for the tools of debuggers_test.sh to watch. */
#include <stdio.h>
#include <string.h>
#include <tingegc.h>

#define ITEMS 4096
#define ITEM_BYTES 4096

/* The debugger stops here. */
__attribute__((noinline)) static void at_rest(void)
{
    puts("at rest");
}

int main(int argc, char **argv)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.mode = argc > 1 && strcmp(argv[1], "colored") == 0 ? TINGE_COLORED
                   : argc > 1 && strcmp(argv[1], "plain") == 0 ? TINGE_PLAIN
                                                               : TINGE_FIXED;
    if (tinge_init(&options) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    tinge_ref *items = tinge_alloc_slow(t, &tinge_refs_type, ITEMS);
    TINGE_FRAME(t, items);

    for (size_t i = 0; i < ITEMS; i++) {
        char *item = tinge_alloc_slow(t, &tinge_bytes_type, ITEM_BYTES);

        (void)snprintf(item, ITEM_BYTES, "\nitem %zu is live\n", i);
        tinge_store_call(t, &items[i], item);
    }
    tinge_collect(t);
    tinge_trim(t);
    at_rest();
    return strcmp(tinge_load_call(t, &items[7]), "\nitem 7 is live\n") != 0;
}
