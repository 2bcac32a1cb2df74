#include <stdio.h>
#include <tingegc.h>

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, next);

/* Returns `list` with `value` in front of it, or NULL if the heap is full. */
static cell *push(tinge_thread *t, cell *list, long value)
{
    TINGE_FRAME(t, list); /* keeps `list` alive, and current if the allocation moves it */
    cell *front = tinge_alloc(t, &cell_type);
    if (front) {
        front->value = value;
        tinge_store(t, &front->next, list);
    }
    return front;
}

int main(void)
{
    tinge_thread *t = tinge_init(NULL) == 0 ? tinge_attach() : NULL;
    if (!t)
        return 1;

    cell *list = NULL;
    for (long i = 1; i <= 10000000; i++) {
        list = push(t, list, i);
        if (!list)
            return 1;
        if (i % 1000 != 0) /* keep one cell in a thousand; the rest are garbage */
            list = tinge_load(t, &list->next);
    }

    long sum = 0;
    for (; list; list = tinge_load(t, &list->next))
        sum += list->value;
    printf("%ld\n", sum);
}
