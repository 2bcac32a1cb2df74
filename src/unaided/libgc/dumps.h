/* dumps.h: printing what the heap holds, for a person to read. */
#ifndef TINGE_UNAIDED_LIBGC_DUMPS_H
#define TINGE_UNAIDED_LIBGC_DUMPS_H

#include "blocks/block.h"

/* As long as the interface lets a description be, with its terminator. */
typedef struct tinge_gc_type_name {
    char text[40];
} tinge_gc_type_name;

/* With the lock: the program's own description of an object, or else the name of its kind. */
tinge_gc_type_name tinge_gc_describe(tinge_block_id block);

#endif
