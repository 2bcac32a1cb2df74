/* probes.h: tries each kernel feature that the collector can use, in the way that it would. */
#ifndef TINGE_TOOLS_PROBES_H
#define TINGE_TOOLS_PROBES_H

typedef struct probe {
    const char *key; /* in the JSON */
    const char *title;
    const char *needs;
    const char *cost; /* of its absence */
    /* Returns NULL if the feature works, and otherwise the step that failed, with errno set, or
     * zero if there was no error. It runs in a process of its own, and releases nothing. */
    const char *(*attempt)(void);
} probe;

/* Ends with a zeroed row. */
extern const probe probes[];

#endif
