/* owner.h: whose each variable is.
 *
 * A thread's are thread-local, or in its mutator. A worker's are in its context, and a cycle's in
 * its object. Every other variable from memory/ up to linked/ begins with one of these, which a
 * test checks. Each owner's then lie together in a section, and yet stay private to their files.
 * The layers below and the unaided front ends are the process's throughout. */
#ifndef TINGE_BASE_OWNER_H
#define TINGE_BASE_OWNER_H

#define TINGE_OF_PROCESS __attribute__((section("tinge_of_process")))
#define TINGE_OF_HEAP __attribute__((section("tinge_of_heap")))

/* The heap's too, but of no meaning outside the cycle that sets it up. */
#define TINGE_OF_CYCLE __attribute__((section("tinge_of_cycle")))

#endif
