/* growing.c: a list whose array is replaced by a longer one. */
#include <tingegc.h>

typedef struct list {
    tinge_ref items;
    size_t count;
} list;

static const tinge_type list_type = TINGE_TYPE(list, items);

static bool append(tinge_thread *t, list *to, void *item)
{
    tinge_ref *items = tinge_load(t, &to->items);

    if (!items || to->count == tinge_length(items)) {
        TINGE_FRAME(t, to, item); /* only the path that allocates pays for a frame */

        items = items ? tinge_resize(t, items, 2 * to->count) : tinge_alloc_refs(t, 4);
        if (!items)
            return false;
        tinge_store(t, &to->items, items);
    }
    tinge_store(t, &items[to->count++], item);
    return true;
}

#include "recipe.h"

enum { COUNT = 100 };

static number *item_at(tinge_thread *t, list *numbers, long index)
{
    return tinge_load(t, (tinge_ref *)tinge_load(t, &numbers->items) + index);
}

int main(void)
{
    tinge_thread *t = start();
    list *numbers = tinge_alloc(t, &list_type);
    tinge_handle *first_array = NULL;

    TINGE_FRAME(t, numbers);
    for (long i = 0; i < COUNT; i++) {
        number *made = new_number(t, i);

        CHECK(append(t, numbers, made));
        if (i == 0)
            first_array = watch(t, tinge_load(t, &numbers->items));
    }
    tinge_handle *first = watch(t, item_at(t, numbers, 0));
    CHECK_SURVIVES(t, first, item_at(t, numbers, 0));
    CHECK(!tinge_handle_get(t, first_array));
    for (long i = 0; i < COUNT; i++)
        CHECK(item_at(t, numbers, i)->value == i);
}
