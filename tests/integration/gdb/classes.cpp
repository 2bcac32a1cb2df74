/* classes.cpp: the slots, roots and locals of C++, for gdb_test.py to print. */
#include <tingegc.hpp>

template <class V> struct node : tinge::object {
    V value{};
    tinge::slot<node> next;

    static void slots(tinge::layout<node> &list)
    {
        list(&node::next);
    }
};

static tinge::root<node<int>> global;

static void stop()
{
}

int main()
{
    if (tinge_init(nullptr) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    auto held = tinge::make<node<int>>(t);
    auto all = tinge::make_array<tinge::weak<node<int>>>(t, 2);

    tinge::make_array<char>(t, 4096);
    held->next(t) = held;
    all->at(1)(t) = held;
    global(t) = held;
    tinge_collect_young(t);
    held->value = 7;
    stop();
}
