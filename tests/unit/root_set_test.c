#include "linked/roots/root_set.h"
#include "sandbox.h"

#include <pthread.h>
#include <stdatomic.h>

#define KEYS 700

static tinge_root_set set;

static uintptr_t address_of(size_t key)
{
    return 8 * (key + 1);
}

static void count_visit(uintptr_t address, void *visits)
{
    ((unsigned *)visits)[address / 8 - 1]++;
}

Test(root_set, an_empty_set_has_nothing)
{
    cr_assert_not(tinge_root_set_has(&set, 8) || tinge_root_set_remove(&set, 8));
    tinge_root_set_each(&set, count_visit, NULL);
}

static size_t differences_from(const unsigned *model)
{
    unsigned visits[KEYS] = { 0 };
    size_t differences = 0;

    tinge_root_set_each(&set, count_visit, visits);
    for (size_t key = 0; key < KEYS; key++)
        differences += visits[key] != (model[key] > 0) ||
                       tinge_root_set_has(&set, address_of(key)) != (model[key] > 0);
    return differences;
}

Test(root_set, it_agrees_with_a_table_of_counts_as_it_fills_and_empties)
{
    unsigned model[KEYS] = { 0 };
    uint64_t seed = 7;

    for (int round = 0; round < 200; round++) {
        size_t wrong_removals = 0;

        for (int step = 0; step < 300; step++) {
            size_t key = random_below(&seed, KEYS);

            if (random_below(&seed, 10) < (round / 20 % 2 ? 1 : 6)) {
                tinge_root_set_add(&set, address_of(key));
                model[key]++;
            } else {
                wrong_removals += tinge_root_set_remove(&set, address_of(key)) != (model[key] > 0);
                model[key] -= model[key] > 0;
            }
        }
        cr_assert_eq(wrong_removals + differences_from(model), 0, "round %d", round);
    }
    cr_assert_geq(set.capacity, KEYS / 2);
}

/* Odd keys come and go, and even ones stay. Atomics here are sequentially consistent. */
static _Atomic bool may_be_member[KEYS], stop, saw_removed;
static _Atomic size_t changes;

static void *churn(void *unused)
{
    for (uint64_t seed = 3; !stop; changes++) {
        size_t key = random_below(&seed, KEYS) | 1;

        if (may_be_member[key]) {
            tinge_root_set_remove(&set, address_of(key));
            may_be_member[key] = false;
        } else {
            may_be_member[key] = true;
            tinge_root_set_add(&set, address_of(key));
        }
    }
    return unused;
}

static void watch_visit(uintptr_t address, void *visits)
{
    count_visit(address, visits);
    if (!may_be_member[address / 8 - 1])
        saw_removed = true;
}

Test(root_set, a_visit_sees_every_lasting_member_and_no_removed_one)
{
    pthread_t thread;
    size_t missed = 0;

    for (size_t key = 0; key < KEYS; key++) {
        may_be_member[key] = true;
        tinge_root_set_add(&set, address_of(key));
    }
    cr_assert_eq(pthread_create(&thread, NULL, churn, NULL), 0);
    for (int round = 0; round < 500 || changes < 20000; round++) {
        unsigned visits[KEYS] = { 0 };

        tinge_root_set_each(&set, watch_visit, visits);
        for (size_t key = 0; key < KEYS; key += 2)
            missed += !visits[key];
    }
    stop = true;
    pthread_join(thread, NULL);
    cr_assert(!missed && !saw_removed);
}
