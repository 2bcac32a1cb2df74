/* stacks.h: a number for each call stack that allocates. It takes no lock and calls no malloc. */
#ifndef TINGE_UNAIDED_ORIGINS_STACKS_H
#define TINGE_UNAIDED_ORIGINS_STACKS_H

#include "unaided/origins/sites.h"

#include <stdbool.h>

#define TINGE_STACK_ID_BITS 22

/* 0 is a stack of no frames, which is given once there is no room for more. */
typedef uint32_t tinge_stack_id;

bool tinge_stacks_init(void);

/* The caller's stack, with one frame for `allocator` in place of this library's. One stack may have
 * several numbers. */
tinge_stack_id tinge_stack_here(tinge_allocator allocator);

/* For a client whose allocations do not include the loader's: call it before each of those. */
void tinge_stacks_drop_unloaded(void);

/* Whether any of its sites is known to match one of the rules (verdicts.h). */
bool tinge_stack_matches(tinge_stack_id id, tinge_rule_set rules);

void tinge_stack_describe(tinge_stack_id id, tinge_found_stack *described);

/* A forked child numbers its stacks anew, which tells its own blocks from its parent's. */
void tinge_stacks_after_fork(void);
bool tinge_stack_is_inherited(tinge_stack_id id);
bool tinge_stacks_are_all_inherited(void);

#endif
