#include "base/owner.h"

#include "base/check.h"

#include <stdatomic.h>
#include <stddef.h>

#define MOST_RELEASES 16

typedef void release_fn(void);

TINGE_THREAD_LOCAL tinge_heap_shift tinge_this_heap;

TINGE_OF_HEAP unsigned tinge_heap_number_;

TINGE_OF_HEAP static release_fn *_Atomic releases_[MOST_RELEASES];
#define releases TINGE_IN_HEAP(releases_)

void tinge_at_heap_end(release_fn *release)
{
    for (size_t i = 0; i < MOST_RELEASES; i++) {
        release_fn *found = atomic_load(&releases[i]);

        if ((!found && atomic_compare_exchange_strong(&releases[i], &found, release)) ||
            found == release)
            return;
    }
    tinge_fatal("a heap has more than %d things to release", MOST_RELEASES);
}

void tinge_heap_end_now(void)
{
    for (size_t i = MOST_RELEASES; i--;) {
        release_fn *release = atomic_exchange(&releases[i], NULL);

        if (release)
            release();
    }
}
