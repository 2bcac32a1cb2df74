/* scheme.h: what the interpreter's parts offer one another. */
#ifndef SCHEME_H
#define SCHEME_H

#include "value.h"

#include <stdio.h>

/* read.c: the next datum at `*cursor`, which lies outside the heap, or END_OF_FILE. */
value read_datum(vm *m, const char **cursor);

/* print.c: as `write` does if `quoted`, otherwise as `display`. Not a safepoint. */
void print(vm *m, FILE *out, value v, bool quoted);

/* numerals.c: the number that all of `text` spells, or NULL; and the other way. `text` is followed
 * by a delimiter or a zero byte. Neither is a safepoint. */
typedef struct numeral {
    char text[32];
} numeral;

value parse_number(const char *text, size_t length);
numeral format_number(value number);

/* compile.c turns a datum into a tree of nodes, which are objects like any other. */
typedef enum operation {
    OP_CONSTANT,   /* parts: the value */
    OP_LOCAL,      /* parts: the name */
    OP_GLOBAL,     /* parts: the name */
    OP_SET_LOCAL,  /* parts: the name, an expression */
    OP_SET_GLOBAL, /* parts: the name, an expression */
    OP_SET_MACRO,  /* parts: the name, an expression */
    OP_IF,         /* parts: two or three expressions */
    OP_LAMBDA,     /* parts: the body */
    OP_SEQUENCE,   /* parts: one or more expressions */
    OP_CALL        /* parts: the procedure and its arguments */
} operation;

/* An environment is a vector: the enclosing environment, then the variables. */
typedef struct node {
    operation op;
    unsigned depth, index;        /* of a local: environments to go up, and its place there */
    unsigned required, variables; /* of a lambda: arguments, and all its variables */
    bool takes_rest;
    tinge_ref parts[];
} node;

void compiler_start(vm *m);
node *compile_top_level(vm *m, value form);

/* eval.c */
value eval(vm *m, node *code, tinge_ref *environment);
value apply(vm *m, value procedure, value arguments);
void check_c_stack(vm *m);

/* errors.c. What is thrown is a list: a key, then anything. */
void errors_start(vm *m);
_Noreturn void fail(vm *m, const char *key, const char *message, value culprit);
_Noreturn void throw_out_of_memory(vm *m);

/* Runs `body`. If that throws, prints the error and returns false. */
bool run_guarded(vm *m, void (*body)(vm *m, void *data), void *data);

/* These return their argument in its C form, or throw wrong-type-arg or out-of-range. */
void *expect(vm *m, value v, const tinge_type *type);
intptr_t expect_integer(vm *m, value v);
double expect_number(vm *m, value v);
unsigned char expect_char(vm *m, value v);
size_t expect_index(vm *m, value v, size_t limit);

/* threads.c: runs `body` on a new thread with a VM of its own. Returns an errno value or 0. */
int vm_spawn(void (*body)(vm *m, void *data), void *data);

/* Each table ends with a zeroed row. */
extern const primitive control_primitives[], error_primitives[], number_primitives[],
    data_primitives[], string_primitives[], table_primitives[], port_primitives[],
    thread_primitives[];

/* The text of prelude.scm. */
extern const char prelude[];

#endif
