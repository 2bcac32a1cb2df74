/* nan_pointers.c: NaN-boxing in which a double is itself, and a pointer is a NaN. */
#define TINGE_POINTER_PREFIX 0xfffc000000000000 /* alike in every file */
#include <math.h>
#include <string.h>
#include <tingegc.h>

#define NIL (TINGE_POINTER_PREFIX | 8) /* it has the prefix, but is no address in the heap */

static tinge_value from_double(double real)
{
    tinge_value value = 0x7ff8000000000000; /* any other NaN might look like a pointer */

    if (!isnan(real))
        memcpy(&value, &real, sizeof value);
    return value;
}

static tinge_value from_object(void *object)
{
    return (tinge_value)object | TINGE_POINTER_PREFIX;
}

static void *as_object(tinge_value value)
{
    return (void *)(value & ~TINGE_POINTER_PREFIX);
}

#include "recipe.h"

static double with_bits(uint64_t bits)
{
    double real;

    memcpy(&real, &bits, sizeof real);
    return real;
}

int main(void)
{
    tinge_thread *t = start();
    tinge_ref *slots = tinge_alloc_refs(t, 4);
    tinge_value local = NIL;

    TINGE_FRAME(t, slots, local);
    local = from_object(new_number(t, 7));
    tinge_handle *object = watch(t, as_object(local));
    tinge_value tiny = from_double(with_bits((uintptr_t)as_object(local)));
    tinge_store_value(t, &slots[0], local);
    tinge_store_value(t, &slots[1], tiny);
    tinge_store_value(t, &slots[2], NIL);
    CHECK_SURVIVES(t, object, as_object(local));
    CHECK(tinge_load_value(t, &slots[0]) == local && tinge_load(t, &slots[0]) == as_object(local));
    CHECK(tinge_load_value(t, &slots[1]) == tiny && tinge_load_value(t, &slots[2]) == NIL);

    /* Neither a double with its address nor a NaN with its bits keeps it. */
    tinge_store_value(t, &slots[0], from_double(with_bits((uintptr_t)as_object(local))));
    local = from_double(with_bits(local));
    CHECK(dies(t, object));
}
