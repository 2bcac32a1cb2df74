/* tables.h: tables with an equal share for each granule of the heap's reservation. They are opened
 * as far as the heap is (views.h), so a granule that has ever been taken has its share. */
#ifndef TINGE_MEMORY_TABLES_H
#define TINGE_MEMORY_TABLES_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed table, or NULL. With `readable`, the share of any granule may be read. Tables are made
 * as the collector starts, while no other thread uses the heap. */
void *tinge_heap_table(size_t bytes_a_granule, bool readable);

/* The same with a size of its own. Where it is too small for a share each, granules share it. */
void *tinge_heap_table_sized(size_t bytes, size_t bytes_a_granule, bool readable);

/* As the heap ends, which unmaps them. */
void tinge_heap_tables_forget(void);

/* Opens the shares of the heap's first `heap_bytes`. One thread at a time calls it. */
bool tinge_heap_tables_open(size_t heap_bytes);

#endif
