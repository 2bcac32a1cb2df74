// widget.cpp: leaks a C++ object that owns another.
#include <vector>

namespace shop
{
struct Widget {
    std::vector<int> parts = std::vector<int>(100);
};

__attribute__((noinline)) void order(int count);

void order(int count)
{
    for (int i = 0; i < count; i++)
        __asm__ volatile("" : : "r"(new Widget) : "memory");
}
} // namespace shop

int main(int argc, char **)
{
    shop::order(argc);
}
