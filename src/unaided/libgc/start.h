/* start.h: setting the library up, which its first use does. */
#ifndef TINGE_UNAIDED_LIBGC_START_H
#define TINGE_UNAIDED_LIBGC_START_H

/* Does nothing after the first call. The thread that makes that one counts as the main thread. */
void tinge_gc_start(void);

#endif
