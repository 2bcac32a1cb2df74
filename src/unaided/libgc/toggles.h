/* toggles.h: toggle references, which a callback of the program's makes strong or weak. */
#ifndef TINGE_UNAIDED_LIBGC_TOGGLES_H
#define TINGE_UNAIDED_LIBGC_TOGGLES_H

#include "unaided/conservative.h"

/* For the host, before every pause: any of them may be the one that finds an object dead. */
void tinge_gc_toggles_ask(void);

/* In a pause: the strong ones are roots. */
void tinge_gc_toggles_scan(tinge_scanner *scanner);

/* In the closing pause, once finalizers have kept what they need. */
void tinge_gc_toggles_forget_dead(void);

#endif
