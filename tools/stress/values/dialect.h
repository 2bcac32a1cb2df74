/* dialect.h: a mode and an encoding, with the inline barriers as they are compiled for the two.
 *
 * The rest of this directory is compiled once, in no mode, and reaches the heap only through a
 * dialect. That lets one process have heaps of every kind. */
#ifndef TINGE_STRESS_DIALECT_H
#define TINGE_STRESS_DIALECT_H

#include "rng.h"

#include <tingegc.h>

typedef enum encoding_id {
    ENCODING_NONE,
    ENCODING_ONE_TAG,
    ENCODING_TAGS,
    ENCODING_NAN,
    ENCODING_OFFSET,
    ENCODINGS
} encoding_id;

typedef struct dialect {
    tinge_mode mode;
    tinge_encoding encoding;
    void *(*allocate)(tinge_thread *t, const tinge_type *type, size_t length);
    void *(*allocate_unmoving)(tinge_thread *t, const tinge_type *type, size_t length);
    void *(*load)(tinge_thread *t, const tinge_ref *slot);
    void (*store)(tinge_thread *t, tinge_ref *slot, void *object);
    tinge_value (*load_value)(tinge_thread *t, const tinge_ref *slot);
    void (*store_value)(tinge_thread *t, tinge_ref *slot, tinge_value value);
    tinge_value (*weak_load_value)(tinge_thread *t, const tinge_weak_ref *slot);
    bool (*weak_is_empty)(const tinge_weak_ref *slot);
    void (*weak_store_value)(tinge_thread *t, tinge_weak_ref *slot, tinge_value value);
    tinge_tagged (*load_tagged)(tinge_thread *t, const tinge_tagged_ref *from);
    void (*store_tagged)(tinge_thread *t, tinge_tagged_ref *to, tinge_tagged value);
    tinge_tagged (*weak_load_tagged)(tinge_thread *t, const tinge_tagged_weak_ref *from);
    void (*weak_store_tagged)(tinge_thread *t, tinge_tagged_weak_ref *to, tinge_tagged value);
} dialect;

const dialect *dialect_for(tinge_mode mode, encoding_id encoding);

/* All the bits that a reference may have besides its address. */
static inline uint64_t dialect_tag_mask(const dialect *d)
{
    return d->encoding.prefix | d->encoding.spare | TINGE_IMMEDIATE_MASK;
}

/* Bits that make a reference of an address. Any `choice` picks one way. */
uint64_t dialect_tags(const dialect *d, uint64_t choice);

/* An address that lies in no heap. */
void *outside_address(rng *random);

/* A word that is no reference. Most differ from one to `near` by as little as they can. */
uint64_t dialect_decoy(const dialect *d, rng *random, const void *near);

#endif
