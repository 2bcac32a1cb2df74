/* root_regions.c: a region is added by taking a vacant slot, with no lock, so a stop or a fork may
 * come at any time. Every atomic here is sequentially consistent. */
#include "unaided/malloc/root_regions.h"

#define SLOTS_A_CHUNK 4000

/* Neither start can be a region's. */
enum { VACANT = 0, CHANGING = 1 };

typedef struct chunk {
    struct chunk *_Atomic next;
    struct {
        _Atomic uintptr_t start, end;
    } slots[SLOTS_A_CHUNK];
} chunk;

static chunk *_Atomic first_chunk;

static chunk *chunk_at(chunk *_Atomic *link)
{
    chunk *present = *link;
    chunk *fresh = present ? NULL : tinge_meta_map(sizeof *fresh);

    if (fresh && !atomic_compare_exchange_strong(link, &present, fresh))
        tinge_meta_unmap(fresh, sizeof *fresh);
    return *link;
}

bool tinge_root_regions_add(tinge_address_range region)
{
    for (chunk *each = chunk_at(&first_chunk); each; each = chunk_at(&each->next)) {
        for (size_t i = 0; i < SLOTS_A_CHUNK; i++) {
            uintptr_t start = each->slots[i].start;

            if (start == VACANT &&
                atomic_compare_exchange_strong(&each->slots[i].start, &start, CHANGING)) {
                each->slots[i].end = region.end;
                each->slots[i].start = region.start;
                return true;
            }
        }
    }
    return false;
}

bool tinge_root_regions_remove(tinge_address_range region)
{
    for (chunk *each = first_chunk; each; each = each->next) {
        for (size_t i = 0; i < SLOTS_A_CHUNK; i++) {
            uintptr_t start = each->slots[i].start;

            if (start == region.start && each->slots[i].end == region.end &&
                atomic_compare_exchange_strong(&each->slots[i].start, &start, VACANT))
                return true;
        }
    }
    return false;
}

void tinge_root_regions_scan(tinge_scanner *scanner)
{
    for (chunk *each = first_chunk; each; each = each->next) {
        for (size_t i = 0; i < SLOTS_A_CHUNK; i++) {
            tinge_address_range region = { each->slots[i].start, each->slots[i].end };

            if (region.start > CHANGING)
                tinge_scan_foreign(scanner, region);
        }
    }
}
