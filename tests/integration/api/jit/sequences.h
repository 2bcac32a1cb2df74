/* sequences.h: the sequences of docs/generated-code.md, built from the layout alone. Each may
 * destroy the registers that a call does. */
#ifndef TINGE_TESTS_SEQUENCES_H
#define TINGE_TESTS_SEQUENCES_H

#include "assembler.h"

#include <stdatomic.h>

extern tinge_codegen_layout layout;

/* How often generated code has called each slow path. Relaxed: they are only counts. */
extern struct slow_calls {
    _Atomic size_t polls, loads, stores, allocations, guards;
} slow_calls;

/* A function in memory that is never writable and executable at once, and a page of data beside it.
 */
typedef struct compiled {
    const uint8_t *code;
    size_t code_bytes;
    size_t last_poll_at;
    tinge_constants *constants;
} compiled;

typedef void generator_fn(assembler *a, const tinge_constants *constants);

compiled compile(generator_fn *generate);
uintptr_t run(compiled function, tinge_thread *t, const void *first, const void *second);

void emit_poll(assembler *a);

/* From the slot at A1 to RESULT. */
void emit_load(assembler *a);

/* A2 into the slot at A1, which is in the heap. */
void emit_store(assembler *a);

/* To RESULT. A variable-size type has its length in A2, and elements of one word. */
void emit_alloc(assembler *a, const tinge_type *type);

void emit_guard(assembler *a, const tinge_constants *constants);
void emit_constant(assembler *a, reg to, const tinge_constants *constants, size_t index);

/* A frame whose one variable is the word at FRAME_VARIABLE in LOCALS, and starts as `value`. */
#define FRAME_VARIABLE (LOCALS_BYTES - 8)
void emit_frame_open(assembler *a, reg value);
void emit_frame_close(assembler *a);

#endif
