/* findings.h: what a watched process hands to tinge-leak-report, on that program's standard input:
 * a header, the modules' paths in PATH_MAX bytes each, and leaks until the end. */
#ifndef TINGE_PRELOAD_LEAKS_FINDINGS_H
#define TINGE_PRELOAD_LEAKS_FINDINGS_H

#include <limits.h>
#include <stdint.h>

#define TINGE_FINDINGS_VERSION 1
#define TINGE_LEAK_FRAMES 30

/* The reporter's statuses. Any other is a failure. */
#define TINGE_REPORTER_CLEAN 0
#define TINGE_REPORTER_LEAKS 10

typedef struct tinge_findings {
    uint32_t version;
    uint32_t process;
    uint32_t module_count;
    uint8_t is_at_exit;
    uint8_t wants_json;
    uint8_t wants_empty_report;
    char program[NAME_MAX + 1];
    char report_path[PATH_MAX]; /* empty for stderr */
    char suppressions_path[PATH_MAX];
} tinge_findings;

typedef struct tinge_found_frame {
    uint64_t module; /* counted from 1; 0 is code that no file holds */
    uint64_t offset; /* of the call instruction's last byte */
} tinge_found_frame;

typedef struct tinge_found_stack {
    uint64_t count;
    tinge_found_frame frames[TINGE_LEAK_FRAMES];
} tinge_found_stack;

typedef struct tinge_found_leak {
    uint64_t blocks, bytes;
    uint64_t is_indirect;
    tinge_found_stack stack;
    tinge_found_stack owner; /* that of the direct leak through which these are reached */
} tinge_found_leak;

#endif
