// operators_test.cpp: C++'s operators, preloaded. With -DREPLACES, the program has two of its own.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <new>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)))

static volatile std::size_t huge = SIZE_MAX / 4;
static volatile int handler_calls, own_news, own_deletes;

#ifdef REPLACES
void *operator new(std::size_t bytes)
{
    char *block = bytes < huge ? static_cast<char *>(std::malloc(bytes + 16)) : nullptr;

    if (!block)
        throw std::bad_alloc();
    own_news = own_news + 1;
    return block + 16;
}

void operator delete(void *start) noexcept
{
    own_deletes = own_deletes + 1;
    std::free(static_cast<char *>(start) - 16);
}
#endif

template <typename Allocate> static bool throws(Allocate allocate)
{
    try {
        allocate();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static void *checked(void *block, std::size_t alignment)
{
    CHECK(block && reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
    return block;
}

static void use_every_form()
{
    const std::align_val_t wide{ 4096 };

    operator delete(checked(operator new(0), 16));
    operator delete(checked(operator new(40), 16), 40);
    operator delete[](checked(operator new[](40), 16));
    operator delete[](checked(operator new[](40), 16), 40);
    operator delete(checked(operator new(40, std::nothrow), 16), std::nothrow);
    operator delete[](checked(operator new[](40, std::nothrow), 16), std::nothrow);
    operator delete(checked(operator new(40, wide), 4096), wide);
    operator delete(checked(operator new(40, wide), 4096), 40, wide);
    operator delete[](checked(operator new[](40, wide), 4096), wide);
    operator delete[](checked(operator new[](40, wide), 4096), 40, wide);
    operator delete(checked(operator new(40, wide, std::nothrow), 4096), wide, std::nothrow);
    operator delete[](checked(operator new[](40, wide, std::nothrow), 4096), wide, std::nothrow);
}

static void give_up_the_third_time()
{
    handler_calls = handler_calls + 1;
    if (handler_calls == 3)
        std::set_new_handler(nullptr);
}

int main(int, char **argv)
{
    const std::align_val_t wide{ 64 };

    CHECK(dlopen("libtingegc-malloc.so", RTLD_LAZY | RTLD_NOLOAD));
#ifdef REPLACES
    use_every_form();
    CHECK(own_news == 6 && own_deletes == 6);
#else
    CHECK(dlopen(argv[1], RTLD_NOW));
    use_every_form();
#endif
    CHECK(throws([] { return checked(operator new(huge), 16); }));
    CHECK(throws([] { return checked(operator new[](huge), 16); }));
    CHECK(!operator new(huge, std::nothrow) && !operator new[](huge, wide, std::nothrow));

    std::set_new_handler(give_up_the_third_time);
    CHECK(throws([=] { return checked(operator new(huge, wide), 64); }) && handler_calls == 3);
    return own_news - own_deletes;
}
