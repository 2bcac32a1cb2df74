/* The heap as a whole: its limits, what starts cycles, and what it reports. */
#include "fixture.h"
#include "linked/control/pacer.h"
#include "telemetry/counters.h"

/* Atomics here are sequentially consistent. */
static _Atomic uint64_t delays[TINGE_DELAY_HELP + 1], delay_ns[TINGE_DELAY_HELP + 1];
static _Atomic bool delay_in_future;

static void note_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    delays[kind]++;
    delay_ns[kind] += duration_ns;
    if (start_ns + duration_ns > tinge_now_ns())
        delay_in_future = true;
}

/* Hangs blocks from a root until allocation fails, and returns how many there are. */
static size_t fill_heap(size_t block_bytes)
{
    for (size_t count = 0;; count++) {
        tinge_ref *block = tinge_alloc_refs(self, block_bytes / sizeof(tinge_ref));
        if (!block)
            return count;
        tinge_store(self, &block[0], get(0));
        put(0, block);
    }
}

static size_t blocks_held(void)
{
    size_t count = 0;

    for (tinge_ref *block = get(0); block; block = tinge_load(self, &block[0]))
        count++;
    return count;
}

Test(full, every_size_gives_enomem_after_a_last_cycle_and_recovers)
{
    const size_t sizes[] = { 4000, MEDIUM_BYTES, 2 * TINGE_MIB - 16 };

    set("TINGE_MAX_HEAP", "32M");
    start_heap();
    for (size_t i = 0; i < 3; i++) {
        uint64_t old_cycles = stats_of(TINGE_OLD).cycles;
        size_t count = fill_heap(sizes[i]);

        cr_assert_eq(errno, ENOMEM);
        cr_assert_geq(count * sizes[i], 24 * TINGE_MIB, "blocks of %zu failed early", sizes[i]);
        cr_assert_gt(stats_of(TINGE_OLD).cycles, old_cycles);
        cr_assert_eq(stats().failed_allocations, i + 1);
        cr_assert_eq(blocks_held(), count);
        put(0, NULL);
    }
    cr_assert_gt(stats().stalls, 0);
    cr_assert_leq(stats().peak_committed_bytes, 32 * TINGE_MIB);
}

Test(full, a_stall_collects_garbage_rather_than_fail)
{
    set("TINGE_MAX_HEAP", "8M");
    start_heap();
    put(0, make_list(1000, 0));
    make_garbage(32 * TINGE_MIB);

    cr_assert_geq(stats().stalls, 3);
    cr_assert_eq(stats().failed_allocations, 0);
    stop_collecting();
    assert_list(get(0), 1000);
}

Test(full, scattered_survivors_are_packed_to_make_room_for_a_large_object)
{
    set("TINGE_MAX_HEAP", "16M");
    start_heap();
    put(0, make_list(14000, 1000));
    cr_assert_eq(stats().cycles, 0);

    cr_assert_not_null(tinge_alloc_bytes(self, 9 * TINGE_MIB));
    stop_collecting();
    assert_list(get(0), 14000);
}

Test(full, a_size_that_can_never_fit_fails_without_a_cycle)
{
    start_heap();
    cr_assert(!tinge_alloc_bytes(self, 129 * TINGE_MIB) && errno == ENOMEM);
    cr_assert(!tinge_alloc_refs(self, SIZE_MAX / 4) && errno == ENOMEM);
    cr_assert_eq(stats().cycles, 0);
}

Test(full, with_safepoints_disabled_an_allocation_fails_instead_of_waiting)
{
    set("TINGE_MAX_HEAP", "8M");
    start_heap();

    tinge_latch earlier = tinge_safepoints_disable(self);
    AWAIT(!tinge_alloc_bytes(self, 100 * TINGE_KIB));
    cr_assert(errno == ENOMEM && stats().cycles == 0);
    tinge_safepoints_restore(self, earlier);
    cr_assert_not_null(tinge_alloc_bytes(self, 100 * TINGE_KIB));
}

Test(heap, the_director_starts_a_cycle_long_before_the_limit)
{
    set("TINGE_MAX_HEAP", "1G");
    start_heap();
    set_cycles_automatic(true);
    put(0, make_list(1000, 0));
    for (int mib = 0; mib < 128 && !stats().cycles; mib++)
        make_garbage(TINGE_MIB);

    AWAIT_POLLING(stats().cycles);
    cr_assert_eq(stats().stalls, 0);
    stop_collecting();
    assert_list(get(0), 1000);
}

Test(heap, collect_every_forces_a_cycle_for_each_step)
{
    set("TINGE_COLLECT_EVERY", "512K");
    start_heap();
    put(0, make_list(1000, 0));
    make_garbage(20 * (512 * TINGE_KIB));

    /* An old cycle that is slow to start also answers for the step after its own. */
    run_cycle();
    cr_assert_geq(stats_of(tinge_nursery()->id).cycles, 15);
    cr_assert_leq(stats_of(tinge_nursery()->id).cycles, 21);
    cr_assert_gt(stats_of(TINGE_OLD).cycles, 0);
    stop_collecting();
    assert_list(get(0), 1000);
}

Test(heap, trim_gives_back_what_is_not_in_use)
{
    start_heap();
    put(0, make_list(1000, 0));
    make_garbage(40 * TINGE_MIB);
    tinge_collect(self);
    cr_assert_geq(stats().peak_committed_bytes, 40 * TINGE_MIB);

    tinge_trim(self);
    /* The committer may have been in the middle of one more granule. */
    cr_assert_leq(stats().committed_bytes, stats().used_bytes + TINGE_GRANULE_BYTES);
    cr_assert_eq(stats().used_bytes, TINGE_GRANULE_BYTES);
    assert_list(get(0), 1000);
    make_garbage(4 * TINGE_MIB);
    tinge_collect(self);
    stop_collecting();
    assert_list(get(0), 1000);
}

Test(report, the_statistics_account_for_every_byte)
{
    start_heap();
    put(0, make_list(1024, 0));
    make_garbage(6 * TINGE_MIB);
    cr_assert_geq(stats().allocated_bytes, 6 * TINGE_MIB + 1024 * CELL_BYTES);
    cr_assert_leq(stats().allocated_bytes, 6 * TINGE_MIB + 512 * TINGE_KIB);
    run_cycle();

    tinge_stats total = stats();
    tinge_generation_stats own = stats_of(tinge_nursery()->id);
    cr_assert(total.cycles == 1 && own.cycles == 1);
    cr_assert_eq(total.live_bytes, 1024 * CELL_BYTES);
    cr_assert_eq(total.reclaimed_bytes, total.allocated_bytes - total.live_bytes);
    cr_assert_eq(total.relocated_bytes, total.live_bytes);
    cr_assert_eq(total.max_heap_bytes, 128 * TINGE_MIB);
    cr_assert(total.used_bytes <= total.committed_bytes &&
              total.committed_bytes <= total.peak_committed_bytes);
    cr_assert(total.pause_max_ns > 0 && total.pause_max_ns < total.pause_total_ns);
    cr_assert(total.collector_cpu_ns && own.mark_ns && own.relocate_ns);
    cr_assert(own.reclaimed_bytes == total.reclaimed_bytes &&
              own.relocated_bytes == total.relocated_bytes);
}

static void owe_dearly(void)
{
    tinge_pacer_set((tinge_price){ .ns_per_byte = 100 });
    tinge_pacer_charge(tinge_self, TINGE_MIB);
}

Test(report, the_listener_hears_each_delay_that_is_counted)
{
    set("TINGE_MAX_HEAP", "8M");
    set("TINGE_BACKGROUND", "off");
    tinge_on_delay(note_delay);
    start_heap();
    make_garbage(16 * TINGE_MIB);
    tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    owe_dearly();
    tinge_collect(self);

    tinge_stats total = stats();
    const uint64_t counted[][2] = { { total.pauses, total.pause_total_ns },
                                    { total.heals, total.heal_total_ns },
                                    { total.paces, total.pace_total_ns },
                                    { total.stalls, total.stall_total_ns },
                                    { total.commit_waits, total.commit_wait_total_ns },
                                    { total.helps, total.help_total_ns } };
    for (int kind = TINGE_DELAY_PAUSE; kind <= TINGE_DELAY_HELP; kind++)
        cr_assert(delays[kind] == counted[kind][0] && delay_ns[kind] == counted[kind][1],
                  "delays of kind %d", kind);
    cr_assert(total.pauses && total.heals && total.stalls && total.helps);
    cr_assert_not(delay_in_future);

    tinge_on_delay(NULL);
    run_cycle();
    cr_assert_eq(delays[TINGE_DELAY_PAUSE], total.pauses);
}

Test(report, a_debt_is_paid_in_steps_but_not_with_safepoints_disabled)
{
    set("TINGE_BACKGROUND", "off");
    start_heap();
    tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    tinge_pacer_charge(tinge_self, TINGE_MIB);
    cr_assert_eq(stats().helps, 0);

    tinge_latch earlier = tinge_safepoints_disable(self);
    owe_dearly();
    tinge_safepoints_restore(self, earlier);
    cr_assert_eq(stats().helps, 0);

    owe_dearly();
    cr_assert(stats().helps && stats().pauses);
    cr_assert_eq(stats().stalls, 0);
}

Test(report, the_log_names_the_mode_and_each_cycle_with_its_cause)
{
    capture_stderr();
    set("TINGE_LOG", "1");
    set("TINGE_MAX_HEAP", "8M");
    start_heap();
    make_garbage(10 * TINGE_MIB);
    tinge_collect(self);
    tinge_trim(self); /* waits for the driver, which logs a cycle last */

    ASSERT_HAS(captured(), TINGE_MODE == TINGE_COLORED ? "colored mode" : "plain mode");
    ASSERT_HAS(captured(), tinge_is_generational() ? "two generations" : "one generation");
    ASSERT_HAS(captured(), "old cycle (explicit)");
    ASSERT_HAS(captured(), "cycle (allocation stall)");
    ASSERT_HAS(captured(), "allocation stalled for");
    cr_assert_eq(occurrences(captured(), "young cycle ("), stats_of(TINGE_YOUNG).cycles);
    cr_assert_eq(occurrences(captured(), "old cycle ("), stats_of(TINGE_OLD).cycles);
}

Test(report, nothing_is_logged_unless_asked)
{
    capture_stderr();
    start_heap();
    tinge_collect(self);
    tinge_trim(self);
    cr_assert_str_empty(captured());
}

static uint64_t json_number(const char *text, const char *key)
{
    ASSERT_HAS(text, key);
    return strtoull(strstr(text, key) + strlen(key), NULL, 10);
}

Test(report, the_statistics_file_has_the_totals, .init = enter_scratch, .fini = leave_scratch)
{
    char path[32];

    set("TINGE_STATS", "stats-%p.json");
    start_heap();
    put(0, make_list(100, 1000));
    tinge_collect(self);
    tinge_stats_file_write();
    tinge_stats_file_arrange(NULL, "");

    (void)snprintf(path, sizeof path, "stats-%d.json", (int)getpid());
    const char *text = file_text(path);
    ASSERT_HAS(text, TINGE_MODE == TINGE_COLORED ? "\"colored\"" : "\"plain\"");
    ASSERT_HAS(text, "\"pause_max_us\":");
    cr_assert_eq(json_number(text, "\"cycles\":"), stats().cycles);
    cr_assert_eq(json_number(text, "\"reclaimed_bytes\":"), stats().reclaimed_bytes);
    cr_assert_eq(json_number(text, "\"relocated_bytes\":"), stats().relocated_bytes);
    cr_assert(stats().reclaimed_bytes && stats().relocated_bytes);
}
