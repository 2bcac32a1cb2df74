/* locals.h: thread-local variables, as roots. */
#ifndef TINGE_UNAIDED_LIBGC_LOCALS_H
#define TINGE_UNAIDED_LIBGC_LOCALS_H

#include "unaided/conservative.h"

#include <link.h>

/* Call as the library is loaded. */
void tinge_gc_locals_prepare(void);

/* For a survey of the roots: forgets the modules, and notes one. False if there is no memory to. */
void tinge_gc_locals_forget(void);
bool tinge_gc_locals_note(const struct dl_phdr_info *module);

/* In a pause: scans those of the thread with that pthread_t. False if they cannot be found. */
bool tinge_gc_locals_scan(tinge_scanner *scanner, uintptr_t descriptor);

#endif
