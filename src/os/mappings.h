/* mappings.h: the process's mappings, as the kernel lists them. Nothing here calls malloc. */
#ifndef TINGE_OS_MAPPINGS_H
#define TINGE_OS_MAPPINGS_H

#include "os/memory.h"

typedef enum tinge_mapping_source {
    TINGE_MAPPED_ANONYMOUS, /* shared ones include System V segments and memfds */
    TINGE_MAPPED_FILE,
    TINGE_MAPPED_MAIN_STACK,
    TINGE_MAPPED_IO_RING, /* of io_uring or kernel aio */
    TINGE_MAPPED_BY_KERNEL
} tinge_mapping_source;

typedef struct tinge_mapping {
    uintptr_t start, end;
    tinge_mapping_source source;
    bool readable, writable, executable, shared;
} tinge_mapping;

/* In address order. Zero is an empty list, whose memory is kept for the next reading. */
typedef struct tinge_mappings {
    tinge_mapping *items;
    size_t count;
    size_t capacity;
} tinge_mappings;

/* The main thread's own file is empty once that thread has ended. */
#define TINGE_OWN_MAPPINGS "/proc/thread-self/maps"

/* Returns 0 or an error number. The list is exact only if no other thread is changing mappings. */
int tinge_mappings_read(tinge_mappings *list, const char *path);

#define TINGE_OWN_MAPPING_DETAILS "/proc/thread-self/smaps"

/* Visits the shared anonymous mappings that have pages in swap. False if it cannot tell. */
bool tinge_mappings_each_swapped(const char *details_path, tinge_address_range_fn *visit,
                                 void *context);

/* The mapping around `address`, or NULL. */
const tinge_mapping *tinge_mappings_find(const tinge_mappings *list, uintptr_t address);

#endif
