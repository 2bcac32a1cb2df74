/* mmu_test.c: minimum mutator utilisation, against trying every window. */
#include "report/mmu.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define RUN 200
#define MOST_DELAYS 24

static double by_trying_all(const bool *delayed, int window)
{
    int worst = 0;

    for (int start = 0; start + window <= RUN; start++) {
        int lost = 0;

        for (int at = start; at < start + window; at++)
            lost += delayed[at];
        worst = lost > worst ? lost : worst;
    }
    return 1 - (double)worst / window;
}

Test(mmu, is_what_trying_every_window_finds)
{
    unsigned in_between = 0;

    for (unsigned seed = 1; seed <= 300; seed++) {
        unsigned state = seed;
        interval delays[MOST_DELAYS];
        bool delayed[RUN] = { false };
        size_t count = (size_t)(rand_r(&state) % MOST_DELAYS);

        for (size_t i = 0; i < count; i++) {
            int start = rand_r(&state) % RUN, end = start + rand_r(&state) % 16;

            end = end > RUN ? RUN : end;
            delays[i] = (interval){ start, end };
            for (int at = start; at < end; at++)
                delayed[at] = true;
        }
        count = intervals_join(delays, count);
        for (int window = RUN; window > 0; window -= 1 + window / 4) {
            double found = minimum_utilisation(delays, count, (interval){ 0, RUN }, window);
            double error = found - by_trying_all(delayed, window);

            if (!(error > -1e-9 && error < 1e-9))
                cr_assert_fail("seed %u, window %d: %g is off by %g", seed, window, found, error);
            in_between += found > 0 && found < 1;
        }
    }
    cr_assert_gt(in_between, 1000);
}
