/* mark_space.h: the memory that mark stacks are made of.
 *
 * Stacks are handed out by the magazine, so that a thread takes the space's lock once for 16 of
 * them. Any thread may call these, and none calls malloc. */
#ifndef TINGE_WORK_MARK_SPACE_H
#define TINGE_WORK_MARK_SPACE_H

#include <stddef.h>
#include <stdint.h>
#include <urcu/lfstack.h>
#include <urcu/wfcqueue.h>

#define TINGE_MARK_STACK_SLOTS 254
#define TINGE_MAGAZINE_STACKS 16

/* What an entry means is the tracer's business, but for bits 21 up, which choose its stripe. Zero
 * is not an entry. */
typedef uint64_t tinge_mark_entry;

typedef struct tinge_mark_stack {
    union {
        struct cds_lfs_node published;
        struct cds_wfcq_node queued; /* as a full SATB buffer */
        struct tinge_mark_stack *next_spare;
    };
    union {
        size_t count;
        struct tinge_mark_stack *next_magazine;
    };
    tinge_mark_entry entries[TINGE_MARK_STACK_SLOTS];
} tinge_mark_stack;

/* One thread's empty stacks. Zero is an empty magazine. */
typedef struct tinge_magazine {
    tinge_mark_stack *spares;
    unsigned count;
} tinge_magazine;

/* Maps room for a thousand stacks now, since a cycle is needed most when the process has run out
 * of memory or address space. */
void tinge_mark_space_prepare(void);

/* An empty stack. If the system refuses memory, granules are borrowed from the heap. Marking cannot
 * go on without a stack, so it is fatal if the heap has none either. */
tinge_mark_stack *tinge_magazine_take(tinge_magazine *magazine);
void tinge_magazine_put(tinge_magazine *magazine, tinge_mark_stack *stack);

/* Returns all of the magazine's stacks to the space. */
void tinge_magazine_release(tinge_magazine *magazine);

/* Gives the space's memory back to the system, if no stack is out. */
void tinge_mark_space_trim(void);

/* After a cycle: does so if any of it is the heap's. */
void tinge_mark_space_repay(void);

/* In a forked child: abandons the stacks of a marking that was under way. */
void tinge_mark_space_after_fork(void);

#endif
