/* marks.h: the marks, as a program may see and change them. */
#ifndef TINGE_UNAIDED_LIBGC_MARKS_H
#define TINGE_UNAIDED_LIBGC_MARKS_H

#include <stdint.h>

typedef enum tinge_gc_marks_stage {
    TINGE_GC_MARKS_OPEN,    /* an object that marking has not reached may be as alive as any */
    TINGE_GC_MARKS_CLOSED,  /* an unmarked object is dead, and the sweep has yet to begin */
    TINGE_GC_MARKS_SWEEPING /* from then until the next cycle */
} tinge_gc_marks_stage;

/* With the lock. */
void tinge_gc_marks_enter(tinge_gc_marks_stage next);

typedef enum tinge_gc_fate { TINGE_GC_SURVIVES, TINGE_GC_DIES, TINGE_GC_WAS_FREED } tinge_gc_fate;

/* In the closing pause. What is outside the heap lives for ever. */
tinge_gc_fate tinge_gc_fate_of(uintptr_t address);

#endif
