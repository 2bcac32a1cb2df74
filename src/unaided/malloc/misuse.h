/* misuse.h: pointers that are given to free or realloc but are no allocated block of ours. */
#ifndef TINGE_UNAIDED_MALLOC_MISUSE_H
#define TINGE_UNAIDED_MALLOC_MISUSE_H

#include <stddef.h>

/* Says on stderr what is wrong with the pointer, unless it is the C library's own allocator's. The
 * call that was given it does nothing else. */
void tinge_misuse_report(const char *call, void *pointer);

/* The size of a block of the C library's own allocator, or 0 if it is none. */
size_t tinge_foreign_bytes(void *pointer);

/* Finds what that needs of the C library, before deep_binding.c changes what would be found. */
void tinge_foreign_prepare(void);

#endif
