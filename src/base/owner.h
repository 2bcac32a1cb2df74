/* owner.h: whose each variable is.
 *
 * A thread's are thread-local, or in its mutator. A worker's are in its context, and a cycle's in
 * its object. Every other variable from memory/ up to linked/ begins with one of these, which a
 * test checks. Each owner's then lie together in a section, and yet stay private to their files.
 *
 * The heaps' section is the default heap's state. Every other heap has a block of the same size,
 * and a thread works on the one that it last turned to. So a heap's variable starts as zero, has a
 * name that ends in an underscore, and is used only through a macro:
 *
 *     TINGE_OF_HEAP static size_t count_;
 *     #define count TINGE_IN_HEAP(count_) */
#ifndef TINGE_BASE_OWNER_H
#define TINGE_BASE_OWNER_H

#include "base/check.h"

#include <stdint.h>

#define TINGE_OF_PROCESS __attribute__((section("tinge_of_process")))
#define TINGE_OF_HEAP __attribute__((section("tinge_of_heap")))

/* The heap's too, but of no meaning outside the cycle that sets it up. */
#define TINGE_OF_CYCLE TINGE_OF_HEAP

/* From the section to the calling thread's heap. No store to a word can alias this type, so it can
 * stay in a register. */
typedef long long tinge_heap_shift;
extern __attribute__((visibility("hidden"))) TINGE_THREAD_LOCAL tinge_heap_shift tinge_this_heap;

/* The compiler must not take the result for a part of the variable. */
static inline __attribute__((always_inline)) void *tinge_in_heap(uintptr_t in_section)
{
    __asm__("" : "+r"(in_section));
    return (void *)(in_section + (uintptr_t)tinge_this_heap);
}

/* The unaided front ends have only the one heap. */
#ifdef TINGE_ONE_HEAP
#define TINGE_IN_HEAP(variable) (variable)
#else
#define TINGE_IN_HEAP(variable) (*(__typeof__(&(variable)))tinge_in_heap((uintptr_t)(&(variable))))
#endif

/* Has `release` called once as the calling thread's heap ends, or fails to start, to free what the
 * heap got from malloc. No other thread is using it by then, and its mappings are still there.
 * The last to ask is called first, and asking again does nothing. */
void tinge_at_heap_end(void (*release)(void));
void tinge_heap_end_now(void);

/* For messages and files' names: 0 for the default heap, and from 1 up for the others. */
extern unsigned tinge_heap_number_;
#define tinge_heap_number TINGE_IN_HEAP(tinge_heap_number_)

#endif
