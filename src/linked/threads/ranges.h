/* ranges.h: a context's list of root ranges. The caller must own the context (MUT-OWNED). */
#ifndef TINGE_LINKED_THREADS_RANGES_H
#define TINGE_LINKED_THREADS_RANGES_H

#include "linked/threads/mutator.h"

void tinge_ranges_init(tinge_context *context);

/* For the thread that is running on the context. False if the range is in the list already, or for
 * the second if it is not. At most one of `record` and `map` is given. */
bool tinge_ranges_add(tinge_context *context, tinge_range *range, const tinge_record *record,
                      tinge_stack_map_fn *map);
bool tinge_ranges_remove(tinge_context *context, tinge_range *range);

/* Whether every word between its bounds is a value. */
bool tinge_range_is_plain(tinge_range *range);

/* Visits each of its locals, whatever that holds. */
void tinge_range_each_word(tinge_range *range, tinge_local_visit_fn *visit, void *argument);

/* The same for the words from `from` up to `end`, among records that start at `begin`. A NULL
 * record is one value. */
void tinge_records_each_word(const tinge_record *record, void **begin, void **from, void **end,
                             tinge_local_visit_fn *visit, void *argument);

/* For a thread that is leaving. False if a range lies on its stack, or the words of one of the
 * oldest few do. */
bool tinge_ranges_part_with_stack(tinge_context *own);

/* For a thread whose stack has been unwound: drops the ranges that lay there, without reading them,
 * and empties those whose words did. */
void tinge_ranges_forget_stack(tinge_context *own);

#endif
