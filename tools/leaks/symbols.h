/* symbols.h: functions, files and lines for the addresses in a stack, from libdw. */
#ifndef TINGE_TOOLS_LEAKS_SYMBOLS_H
#define TINGE_TOOLS_LEAKS_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>

#include "unaided/origins/findings.h"

/* What is not known is NULL or 0. The strings are never freed. */
typedef struct source_frame {
    const char *function, *file, *module;
    unsigned line;
    uint64_t offset;
    bool is_inlined;   /* into the next frame */
    bool is_allocator; /* malloc or the like, of which only the name is known */
} source_frame;

typedef struct source_stack {
    source_frame *frames;
    size_t count;
} source_stack;

/* Gives the next module its path, and returns its number, or that of an earlier one of that path.
 */
uint64_t symbols_add_module(const char *path);

/* A frame, after those that are inlined at it. It is never freed. */
const source_stack *symbols_describe_frame(tinge_found_frame place);

/* The caller frees the frames. */
source_stack symbols_describe(const tinge_found_stack *stack);

#endif
