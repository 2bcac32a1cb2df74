/* exceptions.cpp: an exception closes the frames of the C functions that it passes through. */
#include <cstdio>
#include <tingegc.h>

extern "C" void call_inside_frame(tinge_thread *t, void (*function)(tinge_thread *t));

static void throw_position(tinge_thread *t)
{
    throw tinge_frames_save(t);
}

int main()
{
    if (tinge_init(nullptr) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    try {
        call_inside_frame(t, throw_position);
    } catch (const tinge_frame_mark &inside) {
        if (inside.frames_ && !tinge_frames_save(t).frames_) {
            tinge_collect(t);
            return 0;
        }
    }
    std::puts("the C function's frame was never opened, or is still open");
    return 1;
}
