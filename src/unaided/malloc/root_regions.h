/* root_regions.h: memory that the program has named as a root, wherever it lies. */
#ifndef TINGE_UNAIDED_MALLOC_ROOT_REGIONS_H
#define TINGE_UNAIDED_MALLOC_ROOT_REGIONS_H

#include "unaided/conservative.h"

/* False if there is no memory for another; or no such region. */
bool tinge_root_regions_add(tinge_address_range region);
bool tinge_root_regions_remove(tinge_address_range region);

/* In a pause. */
void tinge_root_regions_scan(tinge_scanner *scanner);

#endif
