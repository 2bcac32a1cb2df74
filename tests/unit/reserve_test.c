#include "granules.h"
#include "memory/views.h"

#define PREFERRED_BASE ((uintptr_t)1 << 45)

static void reserve_setup(void)
{
    capture_stderr();
    choose_limit(64 * TINGE_MIB);
}

TestSuite(reserve, .init = reserve_setup);

static uintptr_t mapped_colors(void)
{
    return tinge_layout.all_colors & ~tinge_layout.finalizable;
}

static uintptr_t old_color(tinge_color color)
{
    return tinge_layout.color_bits[TINGE_OLD][color];
}

static void assert_views_work(int count)
{
    cr_assert(tinge_layout.has_views && tinge_granules_init(TINGE_COMMIT_EAGER));
    cr_assert_eq(__builtin_popcountl(mapped_colors()), count);
    cr_assert_eq(tinge_layout.base & (tinge_layout.all_colors | tinge_layout.offset_mask), 0);
    cr_assert_eq(tinge_layout.all_colors & tinge_layout.offset_mask, 0);
    cr_assert_geq(tinge_layout.offset_mask + 1, tinge_layout.reserved_bytes);
    cr_assert_geq(tinge_layout.reserved_bytes, tinge_config.max_heap_bytes);

    uintptr_t at = take(2).start.at + GRANULE;
    for (uintptr_t left = mapped_colors(); left; left &= left - 1)
        ++*(volatile int *)(at | (left & -left));
    cr_assert_eq(*(volatile int *)at, count);
}

static rlim_t allow_address_space(size_t bytes)
{
    return set_limit(RLIMIT_AS, status_bytes("VmSize:") + bytes);
}

static void leave_limit_to_default(void)
{
    choose_limit(16 * TINGE_GIB);
    tinge_config.max_heap_is_default = true;
}

Test(reserve, six_colors_see_the_same_memory)
{
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    cr_assert_geq(tinge_layout.reserved_bytes, 2 * tinge_config.max_heap_bytes);
    assert_views_work(6);
}

Test(reserve, one_generation_has_only_old_colors)
{
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, false));
    cr_assert_eq(tinge_layout.generation_colors[TINGE_YOUNG], 0);
    assert_views_work(3);
}

Test(reserve, largest_heap_fits)
{
    choose_limit(TINGE_MAX_HEAP_BYTES);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    assert_views_work(6);
}

Test(reserve, private_colors_lie_above_the_address)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, 32);
    cr_assert_not(tinge_layout.has_views);
    cr_assert_eq(mapped_colors(), (uintptr_t)0x3f << 48);
    cr_assert_eq(tinge_layout.base & tinge_layout.offset_mask, 0);
}

Test(reserve, huge_private_heap_forks_and_is_not_shared)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, TINGE_MAX_HEAP_BYTES / GRANULE);
    char *byte = bytes_of(take(1));

    *byte = 5;
    pid_t child = fork();
    if (!child)
        _exit(++*byte);
    cr_assert_eq(wait_for(child), 6);
    cr_assert_eq(*byte, 5);
}

Test(reserve, child_has_no_views)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_EAGER, 32);
    uintptr_t at = take(1).start.at;

    cr_assert(mapping_has_flag(at, "dc") && mapping_has_flag(at | old_color(TINGE_MARKED1), "dc"));
}

Test(reserve, core_dump_holds_the_used_part_once)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_EAGER, 32);
    uintptr_t at = take(1).start.at, last = tinge_layout.base + tinge_layout.reserved_bytes - 1;

    cr_assert_not(mapping_has_flag(at, "dd"));
    cr_assert(mapping_has_flag(at | old_color(TINGE_REMAPPED), "dd"));
    cr_assert(mapping_has_flag(last, "dd") && !is_readable(last));
}

Test(reserve, taken_addresses_are_left_alone)
{
    const uintptr_t next_base = PREFERRED_BASE | PREFERRED_BASE >> 2;
    const uintptr_t taken[] = { PREFERRED_BASE + GRANULE, next_base | (uintptr_t)1 << 29 };

    for (size_t i = 0; i < 2; i++) {
        char *page = mmap((void *)taken[i], 1, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page != (void *)taken[i])
            cr_skip_test("the address space is too narrow");
        *page = 42;
    }
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    cr_assert_eq(tinge_layout.base, next_base);
    assert_views_work(6);
    cr_assert(*(char *)taken[0] == 42 && *(char *)taken[1] == 42);
}

Test(reserve, default_limit_shrinks_into_39_bits)
{
    leave_limit_to_default();
    refuse_when(SYS_mmap, 1, BPF_JGE, 1U << (39 - 32), ENOMEM);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    cr_assert_eq((tinge_layout.base | mapped_colors()) >> 39, 0);
    cr_assert_geq(tinge_config.max_heap_bytes, 3 * TINGE_GIB);
    assert_views_work(6);
}

Test(reserve, default_limit_shrinks_under_ulimit_v_and_leaves_room)
{
    leave_limit_to_default();
    allow_address_space(256 * TINGE_MIB);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    cr_assert_leq(tinge_config.soft_max_heap_bytes, tinge_config.max_heap_bytes);
    cr_assert_gt(tinge_address_space_left(), 64 * TINGE_MIB);
    assert_views_work(6);
}

Test(reserve, chosen_limit_gives_up_only_its_slack)
{
    choose_limit(200 * TINGE_MIB);
    allow_address_space(256 * TINGE_MIB);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, true));
    cr_assert(tinge_granules_init(TINGE_COMMIT_LAZY));
    bytes_of(take(100))[200 * TINGE_MIB - 1] = 1;
}

Test(reserve, views_that_cannot_fit_name_the_plain_mode)
{
    allow_address_space(256 * TINGE_MIB);
    size_t mapped = status_bytes("VmSize:");

    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    cr_assert_lt(status_bytes("VmSize:"), mapped + 8 * TINGE_MIB, "a view was left mapped");
    ASSERT_HAS(captured(), "64 MiB under ulimit -v");
    ASSERT_HAS(captured(), "plain mode");
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, true));
}

Test(reserve, private_heap_that_cannot_fit_is_an_error)
{
    allow_address_space(32 * TINGE_MIB);
    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_PRIVATE, true));
    ASSERT_HAS(captured(), "cannot reserve a heap of 64 MiB");
}

Test(reserve, views_need_no_file)
{
    set_limit(RLIMIT_FSIZE, 0);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    assert_views_work(6);
}

Test(reserve, file_stands_in_for_aliases_and_is_closed)
{
    int lowest_free = dup(STDERR_FILENO);

    close(lowest_free);
    refuse(SYS_mremap, ENOSYS);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true) && tinge_layout.is_file);
    cr_assert_eq(dup(STDERR_FILENO), lowest_free);
    assert_views_work(6);
}

Test(reserve, file_stands_in_when_aliasing_fails_midway)
{
    refuse_when(SYS_mremap, 6, BPF_JSET, MREMAP_FIXED, ENOMEM);
    cr_assert(tinge_reserve_heap(TINGE_BACKING_VIEWS, true) && tinge_layout.is_file);
    assert_views_work(6);
}

Test(reserve, each_failure_of_the_file_is_a_clean_error)
{
    refuse(SYS_mremap, ENOSYS);
    rlim_t before = set_limit(RLIMIT_FSIZE, TINGE_MIB);
    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    set_limit(RLIMIT_FSIZE, before);

    refuse_when(SYS_mmap, 6, BPF_JEQ, MAP_SHARED | MAP_FIXED, ENODEV);
    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    refuse(SYS_ftruncate, ENOSPC);
    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));
    refuse(SYS_memfd_create, EPERM);
    cr_assert_not(tinge_reserve_heap(TINGE_BACKING_VIEWS, true));

    cr_assert_eq(occurrences(captured(), "plain mode"), 4);
    cr_assert_null(strstr(file_text("/proc/self/maps"), "200000000000-"));
}

Test(reserve, dropping_views_lowers_rss_and_keeps_the_data)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_EAGER, 32);
    tinge_extent run = take(4);
    char *colored = (char *)(run.start.at | old_color(TINGE_MARKED0));

    memset(bytes_of(run), 1, run.bytes);
    memset(colored, 2, run.bytes);
    size_t twice = status_bytes("RssShmem:");
    tinge_views_drop((tinge_view_set){ old_color(TINGE_MARKED0), false }, (tinge_offset){ 0 },
                     tinge_layout.reserved_bytes);
    size_t once = status_bytes("RssShmem:");
    tinge_views_drop((tinge_view_set){ 0, true }, (tinge_offset){ 0 }, tinge_layout.reserved_bytes);

    cr_assert_gt(twice, once + run.bytes / 2);
    cr_assert_gt(once, status_bytes("RssShmem:") + run.bytes / 2);
    cr_assert_eq(colored[run.bytes - 1], 2);
}

Test(reserve, dropping_does_nothing_to_private_memory)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_EAGER, 32);
    char *byte = bytes_of(take(1));

    *byte = 1;
    tinge_views_drop((tinge_view_set){ tinge_layout.all_colors, true }, (tinge_offset){ 0 },
                     tinge_layout.reserved_bytes);
    cr_assert_eq(*byte, 1);
}

Test(reserve, protected_view_faults_even_where_the_heap_grew_since)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_LAZY, 64);
    uintptr_t bad = old_color(TINGE_MARKED0), early = take(1).start.at;

    tinge_views_protect(bad, false);
    uintptr_t late = take(60).start.at + 59 * GRANULE;
    cr_assert_not(is_readable(early | bad) || is_readable(late | bad));
    cr_assert(is_readable(late) && is_readable(late | old_color(TINGE_MARKED1)));

    tinge_views_protect(bad, true);
    cr_assert(is_readable(early | bad) && is_readable(late | bad));
}
