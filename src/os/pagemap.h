/* pagemap.h: asking the kernel which pages hold data and which were written, and reading memory
 * that may fault. No page is touched by being asked about.
 *
 * One thread opens and closes. In between, threads that share its descriptors may ask and read.
 * Ranges need not be aligned, and what is visited is clipped to them. Nothing calls malloc. */
#ifndef TINGE_OS_PAGEMAP_H
#define TINGE_OS_PAGEMAP_H

#include "os/memory.h"

/* Finds the best means that the kernel and the process's privileges allow. Returns 0, or an error
 * number if there is none. */
int tinge_pagemap_open(void);
void tinge_pagemap_close(void);

/* In a forked child, whose descriptors these are not. */
void tinge_pagemap_forget(void);

typedef enum tinge_page_backing {
    TINGE_PAGES_ANONYMOUS,    /* private */
    TINGE_PAGES_COPY_OF_FILE, /* private: only the pages that were copied on write count */
    TINGE_PAGES_SHARED
} tinge_page_backing;

/* Visits the pages that may hold something that the process wrote. Where the kernel will not say,
 * that is all of them. Of shared pages it may leave out those that are in swap. */
void tinge_pagemap_each_populated(tinge_address_range range, tinge_page_backing backing,
                                  tinge_address_range_fn *visit, void *context);

typedef struct tinge_written_query {
    tinge_address_range range;
    tinge_page_backing backing; /* not shared */
    bool all;                   /* take every populated page as written */
    bool rearm;                 /* each page counts as unwritten from just before it is visited */
} tinge_written_query;

/* Visits the populated pages that were written since they were armed, or never were armed. False,
 * maybe after some visits, if part of the range is not being watched (write_watch.h). */
bool tinge_pagemap_each_written(tinge_written_query query, tinge_address_range_fn *visit,
                                void *context);

/* Copies from memory that may be unmapped, protected or past the end of its file. It cannot fault,
 * and changes no protection. Returns how many bytes it got before a page that cannot be read. */
size_t tinge_peek(void *to, uintptr_t from, size_t bytes);

/* Whether a page that could not be read is known to hold nothing: it is unmapped, or a guard. */
bool tinge_pagemap_is_hole(uintptr_t address);

/* Says that the program handles some of its own page faults, which no read may then cause. Any
 * thread may call it at any time. */
void tinge_pagemap_spare_faults(void);

/* Whether any of the machine's memory is in swap. */
bool tinge_swap_is_in_use(void);

#endif
