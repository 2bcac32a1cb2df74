#include "leaks/stack.h"

#include <stdlib.h>
#include <string.h>

#include "leaks/report.h"
#include "leaks/symbols.h"

/* The inline barriers, and the rest of a library that is linked statically. */
static bool is_tinges(const source_frame *frame)
{
    return (frame->function && strncmp(frame->function, "tinge_", strlen("tinge_")) == 0) ||
           (frame->file &&
            (strstr(frame->file, "src/linked/") || strstr(frame->file, "src/testing/backtrace.c") ||
             strstr(frame->file, "src/work/crew.c")));
}

void stack_print(char **words)
{
    size_t printed = 0;

    for (; words[0] && words[1]; words += 2) {
        const source_stack *sources = symbols_describe_frame((tinge_found_frame){
            .module = symbols_add_module(words[0]), .offset = strtoull(words[1], NULL, 16) });

        for (const source_frame *frame = sources->frames; frame < sources->frames + sources->count;
             frame++) {
            if (printed || !is_tinges(frame))
                report_print_frame(printed++, frame, stderr);
            if (frame->function && strcmp(frame->function, "main") == 0)
                return;
        }
    }
}
