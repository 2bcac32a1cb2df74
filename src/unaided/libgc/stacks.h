/* stacks.h: the registers, stacks and thread-local variables of the listed threads, as roots. */
#ifndef TINGE_UNAIDED_LIBGC_STACKS_H
#define TINGE_UNAIDED_LIBGC_STACKS_H

#include "unaided/conservative.h"
#include "unaided/libgc/threads.h"

/* In a pause, whose host has its registers and live frames above `host_frame`. False if some
 * thread's stack could not be found. */
bool tinge_gc_stacks_scan(tinge_scanner *scanner, const tinge_gc_thread *host,
                          uintptr_t host_frame);

#endif
