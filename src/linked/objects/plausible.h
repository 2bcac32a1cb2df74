/* plausible.h: telling an object's header from other data, for verification. */
#ifndef TINGE_LINKED_OBJECTS_PLAUSIBLE_H
#define TINGE_LINKED_OBJECTS_PLAUSIBLE_H

#include "linked/objects/object.h"

/* Whether the word before `object`, which must be readable, leads to something like a type. It does
 * not fault whatever that word holds. Any thread may call it. */
bool tinge_header_is_plausible(tinge_addr object);

#endif
