#include "collect/moving/tenure.h"

/* An age that is promoted past is no longer seen, so now and then survivors wait a cycle more. */
#define PROBE_EVERY_CYCLES 16

unsigned tinge_tenure_oldest(size_t max_heap_bytes)
{
    return (unsigned)tinge_min(max_heap_bytes / (16 * TINGE_GRANULE_BYTES), TINGE_OLDEST_YOUNG_AGE);
}

unsigned tinge_tenure_threshold(tinge_tenure *tenure, const tinge_census *census)
{
    size_t examined = 0;
    size_t live = 0;

    for (unsigned age = 0; age <= TINGE_OLDEST_YOUNG_AGE; age++) {
        if (census->examined_bytes[age])
            tenure->persists[age] = census->live_bytes[age] > census->examined_bytes[age] / 4 * 3;
        examined += census->examined_bytes[age];
        live += census->live_bytes[age];
    }
    /* Survivors that crowd the young generation leave it no room to do its work. */
    if (live > examined / 2)
        return 0;

    unsigned threshold = 0;
    while (threshold < tenure->oldest && !tenure->persists[threshold + 1])
        threshold++;
    if (++tenure->cycles % PROBE_EVERY_CYCLES == 0 && threshold < tenure->oldest)
        threshold++;
    return threshold;
}
