#include "linked/objects/identity.h"

#include "base/owner.h"

#include <stdatomic.h>

/* A header and one word. So no two objects share a cell, even while one slides towards another. */
#define LEAST_OBJECT_BYTES 16

TINGE_OF_HEAP static tinge_growing_table identities_;
#define identities TINGE_IN_HEAP(identities_)

static size_t cell_of(tinge_addr object)
{
    return tinge_addr_to_offset(object).bytes / LEAST_OBJECT_BYTES;
}

bool tinge_cells_reserve(tinge_growing_table *cells)
{
    return tinge_meta_reserve(
        cells, tinge_layout.reserved_bytes / LEAST_OBJECT_BYTES * sizeof(uint32_t), false);
}

/* Relaxed, here and below: see identity.h. */
bool tinge_cells_set(tinge_growing_table *cells, tinge_addr object, uint32_t number)
{
    size_t cell = cell_of(object);

    if (!tinge_meta_open(cells, (cell + 1) * sizeof number))
        return false;
    __atomic_store_n((uint32_t *)(void *)cells->start + cell, number, __ATOMIC_RELAXED);
    return true;
}

uint32_t tinge_cells_get(const tinge_growing_table *cells, tinge_addr object)
{
    size_t cell = cell_of(object);

    return cell < atomic_load(&cells->open_bytes) / sizeof(uint32_t)
               ? __atomic_load_n((const uint32_t *)(const void *)cells->start + cell,
                                 __ATOMIC_RELAXED)
               : 0;
}

uint32_t tinge_identity_of(tinge_addr object)
{
    return tinge_cells_get(&identities, object);
}

void tinge_identities_adopt(const tinge_growing_table *cells)
{
    tinge_meta_unmap(identities.start, identities.bytes);
    identities = *cells;
}

bool tinge_identity_copy(tinge_addr to, tinge_addr from)
{
    return tinge_cells_set(&identities, to, tinge_identity_of(from));
}
