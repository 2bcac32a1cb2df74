/* linkage.c: the one file that is compiled apart for the shared library and for the archive. */
#include "unaided/libgc/linkage.h"

#ifdef TINGE_GC_BUNDLED
const bool tinge_gc_is_bundled = true;
#else
const bool tinge_gc_is_bundled = false;
#endif
