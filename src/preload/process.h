/* process.h: following the process as it starts threads, forks and ends. */
#ifndef TINGE_PRELOAD_PROCESS_H
#define TINGE_PRELOAD_PROCESS_H

/* Registers the allocator's fork handlers. Called once, when malloc already works. */
void tinge_process_hook_fork(void);

#endif
