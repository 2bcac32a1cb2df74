#include "linked/moving/tenure.h"

/* An age that is promoted past is no longer seen, so now and then survivors wait a cycle more. */
#define PROBE_EVERY_CYCLES 16

/* Each age in use keeps a page part full, which a small heap cannot afford. With none, the end of
 * every queue is promoted, and keeps the rest alive. */
static unsigned oldest_age(size_t heap_bytes)
{
    size_t granules = heap_bytes / TINGE_GRANULE_BYTES;

    return (unsigned)tinge_min(tinge_max(granules / 16, granules >= 6), TINGE_OLDEST_YOUNG_AGE);
}

unsigned tinge_tenure_threshold(tinge_tenure *tenure, const tinge_census *census, size_t heap_bytes,
                                bool holds)
{
    unsigned oldest = oldest_age(heap_bytes);
    size_t examined = 0;
    size_t live = 0;

    for (unsigned age = 0; age <= TINGE_OLDEST_YOUNG_AGE; age++) {
        if (census->examined_bytes[age])
            tenure->persists[age] = census->live_bytes[age] > census->examined_bytes[age] / 4 * 3;
        examined += census->examined_bytes[age];
        live += census->live_bytes[age];
    }
    if (holds)
        return TINGE_OLDEST_YOUNG_AGE;
    /* Survivors that crowd the young generation leave it no room to do its work. */
    if (live > examined / 2)
        return 0;

    unsigned threshold = 0;
    while (threshold < oldest && !tenure->persists[threshold + 1])
        threshold++;
    if (++tenure->cycles % PROBE_EVERY_CYCLES == 0 && threshold < oldest)
        threshold++;
    return threshold;
}
