/* kernel_held.h: copies of the pointers that a program leaves with the kernel, kept as roots. */
#ifndef TINGE_PRELOAD_KERNEL_HELD_H
#define TINGE_PRELOAD_KERNEL_HELD_H

/* In a forked child, where another thread may have left a lock taken. */
void tinge_kernel_held_after_fork(void);

#endif
