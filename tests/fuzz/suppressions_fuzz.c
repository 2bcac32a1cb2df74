/* suppressions_fuzz.c: the input is a file of suppressions, whose rules are then tried on a stack.
 */
#include "fuzz.h"
#include "leaks/suppressions.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char function[] = "parse_line(int)", file[] = "/a/src/b.c", module[] = "/lib/libz.so.1";
    source_frame frame = { .function = function, .file = file, .module = module };
    source_stack stack = { .frames = &frame, .count = 1 };
    int descriptor = memfd_create("suppressions", 0);
    char path[32];
    suppressions list;

    MUST(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (suppressions_read(path, &list)) {
        const suppression *match = suppressions_match(&list, &stack);

        MUST(!match || (size_t)(match - list.rules) < list.count);
        for (size_t i = 0; i < list.count; i++)
            MUST(list.rules[i].fields && list.rules[i].line > (i ? list.rules[i - 1].line : 0));
    }
    suppressions_free(&list);
    close(descriptor);
    return 0;
}
