/* findings.h: what a process hands to tinge-leak-report, on that program's standard input: a
 * header, the program's own rules, the modules' paths in PATH_MAX bytes each, and items until the
 * end. */
#ifndef TINGE_UNAIDED_ORIGINS_FINDINGS_H
#define TINGE_UNAIDED_ORIGINS_FINDINGS_H

#include <limits.h>
#include <stdint.h>

#define TINGE_FINDINGS_VERSION 4

/* The allocation function's, and 30 of its callers'. */
#define TINGE_LEAK_FRAMES 31

/* The helper's statuses. Any other is a failure. */
#define TINGE_REPORTER_CLEAN 0
#define TINGE_REPORTER_LEAKS 10
#define TINGE_REPORTER_BAD_RULES 11

typedef enum tinge_helper_task {
    TINGE_TASK_REPORT, /* the items are leaks */
    /* The items are frames. It overwrites the start of its input with a byte for each: 1 if a rule
     * matches it, and otherwise 0. */
    TINGE_TASK_MATCH
} tinge_helper_task;

/* A report at exit or on request has every leak so far. One in a cycle has only that cycle's. */
typedef enum tinge_occasion { TINGE_ON_REQUEST, TINGE_AT_EXIT, TINGE_IN_A_CYCLE } tinge_occasion;

typedef struct tinge_findings {
    uint32_t version;
    uint32_t task;
    uint32_t process;
    uint32_t module_count;
    uint32_t own_rules_bytes; /* from __lsan_default_suppressions */
    uint8_t occasion;
    uint8_t wants_json;
    uint8_t wants_empty_report;
    char program[NAME_MAX + 1];
    char report_path[PATH_MAX]; /* empty for stderr */
    char rules_path[PATH_MAX];  /* empty for none */
} tinge_findings;

/* The function that a program called for a block. */
typedef enum tinge_allocator {
    TINGE_BY_MALLOC,
    TINGE_BY_CALLOC,
    TINGE_BY_REALLOC,
    TINGE_BY_REALLOCARRAY,
    TINGE_BY_MEMALIGN,
    TINGE_BY_ALIGNED_ALLOC,
    TINGE_BY_POSIX_MEMALIGN,
    TINGE_BY_VALLOC,
    TINGE_BY_PVALLOC,
    TINGE_BY_NEW,
    TINGE_BY_NEW_ARRAY,
    TINGE_BY_GC_MALLOC,
    TINGE_ALLOCATORS
} tinge_allocator;

/* The module of a stack's first frame, whose offset is one of those. */
#define TINGE_ALLOCATOR_MODULE UINT32_MAX

typedef struct tinge_found_frame {
    uint64_t module; /* counted from 1; 0 is code that no file holds */
    uint64_t offset; /* of the call instruction's last byte */
} tinge_found_frame;

typedef struct tinge_found_stack {
    uint64_t count;
    tinge_found_frame frames[TINGE_LEAK_FRAMES];
} tinge_found_stack;

/* What the program has said of one block, such as its type. Empty if nothing. */
typedef struct tinge_leak_example {
    char text[192];
} tinge_leak_example;

typedef struct tinge_found_leak {
    uint64_t blocks, bytes;
    uint64_t is_indirect;
    tinge_found_stack stack;
    tinge_found_stack owner; /* that of the leak through which these are reached */
    tinge_leak_example example;
} tinge_found_leak;

#endif
