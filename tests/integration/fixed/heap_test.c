/* heap_test.c: allocation, the sweep, the limit and fork. */
#include "../../holding.h"
#include "blocks/blocks.h"
#include "fixture.h"
#include "linked/cycle/space.h"
#include "linked/threads/safepoint.h"
#include "telemetry/counters.h"

#include <pthread.h>

#define CELL_BLOCK_BYTES 32

TestSuite(heap, .init = start_heap, .timeout = 120);

typedef struct wide {
    _Alignas(16) long value;
} wide;

static const tinge_type wide_type = TINGE_TYPE(wide);

static bool is_filled(const char *bytes, size_t size, char with)
{
    return !size || (bytes[0] == with && memcmp(bytes, bytes + 1, size - 1) == 0);
}

Test(heap, reused_blocks_of_every_size_are_zeroed_and_do_not_overlap)
{
    size_t reused = 0;

    for (size_t size = 0; size < 300 * TINGE_KIB; size += 1 + size / 5) {
        char *dirty = tinge_alloc_bytes(self, size);
        char *kept = tinge_alloc_bytes(self, size);
        TINGE_FRAME(self, kept);

        memset(kept, 1, size);
        memset(dirty, 2, size);
        tinge_collect(self);

        char *fresh = tinge_alloc_bytes(self, size);
        reused += fresh == dirty;
        cr_assert(is_filled(fresh, size, 0) && is_filled(kept, size, 1), "size %zu", size);
        cr_assert_eq(tinge_length(fresh), size);
        cr_assert_eq(tinge_type_of(fresh), &tinge_bytes_type);
    }
    cr_assert_gt(reused, 10);
}

static void count_object(tinge_addr object, void *counts)
{
    const tinge_type *type = tinge_type_of(tinge_addr_pointer(object));

    ((size_t *)counts)[type == &cell_type ? 0 : type == &wide_type ? 1 : 2]++;
}

Test(heap, a_walk_meets_objects_of_each_layout_and_no_spare_block)
{
    size_t counts[3] = { 0 };

    for (int i = 0; i < 11; i++) {
        new_cell(self, i);
        cr_assert_eq((uintptr_t)tinge_alloc(self, &wide_type) % 16, 0);
        tinge_alloc_bytes(self, (size_t)i * 5000);
    }
    tinge_blocking_begin(self);
    tinge_world_stop();
    tinge_active_space->each_object(count_object, counts);
    tinge_world_resume();
    tinge_blocking_end(self);
    cr_assert(counts[0] == 11 && counts[1] == 11 && counts[2] == 11);
}

Test(heap, what_is_allocated_at_any_point_of_a_cycle_survives_it)
{
    static const tinge_hold_point points[] = { TINGE_HOLD_MARK_STARTED, TINGE_HOLD_MARK_DRAINED,
                                               TINGE_HOLD_MARK_ENDED, TINGE_HOLD_SWEEP_STARTED,
                                               TINGE_HOLD_SWEPT };
    enum { POINTS = sizeof points / sizeof *points };
    cell *lists[POINTS];
    void *large[POINTS];

    new_cell(self, 0); /* the free list has blocks from before the cycle */
    for (size_t i = 0; i < POINTS; i++) {
        run_to(points[i]);
        lists[i] = new_list(3000);
        large[i] = tinge_alloc_bytes(self, TINGE_MIB);
    }
    finish_cycle();
    for (size_t i = 0; i < POINTS; i++) {
        assert_list(lists[i], 3000);
        cr_assert(is_allocated(large[i]));
    }
    tinge_collect(self);
    cr_assert_eq(stats_now().live_bytes, 0);
    for (size_t i = 0; i < POINTS; i++)
        cr_assert(!is_allocated(lists[i]) && !is_allocated(large[i]));
}

Test(heap, the_statistics_add_up)
{
    cell *list = new_list(1000);
    TINGE_FRAME(self, list);
    tinge_generation_stats old;

    new_list(3000);
    tinge_collect(self);

    tinge_stats stats = stats_now();
    tinge_generation_stats_get(TINGE_OLD, &old, sizeof old);
    cr_assert_eq(stats.cycles, 1);
    cr_assert_eq(stats.pauses, 2);
    cr_assert_eq(stats.live_bytes, 1000 * CELL_BLOCK_BYTES);
    cr_assert_eq(stats.allocated_bytes - stats.reclaimed_bytes, stats.live_bytes);
    cr_assert_eq(stats.relocated_bytes, 0);
    cr_assert_eq(old.marked_objects, 1000);
    cr_assert_eq(old.reclaimed_bytes, stats.reclaimed_bytes);
}

/* Adds cells to the list at `root` until the heap is full, and returns how many. */
static size_t fill(tinge_thread *t, tinge_ref *root)
{
    size_t count = 0;

    for (cell *head; (head = tinge_alloc(t, &cell_type)); count++) {
        tinge_store(t, &head->left, tinge_load(t, root));
        tinge_store(t, root, head);
    }
    return count;
}

static tinge_ref full_list;

Test(heap, a_full_heap_fails_cleanly_and_recovers)
{
    tinge_root_add(self, &full_list);
    size_t count = fill(self, &full_list);

    cr_assert_eq(errno, ENOMEM);
    cr_assert_eq(count, HEAP_BYTES / CELL_BLOCK_BYTES);
    cr_assert_null(tinge_alloc_bytes(self, TINGE_MIB));
    cr_assert_eq(stats_now().failed_allocations, 2);

    tinge_store(self, &full_list, NULL);
    cr_assert_not_null(tinge_alloc_bytes(self, HEAP_BYTES / 2));
    cr_assert_leq(stats_now().peak_committed_bytes, HEAP_BYTES);
}

static uint64_t allocated_at_last_stall;

static void note_stall(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    (void)start_ns, (void)duration_ns;
    if (kind == TINGE_DELAY_STALL)
        allocated_at_last_stall = tinge_count_read(&tinge_counts.total.allocated_bytes);
}

/* The director subtracts one reading of the counter from a later one, and it reads during stalls.
 */
Test(heap, a_failed_allocation_is_never_counted_as_allocated)
{
    void *kept = tinge_alloc_bytes(self, HEAP_BYTES / 2);
    TINGE_FRAME(self, kept);
    uint64_t allocated = stats_now().allocated_bytes;

    tinge_on_delay(note_stall);
    cr_assert_null(tinge_alloc_bytes(self, HEAP_BYTES / 4 * 3));
    cr_assert_eq(allocated_at_last_stall, allocated);
    cr_assert_eq(stats_now().allocated_bytes, allocated);
}

static void fill_again(tinge_thread *t, void *count)
{
    *(size_t *)count = fill(t, &full_list);
}

Test(heap, one_thread_can_use_the_holes_that_another_left)
{
    size_t refilled = 0;

    tinge_root_add(self, &full_list);
    size_t count = fill(self, &full_list);
    for (cell *kept = tinge_load(self, &full_list); kept; kept = tinge_load(self, &kept->left)) {
        cell *dropped = tinge_load(self, &kept->left);
        tinge_store(self, &kept->left, tinge_load(self, &dropped->left));
    }
    on_another_thread(fill_again, &refilled);
    cr_assert_eq(refilled, count / 2);
}

static void allocate_each_size(tinge_thread *t, void *unused)
{
    (void)unused;
    for (size_t size = 8; size < 2 * TINGE_KIB; size += 16)
        tinge_alloc_bytes(t, size);
}

Test(heap, threads_share_their_spans_while_the_heap_is_small)
{
    allocate_each_size(self, NULL);
    size_t one_thread_bytes = tinge_blocks_span_bytes();

    on_another_thread(allocate_each_size, NULL);
    cr_assert_lt(tinge_blocks_span_bytes(), one_thread_bytes / 2 * 3);
}

Test(heap, a_thread_that_finds_no_room_sweeps_for_itself)
{
    for (size_t i = 0; i < HEAP_BYTES / CELL_BLOCK_BYTES / 16 * 15; i++)
        new_cell(self, 0);
    run_to(TINGE_HOLD_SWEEP_STARTED);
    assert_list(new_list(100000), 100000);
    cr_assert_eq(stats_now().stalls, 0);
    cr_assert_eq(stats_now().cycles, 0);
    finish_cycle();
}

Test(heap, a_busy_size_class_leaves_room_for_another)
{
    tinge_root_add(self, &full_list);
    for (size_t i = 0; i < 2 * HEAP_BYTES / CELL_BLOCK_BYTES; i++) {
        cell *made = new_cell(self, 0);

        if (i % 512 == 0) { /* a survivor in every span */
            tinge_store(self, &made->left, tinge_load(self, &full_list));
            tinge_store(self, &full_list, made);
        }
    }
    cr_assert_gt(stats_now().stalls, 0);
    cr_assert_not_null(tinge_alloc_bytes(self, 2000));
}

Test(heap, cycles_start_unasked_and_keep_a_busy_program_within_its_limit)
{
    cell *list = new_list(200000);
    TINGE_FRAME(self, list);

    set_cycles_automatic(true);
    for (size_t i = 0; i < 4 * HEAP_BYTES / CELL_BLOCK_BYTES; i++)
        tinge_store(self, &list->right, new_cell(self, 0));
    assert_list(list, 200000);
    cr_assert_geq(stats_now().cycles, 3);
    cr_assert_leq(stats_now().peak_committed_bytes, HEAP_BYTES);
}

Test(heap, trimming_gives_back_the_memory_around_scattered_survivors)
{
    enum { COUNT = 1500, BYTES = 16000, KEPT_EVERY = 16 };
    tinge_ref *kept = tinge_alloc_refs(self, COUNT);
    TINGE_FRAME(self, kept);

    for (size_t i = 0; i < COUNT; i++) {
        char *bytes = memset(tinge_alloc_bytes(self, BYTES), 1, BYTES);
        tinge_store(self, &kept[i], i % KEPT_EVERY ? NULL : bytes);
    }
    tinge_collect(self);

    size_t before = status_bytes("RssAnon");
    tinge_trim(self);
    cr_assert_lt(status_bytes("RssAnon"), before - (size_t)COUNT * BYTES / 4 * 3);
    for (size_t i = 0; i < COUNT; i += KEPT_EVERY)
        cr_assert(is_filled(tinge_load(self, &kept[i]), BYTES, 1));
}

static _Atomic bool stop;

static void *allocate_until_stopped(void *unused)
{
    tinge_thread *t = tinge_attach();

    for (size_t i = 0; !atomic_load(&stop); i++)
        tinge_alloc_bytes(t, i % 64 ? i % 999 : 200 * TINGE_KIB);
    tinge_detach(t);
    return unused;
}

static bool child_can_collect(cell *holder)
{
    cell *dropped = tinge_load(self, &holder->left);

    tinge_store(self, &holder->left, NULL);
    tinge_collect(self);
    return is_allocated(holder) && !is_allocated(dropped) &&
           stats_now().live_bytes == CELL_BLOCK_BYTES && new_list(100000);
}

Test(heap, a_child_forked_among_cycles_collects_its_own_copy)
{
    cell *holder = new_holder(7);
    TINGE_FRAME(self, holder);
    pthread_t other;

    set_cycles_automatic(true);
    cr_assert_eq(pthread_create(&other, NULL, allocate_until_stopped, NULL), 0);
    for (int children = 0; children < 5 || stats_now().cycles < 5; children++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!child_can_collect(holder));

        tinge_blocking_begin(self);
        int status = wait_for(child);
        tinge_blocking_end(self);
        cr_assert_eq(status, 0);
    }
    atomic_store(&stop, true);
    tinge_blocking_begin(self);
    pthread_join(other, NULL);
    tinge_blocking_end(self);
    assert_kept((cell *)tinge_load(self, &holder->left), 7);
}
