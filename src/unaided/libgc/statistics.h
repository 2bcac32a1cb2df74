/* statistics.h: the heap's sizes, as the interface counts them. */
#ifndef TINGE_UNAIDED_LIBGC_STATISTICS_H
#define TINGE_UNAIDED_LIBGC_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

void tinge_gc_statistics_count(size_t allocated_bytes, size_t freed_bytes);

/* Since the start, in this process and those that it was forked from. */
uint64_t tinge_gc_statistics_allocated_bytes(void);

/* In a cycle's closing pause, and after its sweep. */
void tinge_gc_statistics_note_cycle(void);
void tinge_gc_statistics_note_sweep(size_t reclaimed_bytes, uint64_t cycle_ns);

/* Tells the program, if it has asked, that the heap's size has changed. */
void tinge_gc_statistics_tell_size(void);

#endif
