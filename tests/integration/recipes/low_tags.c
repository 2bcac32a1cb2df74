/* low_tags.c: integers with the tag 0, and pointers whose tag gives their type. */
#define TINGE_POINTER_TAGS (1 << 1 | 1 << 3) /* alike in every file */
#include <tingegc.h>

enum { INTEGER = 0, PAIR = 1, NIL = 2, RECORD = 3 };

typedef struct pair {
    tinge_ref first, rest;
} pair;

static const tinge_type pair_type = TINGE_TYPE(pair, first, rest);

static pair *as_pair(tinge_value value)
{
    return (pair *)(value - PAIR);
}

static tinge_value cons(tinge_thread *t, tinge_value first, tinge_value rest)
{
    TINGE_FRAME(t, first, rest);
    pair *made = tinge_alloc(t, &pair_type);

    if (!made)
        return NIL;
    tinge_store_value(t, &made->first, first);
    tinge_store_value(t, &made->rest, rest);
    return (tinge_value)made + PAIR;
}

#include "recipe.h"

int main(void)
{
    tinge_thread *t = start();
    tinge_value list = (tinge_value)new_number(t, 7) + RECORD;

    TINGE_FRAME(t, list);
    tinge_handle *record = watch(t, (void *)(list - RECORD));
    tinge_value integer = list - RECORD + INTEGER;
    list = cons(t, list, integer);
    CHECK_SURVIVES(t, record, (void *)(tinge_load_value(t, &as_pair(list)->first) - RECORD));
    CHECK(list % 8 == PAIR && tinge_load_value(t, &as_pair(list)->rest) == integer);

    /* An integer that equals its address does not keep it. */
    tinge_store_value(t, &as_pair(list)->first, (tinge_value)tinge_handle_get(t, record));
    CHECK(dies(t, record));
}
