/* backing.h: the memory behind the heap. It is a private mapping, or one shared object that is
 * mapped as several views. What differs between those is settled here and in the files that reserve
 * and commit (reserve.h, commit.h), and nothing above them asks which it is. */
#ifndef TINGE_MEMORY_BACKING_H
#define TINGE_MEMORY_BACKING_H

#include "memory/address.h"

/* Gives whole kernel pages back to the system. False if it keeps them. */
bool tinge_backing_discard(uintptr_t start, size_t bytes);

/* Whether that makes them read as zero. It asks the kernel, and leaves the heap untouched. */
bool tinge_backing_discard_zeroes(void);

/* Advises the kernel about a range of neutral addresses, in every view. */
void tinge_backing_advise(uintptr_t start, size_t bytes, int advice);

/* Whether memory must be asked for before it is touched, since a refusal would be SIGBUS. */
bool tinge_backing_must_be_populated(void);

/* Whether a first touch brings just one small page, though huge ones are allowed. */
bool tinge_backing_faults_small(void);

/* Whether the kernel gives a forked child a copy. If not, the page allocator makes one. */
bool tinge_backing_is_inherited(void);

#endif
