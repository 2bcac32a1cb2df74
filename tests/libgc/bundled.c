/* bundled.c: a client for linking in each way. Its lists hang from static and thread-local data
 * while two threads make garbage. With an argument, it makes only a little. */
#define GC_THREADS
#include <gc/gc.h>
#include <stdbool.h>
#include <string.h>

#define CELL_BYTES 200

typedef struct cell {
    struct cell *next;
    size_t number;
} cell;

static cell *volatile shared_list;
static _Thread_local cell *volatile own_list;
static void *volatile garbage;
static size_t cell_count = 30000;

static __attribute__((noinline)) void grow(cell *volatile *list)
{
    for (size_t i = 1; i <= cell_count; i++) {
        cell *added = GC_MALLOC(CELL_BYTES);

        *added = (cell){ *list, i };
        *list = added;
    }
}

static bool is_whole(const cell *list)
{
    size_t number = cell_count;

    for (; list && list->number == number; list = list->next)
        number--;
    return number == 0;
}

static __attribute__((noinline)) void make_garbage(void)
{
    for (size_t i = 0; i < cell_count; i++)
        garbage = memset(GC_MALLOC(CELL_BYTES), 0xdd, CELL_BYTES);
}

static void *keeps_its_list(void *success)
{
    grow(&own_list);
    for (int round = 0; round < 3; round++) {
        GC_gcollect();
        make_garbage();
    }
    return is_whole(own_list) ? success : NULL;
}

static bool has_collected_early;

/* Linked with the archive, this runs before any constructor of the library's. */
__attribute__((constructor(101))) static void collect_early(void)
{
    GC_INIT();

    GC_word before = GC_get_gc_no();
    GC_gcollect();
    has_collected_early = GC_get_gc_no() > before;
}

int main(int argc, char **argv)
{
    pthread_t other;
    void *result = NULL;

    if (argc > 1)
        cell_count = 100;
    if (!has_collected_early)
        return 1;
    grow(&shared_list);
    if (pthread_create(&other, NULL, keeps_its_list, argv) != 0 || !keeps_its_list(argv))
        return 1;
    if (pthread_join(other, &result) != 0 || !result || !is_whole(shared_list))
        return 1;
    pthread_exit(NULL); /* the collector's threads must not keep the process alive */
}
