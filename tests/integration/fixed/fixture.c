#include "fixture.h"

#include "../../holding.h"
#include "blocks/block.h"

#include <pthread.h>

const tinge_type cell_type = TINGE_TYPE(cell, left, right);
tinge_thread *self;

static void start(tinge_switch verify, tinge_switch conservative)
{
    static const char *const overrides[] = { "TINGE_MAX_HEAP", "TINGE_VERIFY", "TINGE_CHAOS",
                                             "TINGE_COLLECT_EVERY" };
    tinge_options options = TINGE_OPTIONS_INIT;

    for (size_t i = 0; i < sizeof overrides / sizeof *overrides; i++)
        unsetenv(overrides[i]);
    options.max_heap_bytes = HEAP_BYTES;
    options.workers = 2;
    options.verify = verify;
    options.conservative_stacks = conservative;
    cr_assert_eq(tinge_init(&options), 0);
    set_cycles_automatic(false);
    self = tinge_attach();
    cr_assert_not_null(self);
}

void start_heap(void)
{
    start(TINGE_OFF, TINGE_OFF);
}

void start_verified_heap(void)
{
    start(TINGE_ON, TINGE_OFF);
}

void start_conservative_heap(void)
{
    start(TINGE_OFF, TINGE_ON);
}

cell *new_cell(tinge_thread *t, long value)
{
    cell *made = tinge_alloc(t, &cell_type);

    if (!made)
        abort();
    made->value = value;
    return made;
}

cell *new_holder(long value)
{
    cell *holder = new_cell(self, 0);
    TINGE_FRAME(self, holder);

    tinge_store(self, &holder->left, new_cell(self, value));
    return holder;
}

cell *new_list(long length)
{
    cell *list = NULL;
    TINGE_FRAME(self, list);

    for (long value = length; value > 0; value--) {
        cell *head = new_cell(self, value);

        tinge_store(self, &head->left, list);
        list = head;
    }
    return list;
}

void assert_list(const cell *list, long length)
{
    long found = 0;

    for (; list && is_allocated(list) && list->value == found + 1; found++)
        list = tinge_load(self, &list->left);
    cr_assert_eq(found, length, "the list breaks after %ld cells", found);
}

bool is_allocated(const void *object)
{
    tinge_block_id block;

    return tinge_block_find((uintptr_t)object, &block);
}

void run_to(tinge_hold_point point)
{
    tinge_hold_run_to(self, TINGE_OLD, point);
}

void finish_cycle(void)
{
    tinge_hold_finish(self, TINGE_OLD);
}

tinge_stats stats_now(void)
{
    tinge_stats stats;

    tinge_stats_get(&stats, sizeof stats);
    return stats;
}

typedef struct errand {
    void (*body)(tinge_thread *t, void *argument);
    void *argument;
} errand;

static void *run_errand(void *argument)
{
    const errand *job = argument;
    tinge_thread *t = tinge_attach();

    job->body(t, job->argument);
    tinge_detach(t);
    return NULL;
}

void on_another_thread(void (*body)(tinge_thread *t, void *argument), void *argument)
{
    errand job = { body, argument };
    pthread_t thread;

    tinge_blocking_begin(self);
    cr_assert_eq(pthread_create(&thread, NULL, run_errand, &job), 0);
    pthread_join(thread, NULL);
    tinge_blocking_end(self);
}
