// waiting_plugin.cpp: while it is being loaded, it waits for a thread that allocates.
#include <new>
#include <thread>

static void allocate()
{
    operator delete(operator new(40, std::nothrow));
}

__attribute__((constructor)) static void wait_for_a_thread()
{
    std::thread(allocate).join();
}
