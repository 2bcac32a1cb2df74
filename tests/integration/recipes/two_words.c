/* two_words.c: a tag beside 64 bits, where the tag of a field changes. */
#include <tingegc.h>

enum { NIL, INTEGER, OBJECT }; /* new objects are full of the tag 0 */

typedef struct cell {
    tinge_tagged_ref content;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, content.slot);

static cell *new_cell(tinge_thread *t, tinge_tagged content)
{
    TINGE_FRAME(t, content.word);
    cell *made = tinge_alloc(t, &cell_type);

    if (made)
        tinge_store_tagged(t, &made->content, content);
    return made;
}

static bool increment(tinge_thread *t, cell *counter)
{
    tinge_tagged seen = tinge_peek_tagged(&counter->content); /* a number needs no barrier */

    if (!tinge_tagged_has_bits(seen, INTEGER))
        return false;
    tinge_store_tagged(t, &counter->content, tinge_tag_bits(INTEGER, tinge_tagged_bits(seen) + 1));
    return true;
}

#include "recipe.h"

int main(void)
{
    tinge_thread *t = start();
    cell *holder = new_cell(t, tinge_tag_object(OBJECT, new_number(t, 7)));

    TINGE_FRAME(t, holder);
    tinge_handle *object = watch(t, tinge_load_tagged(t, &holder->content).word);
    CHECK_SURVIVES(t, object, tinge_load_tagged(t, &holder->content).word);
    CHECK(tinge_tagged_has_object(tinge_load_tagged(t, &holder->content), OBJECT));
    CHECK(!increment(t, holder));

    /* An integer that equals its address does not keep it. */
    uint64_t address = (uintptr_t)tinge_handle_get(t, object);
    tinge_store_tagged(t, &holder->content, tinge_tag_bits(INTEGER, address - 1));
    CHECK(increment(t, holder) && dies(t, object));
    CHECK(tinge_tagged_bits(tinge_load_tagged(t, &holder->content)) == address);
}
