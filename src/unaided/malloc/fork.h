/* fork.h: giving a forked child a heap that no thread was in the middle of changing. */
#ifndef TINGE_UNAIDED_MALLOC_FORK_H
#define TINGE_UNAIDED_MALLOC_FORK_H

/* Registers the allocator's fork handlers. Called once, when malloc already works. */
void tinge_fork_hook(void);

#endif
