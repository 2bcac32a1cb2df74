/* offset_doubles.c: NaN-boxing in which a pointer is itself, and a double has an offset added. */
#define TINGE_POINTER_PREFIX 0 /* alike in every file */
#include <math.h>
#include <string.h>
#include <tingegc.h>

#define DOUBLE_OFFSET ((tinge_value)1 << 49)

static tinge_value from_double(double real)
{
    tinge_value bits = 0x7ff8000000000000; /* any other NaN might wrap round to a pointer */

    if (!isnan(real))
        memcpy(&bits, &real, sizeof bits);
    return bits + DOUBLE_OFFSET;
}

static double as_double(tinge_value value)
{
    double real;

    value -= DOUBLE_OFFSET;
    memcpy(&real, &value, sizeof real);
    return real;
}

#include "recipe.h"

int main(void)
{
    static const double reals[] = { 0.0, 1.0, -2.5, 1e300, -INFINITY };
    enum { COUNT = sizeof reals / sizeof *reals };
    tinge_thread *t = start();
    tinge_ref *slots = tinge_alloc_refs(t, COUNT + 1);

    TINGE_FRAME(t, slots);
    for (int i = 0; i < COUNT; i++)
        tinge_store_value(t, &slots[i], from_double(reals[i]));
    tinge_store_value(t, &slots[COUNT], (tinge_value)new_number(t, 7));
    tinge_handle *object = watch(t, tinge_load(t, &slots[COUNT]));
    CHECK_SURVIVES(t, object, (void *)tinge_load_value(t, &slots[COUNT]));
    for (int i = 0; i < COUNT; i++)
        CHECK(tinge_load_value(t, &slots[i]) == from_double(reals[i]));

    /* Nor does the NaN that would wrap round to its address keep it. */
    double hostile = as_double(tinge_load_value(t, &slots[COUNT]));
    CHECK(isnan(hostile));
    tinge_store_value(t, &slots[COUNT], from_double(hostile));
    CHECK(dies(t, object));
}
