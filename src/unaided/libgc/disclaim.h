/* disclaim.h: kinds whose dead objects are shown to the program before they are reclaimed. */
#ifndef TINGE_UNAIDED_LIBGC_DISCLAIM_H
#define TINGE_UNAIDED_LIBGC_DISCLAIM_H

#include "blocks/block.h"

/* In the closing pause, first: marks what such objects point to, for the kinds that ask. */
void tinge_gc_disclaim_protect(void);

/* For that pause's host, before the sweep: calls the procedures. */
void tinge_gc_disclaim_dead(void);

bool tinge_gc_kind_disclaims(tinge_block_kind kind);

/* Whether GC_finalized_malloc returned this address, which is a word into the block. */
bool tinge_gc_is_finalized_object(const void *address, tinge_block_id block);

#endif
