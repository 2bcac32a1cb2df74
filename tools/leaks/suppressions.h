/* suppressions.h: rules that name known leaks, to leave out of a report or to collect
 * (docs/leaks.md). */
#ifndef TINGE_TOOLS_LEAKS_SUPPRESSIONS_H
#define TINGE_TOOLS_LEAKS_SUPPRESSIONS_H

#include "leaks/symbols.h"

typedef struct suppression {
    char *text; /* as it was written */
    char *pattern;
    unsigned fields; /* those of a frame that it looks at */
    unsigned line;
    uint64_t blocks, bytes; /* for the caller to count in */
} suppression;

typedef struct suppressions {
    suppression *rules;
    size_t count;
} suppressions;

/* False, after naming each bad line on stderr, if the file cannot be used. */
bool suppressions_read(const char *path, suppressions *list);

/* The same for more rules in a text, which it changes. `source` is for the messages. */
bool suppressions_add(char *text, const char *source, suppressions *list);

void suppressions_free(suppressions *list);

/* The first rule that matches any frame, or NULL. */
suppression *suppressions_match(const suppressions *list, const source_stack *stack);

#endif
