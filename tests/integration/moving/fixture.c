#include "fixture.h"

#include "base/log.h"

#include <signal.h>

/* Far longer than any test takes, so that a deadlock fails one test and not the whole program. */
#define HANG_SECONDS 60

const tinge_type cell_type = TINGE_TYPE(cell, next, other);
_Thread_local tinge_thread *self;
tinge_ref roots[ROOTS];

void set(const char *name, const char *value)
{
    cr_assert_eq(setenv(name, value, 1), 0);
}

void start_heap(void)
{
    start_heap_with((tinge_options)TINGE_OPTIONS_INIT);
}

void start_heap_with(tinge_options options)
{
    options.mode = TINGE_MODE;
    options.max_heap_bytes = 128 * TINGE_MIB;
    options.workers = 2;
    alarm(HANG_SECONDS);
    cr_assert_eq(tinge_init(&options), 0);
    set_cycles_automatic(false);
    self = tinge_attach();
    for (int i = 0; i < ROOTS; i++)
        tinge_root_add(self, &roots[i]);
}

/* Criterion's assertions are slow even when they pass, so those in loops are made only to fail. */
static void *checked(void *object)
{
    if (!object) {
        cr_assert_fail("the heap is full");
        abort();
    }
    return object;
}

cell *make(long value)
{
    cell *made = checked(tinge_alloc(self, &cell_type));

    made->value = value;
    return made;
}

cell *make_list(long count, size_t gap_bytes)
{
    cell *head = NULL;
    TINGE_FRAME(self, head);

    while (count--) {
        if (gap_bytes)
            checked(tinge_alloc_bytes(self, gap_bytes));

        cell *added = make(count);
        tinge_store(self, &added->next, head);
        head = added;
    }
    return head;
}

cell *make_forward_pair(void)
{
    cell *head = make(0);
    TINGE_FRAME(self, head);

    tinge_store(self, &head->next, make(1));
    return head;
}

void make_garbage(size_t bytes)
{
    for (size_t made = 0; made < bytes; made += TINGE_KIB)
        memset(checked(tinge_alloc_bytes(self, TINGE_KIB - 16)), 0xa8, TINGE_KIB - 16);
}

void stop_collecting(void)
{
    tinge_blocking_begin(self);
    tinge_cycles_suspend();
    tinge_blocking_end(self);
}

bool is_kept(tinge_addr object)
{
    if (!tinge_generation_at(object))
        return false;

    const tinge_page *page = tinge_page_of(object);
    return page->buffer_units || tinge_map_test(page->starts, tinge_map_bit(page, object));
}

void assert_cell(const cell *object, long value)
{
    if (!object || !is_kept(addr_of(object)))
        cr_assert_fail("cell %ld was lost", value);
    else if (object->value != value || tinge_type_of(object) != &cell_type)
        cr_assert_fail("cell %ld was overwritten: it holds %ld", value, object->value);
}

void assert_list(const cell *head, long count)
{
    for (long i = 0; i < count; i++) {
        assert_cell(head, i);
        head = tinge_load(self, &head->next);
    }
    cr_assert_null(head);
}

void run_to(tinge_hold_point point)
{
    tinge_hold_run_to(self, tinge_nursery()->id, point);
}

void finish_cycle(void)
{
    tinge_hold_finish(self, tinge_nursery()->id);
}

void run_cycle(void)
{
    tinge_collect_young(self);
}

void run_old_cycle(void)
{
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_RELOCATED);
    tinge_hold_finish(self, TINGE_OLD);
}

void promote(const tinge_ref *root)
{
    for (int cycles = 0; tinge_generation_at(peek(root)) != tinge_old; cycles++) {
        cr_assert_leq(cycles, TINGE_OLDEST_YOUNG_AGE, "the object was never promoted");
        tinge_collect_young(self);
    }
}

void exhaust_pages(void)
{
    tinge_extent extent;

    while (tinge_granules_take((tinge_granule_request){ .bytes = TINGE_GRANULE_BYTES }, &extent))
        continue;
}

tinge_stats stats(void)
{
    tinge_stats now;

    tinge_stats_get(&now, sizeof now);
    return now;
}

tinge_generation_stats stats_of(tinge_generation_id generation)
{
    tinge_generation_stats now;

    tinge_generation_stats_get(generation, &now, sizeof now);
    return now;
}

static void *helper_main(void *argument)
{
    const helper *thread = argument;

    if (thread->attached)
        self = tinge_attach();
    thread->run(thread->argument);
    if (thread->attached)
        tinge_detach(self);
    return NULL;
}

static void start(helper *thread, void (*run)(void *), void *argument, bool attached)
{
    *thread = (helper){ .run = run, .argument = argument, .attached = attached };
    cr_assert_eq(pthread_create(&thread->thread, NULL, helper_main, thread), 0);
}

void start_attached(helper *thread, void (*run)(void *argument), void *argument)
{
    start(thread, run, argument, true);
}

void start_detached(helper *thread, void (*run)(void *argument), void *argument)
{
    start(thread, run, argument, false);
}

void join(helper *thread)
{
    tinge_blocking_begin(self);
    pthread_join(thread->thread, NULL);
    tinge_blocking_end(self);
}

static const char *expected_message;
static int real_stderr;

static void judge_death(int signal_number)
{
    static char text[4096];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);

    (void)signal_number;
    if (strstr(text, expected_message))
        _exit(DIED_AS_EXPECTED);
    _exit(length > 0 && write(real_stderr, text, (size_t)length) > 0 ? 1 : 2);
}

void expect_fatal(const char *message)
{
    expected_message = message;
    real_stderr = dup(STDERR_FILENO);
    capture_stderr();
    tinge_log_bind_stderr();
    sigaction(SIGABRT, &(struct sigaction){ .sa_handler = judge_death }, NULL);
}
