/* module.h: the builds that executables and shared objects have declared. A build is a mode and an
 * encoding, as TINGE_BUILD_ gives them. */
#ifndef TINGE_LINKED_API_MODULE_H
#define TINGE_LINKED_API_MODULE_H

#include <tingegc/heap.h>

tinge_mode tinge_build_mode(uint64_t build);
tinge_encoding tinge_build_encoding(uint64_t build);

/* The build of a heap that `caller`, which may be NULL, is starting; or 0 after a warning. */
uint64_t tinge_build_choose(const struct tinge_module_ *caller, const tinge_options *options);

/* Whether `caller` can use a heap of that build. If not, it says why. */
bool tinge_build_suits(const struct tinge_module_ *caller, uint64_t build);

#endif
