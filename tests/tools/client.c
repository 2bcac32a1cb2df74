/* client.c: a program that knows only the installed header and library. */
#include <stdio.h>

#include <tingegc.h>

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, next);

int main(void)
{
    if (tinge_init(NULL) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    cell *list = NULL;
    TINGE_FRAME(t, list);
    long sum = 0;
    tinge_stats stats;

    for (long i = 1; i <= 1000; i++) {
        cell *fresh = tinge_alloc(t, &cell_type);

        if (!fresh)
            return 1;
        fresh->value = i;
        tinge_store(t, &fresh->next, list);
        list = fresh;
    }
    tinge_collect(t);
    for (cell *c = list; c; c = tinge_load(t, &c->next))
        sum += c->value;

    tinge_stats_get(&stats, sizeof(stats));
    printf("sum %ld, %s\n", sum, stats.cycles > 0 ? "collected" : "never collected");
    return 0;
}
