#include "program.h"

#define CHILD_SECONDS 100

static const tinge_type cell_type = TINGE_TYPE(cell, next);

tinge_mode mode(void)
{
    const char *name = getenv("MODE");

    if (!name || strcmp(name, "colored") == 0)
        return TINGE_COLORED;
    return strcmp(name, "plain") == 0 ? TINGE_PLAIN : TINGE_FIXED;
}

size_t scaled(size_t usual, size_t full)
{
    return getenv("FULL_SIZE") ? full : usual;
}

int try_start(size_t max_heap_bytes)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.mode = mode();
    options.max_heap_bytes = max_heap_bytes;
    return tinge_init(&options);
}

tinge_thread *start(size_t max_heap_bytes)
{
    MUST(try_start(max_heap_bytes) == 0);
    return tinge_attach();
}

tinge_stats stats(void)
{
    tinge_stats now;

    tinge_stats_get(&now, sizeof now);
    return now;
}

cell *push(tinge_thread *t, cell *list)
{
    TINGE_FRAME(t, list);
    cell *head = tinge_alloc_slow(t, &cell_type, 0);

    if (head) {
        head->number = list ? list->number + 1 : 1;
        tinge_store_call(t, &head->next, list);
    }
    return head;
}

cell *build_list(tinge_thread *t, size_t bytes, unsigned garbage)
{
    cell *list = NULL;
    TINGE_FRAME(t, list);

    for (size_t i = 0; i < bytes / CELL_BYTES; i++) {
        list = push(t, list);
        MUST(list);
        for (unsigned dead = 0; dead < garbage; dead++)
            MUST(push(t, NULL));
    }
    return list;
}

size_t check_list(tinge_thread *t, const cell *list)
{
    size_t length = list ? list->number : 0;

    for (size_t expected = length; expected; expected--) {
        MUST(list && list->number == expected);
        list = tinge_load_call(t, &list->next);
    }
    MUST(!list);
    return length * CELL_BYTES;
}

void make_garbage(tinge_thread *t, size_t bytes)
{
    enum { EACH_BYTES = 1000 };

    for (size_t made = 0; made < bytes; made += EACH_BYTES) {
        void *garbage = tinge_alloc_slow(t, &tinge_bytes_type, EACH_BYTES);

        MUST(garbage);
        memset(garbage, 0xa5, EACH_BYTES);
    }
}

void exercise(tinge_thread *t, size_t garbage_bytes)
{
    const size_t live_bytes = 10000 * CELL_BYTES;
    tinge_stats before = stats();
    cell *list = build_list(t, live_bytes, 1);
    TINGE_FRAME(t, list);

    make_garbage(t, garbage_bytes);
    tinge_collect(t);
    MUST(check_list(t, list) == live_bytes);

    tinge_stats after = stats();
    MUST(after.cycles > before.cycles);
    MUST(after.reclaimed_bytes - before.reclaimed_bytes >= garbage_bytes / 2);
}

int in_child(void (*body)(void *argument), void *argument)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(CHILD_SECONDS);
        body(argument);
        _exit(0);
    }

    int status = 0;
    MUST(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

pthread_t start_thread(void *(*run)(void *), void *argument, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    MUST(pthread_create(&thread, &attributes, run, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

void join_thread(tinge_thread *t, pthread_t thread)
{
    if (t)
        tinge_blocking_begin(t);
    MUST(pthread_join(thread, NULL) == 0);
    if (t)
        tinge_blocking_end(t);
}
