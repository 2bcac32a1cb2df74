/* hooks.c: a full heap, warnings, and the notices of a collection. */
#include "harness.h"

static size_t refused_bytes, warnings;
static char substitute[64];

static void *note_refusal(size_t bytes)
{
    refused_bytes = bytes;
    return NULL;
}

static void *give_substitute(size_t bytes)
{
    refused_bytes = bytes;
    return substitute;
}

static void count_warning(char *format, GC_word argument)
{
    (void)argument;
    CHECK(format && *format);
    warnings++;
}

static void *kept[4096];

/* Returns how much the heap held. */
static size_t fill_the_heap(size_t each)
{
    size_t count = 0;

    while (count < COUNT_OF(kept) && (kept[count] = GC_malloc_atomic(each)))
        count++;
    return count * each;
}

static void check_limit_of_32_mib(void)
{
    GC_set_warn_proc(count_warning);
    GC_set_oom_fn(note_refusal);
    CHECK(GC_get_oom_fn() == note_refusal && GC_get_warn_proc() == count_warning);
    size_t held = fill_the_heap(60 * KIB);
    CHECK(held > 16 * MIB && held <= 32 * MIB && GC_get_heap_size() <= 32 * MIB);
    CHECK(refused_bytes >= 60 * KIB && warnings > 0);

    fill(kept, 0, sizeof kept);
    collect();
    CHECK(fill_the_heap(60 * KIB) > 16 * MIB);
}

TEST(a_full_heap_warns_asks_the_hook_and_recovers)
{
    GC_set_max_heap_size(32 * MIB);
    check_limit_of_32_mib();
}

TEST(the_environment_can_limit_the_heap, .settings = "GC_MAXIMUM_HEAP_SIZE=32M")
{
    check_limit_of_32_mib();
}

TEST(the_limit_can_be_raised_and_lifted)
{
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_set_max_heap_size(16 * MIB);
    CHECK(!GC_malloc_atomic(24 * MIB) && !GC_expand_hp(24 * MIB));
    GC_set_max_heap_size(64 * MIB);
    CHECK(GC_malloc_atomic(24 * MIB) && !GC_malloc_atomic(100 * MIB));
    GC_set_max_heap_size(0);
    CHECK(GC_malloc_atomic(100 * MIB));
}

TEST(garbage_does_not_count_against_the_limit)
{
    GC_set_max_heap_size(16 * MIB);
    for (int i = 0; i < 2000; i++)
        CHECK(GC_malloc_atomic(60 * KIB));
    churn(24 * MIB);
}

TEST(small_objects_meet_the_limit_too)
{
    void **list = NULL;
    size_t count = 0;

    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_set_max_heap_size(16 * MIB);
    for (void **front; (front = GC_malloc(200)); list = front) {
        *front = list;
        CHECK(++count <= 16 * MIB / 200);
    }
    CHECK(count > 8 * MIB / 200);
}

TEST(the_hook_supplies_the_result)
{
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_set_max_heap_size(16 * MIB);
    CHECK(!GC_get_oom_fn()(1));
    GC_set_oom_fn(give_substitute);
    CHECK(GC_malloc(64 * MIB) == substitute && refused_bytes >= 64 * MIB);
}

TEST(absurd_sizes_are_refused)
{
    static const volatile size_t sizes[] = { SIZE_MAX, SIZE_MAX - 15, SIZE_MAX - 4096,
                                             SIZE_MAX / 2 };

    GC_set_warn_proc(GC_ignore_warn_proc);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CHECK(!GC_malloc(sizes[i]) && !GC_malloc_atomic(sizes[i]));
        CHECK(!GC_malloc_uncollectable(sizes[i]) && !GC_malloc_ignore_off_page(sizes[i]));
        CHECK(!GC_malloc_explicitly_typed(sizes[i], 0));
        CHECK(!GC_calloc_explicitly_typed(sizes[i], 16, 0));
    }
}

TEST(warnings_go_to_stderr_by_default, .says = SOMETHING)
{
    GC_set_max_heap_size(16 * MIB);
    CHECK(!GC_malloc(64 * MIB));
}

TEST(giving_up_for_want_of_memory_says_so, .dies = true, .says = "memory")
{
    GC_abort_on_oom();
}

static atomic_uint starts;

static void count_start(void)
{
    starts++;
}

TEST(the_start_callback_hears_of_each_collection)
{
    CHECK(!GC_get_start_callback());
    GC_set_start_callback(count_start);
    CHECK(GC_get_start_callback() == count_start);
    collect();
    collect();
    CHECK(starts == 2);
    for (GC_word before = GC_get_gc_no(); GC_get_gc_no() == before;)
        churn(64 * KIB);
    CHECK(starts >= 3);

    GC_set_start_callback(NULL);
    collect();
    unsigned heard = starts;
    collect();
    CHECK(starts == heard);
}

static GC_EventType events[64];
static size_t event_count;

static void note_event(GC_EventType event)
{
    if (event <= GC_EVENT_END && event_count < COUNT_OF(events))
        events[event_count++] = event;
}

TEST(the_events_of_a_collection_come_in_order)
{
    static const GC_EventType expected[] = { GC_EVENT_START,       GC_EVENT_MARK_START,
                                             GC_EVENT_MARK_END,    GC_EVENT_RECLAIM_START,
                                             GC_EVENT_RECLAIM_END, GC_EVENT_END };

    GC_set_on_collection_event(note_event);
    CHECK(GC_get_on_collection_event() == note_event);
    collect();
    CHECK(event_count == COUNT_OF(expected) && memcmp(events, expected, sizeof expected) == 0);
}
