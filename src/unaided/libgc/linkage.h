/* linkage.h: how this copy of the library came into the process. */
#ifndef TINGE_UNAIDED_LIBGC_LINKAGE_H
#define TINGE_UNAIDED_LIBGC_LINKAGE_H

#include "unaided/libgc/interface.h"

/* Whether it is from the static archive, and so shares a module with the program's code and data.
 */
extern TINGE_GC_HIDDEN const bool tinge_gc_is_bundled;

#endif
