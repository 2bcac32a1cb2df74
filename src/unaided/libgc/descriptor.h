/* descriptor.h: a word that says where an object's pointers are. Its low two bits say how. */
#ifndef TINGE_UNAIDED_LIBGC_DESCRIPTOR_H
#define TINGE_UNAIDED_LIBGC_DESCRIPTOR_H

#include "unaided/conservative.h"
#include "unaided/libgc/interface.h"

typedef enum tinge_gc_form {
    TINGE_GC_LENGTH,    /* every word in so many bytes */
    TINGE_GC_BITMAP,    /* a bit for each word, from the highest down */
    TINGE_GC_PROCEDURE, /* a procedure's number, and above it an argument */
    TINGE_GC_INDIRECT   /* where to find the descriptor, in the object or through its first word */
} tinge_gc_form;

#define TINGE_GC_FORM_MASK ((tinge_gc_word)3)
#define TINGE_GC_PROCEDURES 64
#define TINGE_GC_FIRST_PROCEDURE 8 /* a program may choose those below for itself */

/* An indirect descriptor that is negative counts from this far below the first word's target. */
#define TINGE_GC_INDIRECT_BIAS 16

/* The library's one procedure has this number, and an argument that no program would give. */
#define TINGE_GC_LONG_BITMAP_PROCEDURE 1
#define TINGE_GC_LONG_BITMAP_ARGUMENT ((tinge_gc_word)0xb1 << 48)

static inline tinge_gc_form tinge_gc_form_of(tinge_gc_word descriptor)
{
    return (tinge_gc_form)(descriptor & TINGE_GC_FORM_MASK);
}

static inline unsigned tinge_gc_procedure_of(tinge_gc_word descriptor)
{
    return (descriptor >> 2) % TINGE_GC_PROCEDURES;
}

static inline tinge_gc_word tinge_gc_argument_of(tinge_gc_word descriptor)
{
    return (descriptor >> 2) / TINGE_GC_PROCEDURES;
}

static inline tinge_gc_word tinge_gc_procedure_descriptor(unsigned number, tinge_gc_word argument)
{
    return (argument * TINGE_GC_PROCEDURES + number) << 2 | TINGE_GC_PROCEDURE;
}

static inline bool tinge_gc_is_long_bitmap(tinge_gc_word descriptor)
{
    return tinge_gc_form_of(descriptor) == TINGE_GC_PROCEDURE &&
           tinge_gc_procedure_of(descriptor) == TINGE_GC_LONG_BITMAP_PROCEDURE &&
           tinge_gc_argument_of(descriptor) >> 32 == TINGE_GC_LONG_BITMAP_ARGUMENT >> 32;
}

/* Whether following it may run the program's code, or read outside the object. */
static inline bool tinge_gc_descriptor_needs_pause(tinge_gc_word descriptor)
{
    return tinge_gc_form_of(descriptor) == TINGE_GC_INDIRECT ||
           (tinge_gc_form_of(descriptor) == TINGE_GC_PROCEDURE &&
            !tinge_gc_is_long_bitmap(descriptor));
}

/* Scans the words of `object` that the descriptor names and that lie in `part`. Any value is safe,
 * as the object may be freed and reused meanwhile. One that needs a pause names every word. */
void tinge_gc_descriptor_scan(tinge_scanner *scanner, tinge_gc_word descriptor,
                              tinge_address_range object, tinge_address_range part);

#endif
