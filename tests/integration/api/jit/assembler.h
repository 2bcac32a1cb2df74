/* assembler.h: a small assembler, with the same few instructions on each architecture.
 *
 * An instruction's length never depends on a label. So a function is written twice: the first pass
 * finds where its labels are, and the second uses them. */
#ifndef TINGE_TESTS_ASSEMBLER_H
#define TINGE_TESTS_ASSEMBLER_H

#include <string.h>
#include <tingegc.h>

#define MOST_LABELS 128
#define LOCALS_BYTES 64

typedef enum reg {
    A0, /* arguments, which a call destroys */
    A1,
    A2,
    A3,
    RESULT, /* likewise */
    SPARE,
    THREAD, /* a call preserves these */
    S0,
    S1,
    S2,
    S3,
    LOCALS /* the address of LOCALS_BYTES on the stack; only ever a base */
} reg;

typedef enum operation { ADD, AND, OR, XOR } operation;
typedef enum condition { EQUAL, DIFFERENT, ABOVE } condition;
typedef unsigned label;

typedef struct assembler {
    uint8_t *code;
    size_t at;
    size_t labels[MOST_LABELS];
    label next_label;
    size_t last_poll_at;
} assembler;

static inline void put(assembler *a, const void *bytes, size_t count)
{
    memcpy(a->code + a->at, bytes, count);
    a->at += count;
}

static inline label new_label(assembler *a)
{
    if (a->next_label == MOST_LABELS)
        __builtin_trap();
    return a->next_label++;
}

static inline void place(assembler *a, label here)
{
    a->labels[here] = a->at;
}

static inline ptrdiff_t distance_to(const assembler *a, label target)
{
    return (ptrdiff_t)a->labels[target] - (ptrdiff_t)a->at;
}

/* A function's first argument goes to THREAD, and it returns RESULT. */
void emit_enter(assembler *a);
void emit_return(assembler *a);
void emit_call(assembler *a, uintptr_t function);

void emit_move(assembler *a, reg to, reg from);
void emit_number(assembler *a, reg to, uint64_t number);
void emit_address(assembler *a, reg to, const void *near); /* relative to the code */
void emit_offset(assembler *a, reg to, reg base, ptrdiff_t offset);
void emit_operation(assembler *a, operation what, reg to, reg with);
void emit_shift_left(assembler *a, reg value, size_t bits);
void emit_shift_right(assembler *a, reg value, size_t bits);

void emit_read(assembler *a, reg to, reg base, ptrdiff_t offset);
void emit_write(assembler *a, reg base, ptrdiff_t offset, reg from);
void emit_read_byte(assembler *a, reg to, reg address);
void emit_write_byte(assembler *a, reg address, reg from);
void emit_read_acquire(assembler *a, reg to, reg address);
void emit_write_release(assembler *a, reg address, reg from);

void emit_jump(assembler *a, label target);
void emit_jump_if(assembler *a, reg left, condition when, reg right, label target);
void emit_jump_if_zero(assembler *a, reg value, label target);
void emit_jump_unless_zero(assembler *a, reg value, label target);

/* The library's poll. */
void emit_latch_test(assembler *a, label triggered);

#endif
