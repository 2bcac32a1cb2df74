/* exceptions_frame.c: the C function that exceptions.cpp throws through. */
#include <tingegc.h>

void call_inside_frame(tinge_thread *t, void (*function)(tinge_thread *t));

void call_inside_frame(tinge_thread *t, void (*function)(tinge_thread *t))
{
    void *held = tinge_alloc_bytes(t, 8);

    TINGE_FRAME(t, held);
    function(t);
}
