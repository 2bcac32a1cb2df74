/* frame_rule.h: how to get from a frame to its caller's, read from a module's .eh_frame.
 *
 * It runs inside malloc, where the libraries that unwind cannot: they allocate, take the loader's
 * lock or open descriptors. This takes no lock and makes no system call. */
#ifndef TINGE_UNAIDED_ORIGINS_FRAME_RULE_H
#define TINGE_UNAIDED_ORIGINS_FRAME_RULE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum tinge_frame_base {
    TINGE_BASE_UNKNOWN,
    TINGE_BASE_UNCHANGED, /* the register still holds its caller's value */
    TINGE_BASE_CFA,       /* the canonical frame address: the caller's stack pointer */
    TINGE_BASE_SP,
    TINGE_BASE_FP
} tinge_frame_base;

typedef struct tinge_frame_place {
    int32_t offset;
    tinge_frame_base base;
} tinge_frame_place;

typedef struct tinge_frame_rule {
    tinge_frame_place cfa, return_address, frame_pointer;
    bool cfa_is_stored; /* at its place, as in a realigned frame, instead of being that place */
    bool is_signal;     /* the caller was interrupted, and made no call */
} tinge_frame_rule;

/* The rule at the instruction around `pc`, given the module's .eh_frame_hdr or NULL. Whatever is
 * missing, or needs other registers than those two, is TINGE_BASE_UNKNOWN. */
tinge_frame_rule tinge_frame_rule_find(const void *table, uintptr_t pc);

#endif
