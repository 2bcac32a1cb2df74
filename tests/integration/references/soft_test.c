/* soft_test.c: which soft references go, and when. */
#include "fixture.h"
#include "linked/references/soft.h"

#include <errno.h>

TestSuite(soft, .init = start_heap_unverified, .timeout = 300);

/* The heap is nearly empty, so a reference lasts about 64 seconds. */
Test(soft, the_least_recently_read_go_first)
{
    for (root name = HOLDER; name <= THIRD; name++) {
        set(TARGET, new_pair(name));
        set(name, new_reference(TINGE_SOFT));
    }
    set(TARGET, NULL);
    age_soft_reference(get(SECOND), 100);
    age_soft_reference(get(THIRD), 100);
    cr_assert_not(tinge_reference_refers_to(me, get(SECOND), NULL), "which is no read");
    expect_pair(tinge_reference_get(me, get(THIRD)), THIRD);

    tinge_collect(me);
    expect_pair(tinge_reference_get(me, get(HOLDER)), HOLDER);
    cr_assert_null(tinge_reference_get(me, get(SECOND)));
    expect_pair(tinge_reference_get(me, get(THIRD)), THIRD);
    cr_assert_eq(tinge_queue_poll(me, get(QUEUE)), get(SECOND));
}

Test(soft, they_go_sooner_as_the_heap_fills)
{
    set(TARGET, new_pair(1));
    set(HOLDER, new_reference(TINGE_SOFT));
    set(TARGET, NULL);
    age_soft_reference(get(HOLDER), 30);
    tinge_collect(me);
    cr_assert_not(tinge_reference_refers_to(me, get(HOLDER), NULL));

    set(KEPT, tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_not_null(get(KEPT));
    tinge_collect(me);
    tinge_collect(me);
    cr_assert(tinge_reference_refers_to(me, get(HOLDER), NULL));
}

Test(soft, a_kept_referent_keeps_weaker_references_too)
{
    set(TARGET, new_pair(1));
    set(HOLDER, new_reference(TINGE_SOFT));
    set(SECOND, new_reference(TINGE_WEAK));
    new_reference(TINGE_FINAL);
    set(TARGET, NULL);
    tinge_collect(me);
    expect_pair(tinge_reference_get(me, get(SECOND)), 1);
    cr_assert_eq(drain_queue(), 0);
}

Test(soft, the_clock_may_wrap)
{
    tinge_soft_policy policy = { .now = 5, .oldest_kept = 10 };
    tinge_reference reference = { .read_at = UINT32_MAX - 4 };

    cr_assert(tinge_soft_is_kept(policy, &reference));
    reference.read_at = UINT32_MAX - 5;
    cr_assert_not(tinge_soft_is_kept(policy, &reference));
    reference.read_at = 6;
    cr_assert(tinge_soft_is_kept(policy, &reference), "it was read after the mark began");
}

Test(soft, a_cache_of_any_size_never_exhausts_the_heap)
{
    enum { ENTRY_BYTES = 100 * 1000, ENTRIES = 3 * HEAP_BYTES / ENTRY_BYTES };
    tinge_ref *cache = tinge_alloc_refs(me, ENTRIES);
    size_t failures = 0;

    TINGE_FRAME(me, cache);
    set(TARGET, new_pair(1));
    set(HOLDER, new_reference(TINGE_SOFT));
    for (size_t i = 0; i < ENTRIES; i++) {
        void *entry = tinge_alloc_bytes(me, ENTRY_BYTES);

        failures += !entry;
        tinge_store(me, &cache[i], tinge_reference_create(me, TINGE_SOFT, entry, NULL, NULL));
    }
    cr_assert_eq(failures, 0);
    cr_assert_geq(counts_of(TINGE_SOFT).enqueued, ENTRIES / 2);
    cr_assert_eq(tinge_reference_get(me, get(HOLDER)), get(TARGET), "a strong slot held this one");
}

Test(soft, all_have_gone_when_an_allocation_fails)
{
    set(TARGET, new_pair(1));
    set(HOLDER, new_reference(TINGE_SOFT));
    set(TARGET, NULL);
    set(KEPT, tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    expect_pair(tinge_reference_get(me, get(HOLDER)), 1);

    cr_assert_null(tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_eq(errno, ENOMEM);
    cr_assert_null(tinge_reference_get(me, get(HOLDER)));
}
