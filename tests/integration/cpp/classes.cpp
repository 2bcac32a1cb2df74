/* classes.cpp: tingegc.hpp with templates, virtual classes, constructors that collect, destructors
 * and exceptions. */
#include <tingegc.hpp>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(...) ((__VA_ARGS__) ? static_cast<void>(0) : fail(__LINE__, #__VA_ARGS__))

namespace
{

constexpr bool objects_move = TINGE_MODE != TINGE_FIXED;

[[noreturn]] void fail(int line, const char *condition)
{
    std::fprintf(stderr, "classes.cpp:%d: not true: %s\n", line, condition);
    std::abort();
}

void litter(tinge_thread *t, int count)
{
    while (count--)
        std::memset(tinge_alloc_bytes(t, 496), 0xa5, 496);
}

/* Leaves what is young on a sparse page, moves it, and overwrites what was freed. */
void churn(tinge_thread *t)
{
    litter(t, 100);
    tinge_collect_young(t);
    litter(t, 4096);
}

template <class T> const void *place_of(tinge_thread *t, T *object)
{
    return tinge::pinned<T>(t, object).get();
}

template <class T> std::size_t survivors(tinge_thread *t)
{
    tinge_collect(t);

    tinge_tally *tally = tinge_tally_take(t, TINGE_ALLOCATED);
    std::size_t count = 0;
    for (std::size_t i = 0; i < tally->row_count; i++)
        count += tally->rows[i].type == tinge::type_of<T>() ? tally->rows[i].objects : 0;
    tinge_tally_free(tally);
    return count;
}

template <class V> struct cell : tinge::object {
    V value{};
    tinge::slot<cell> next;

    cell() = default;
    cell(tinge_thread *t, const V &first, cell *rest = nullptr) : value(first), next(t, rest)
    {
    }

    static void slots(tinge::layout<cell> &list)
    {
        list(&cell::next);
    }
};

using number = cell<long>;

static_assert(sizeof(number) == 16, "the base and the slot add nothing");

tinge::local<number> after_churn(tinge_thread *t, long value)
{
    auto scratch = tinge::make<number>(t);

    churn(t);
    return tinge::make<number>(t, value + scratch->value);
}

void a_template_keeps_its_slots_through_a_move(tinge_thread *t)
{
    tinge::local<cell<double>> list(t);

    for (int i = 1; i <= 100; i++)
        list = tinge::make<cell<double>>(t, i / 2.0, list);

    const void *before = place_of(t, list.get());
    churn(t);
    EXPECT((place_of(t, list.get()) != before) == objects_move);

    double sum = 0;
    for (const cell<double> *at = list; at; at = at->next(t))
        sum += at->value;
    EXPECT(static_cast<long>(sum) == 2525);
    EXPECT(std::strstr(tinge::type_of<cell<double>>()->name, "cell<double>"));
    list = nullptr;
    EXPECT(survivors<cell<double>>(t) == 0);
}

void an_assignment_finds_its_slot_after_the_right_side(tinge_thread *t)
{
    auto holder = tinge::make<number>(t, 1);
    const void *before = place_of(t, holder.get());

    holder->next(t) = after_churn(t, 2);
    EXPECT((place_of(t, holder.get()) != before) == objects_move);
    holder->next(t)->next(t) = after_churn(t, 3);
    churn(t);
    EXPECT(holder->next(t)->value == 2 && holder->next(t)->next(t)->value == 3);
}

struct late_reader : tinge::object {
    long value;

    late_reader(const long &source, number *owner)
    {
        owner->value = 0;
        value = source;
    }
};

/* Some of these allocations are the safepoints of a cycle that moves the arguments. */
void arguments_survive_the_allocation(tinge_thread *t)
{
    auto list = tinge::make<number>(t, 7);
    tinge_stats stats;

    EXPECT(tinge::make<late_reader>(t, list->value, list)->value == 7);
    tinge_stats_get(&stats, sizeof stats);
    for (const std::uint64_t before = stats.pauses; stats.pauses < before + 12;) {
        list->next(t) = tinge::make<number>(t, 8);
        number *rest = list->next(t);
        auto made = tinge::make<number>(t, rest->value, rest);

        EXPECT(made->value == 8 && made->next(t) == list->next(t));
        list = tinge::make<number>(t, made->value, made->next(t));
        EXPECT(list->next(t) == made->next(t));
        tinge_stats_get(&stats, sizeof stats);
    }
}

struct shape : tinge::object {
    tinge::slot<number> size;

    explicit shape(tinge_thread *t) : size(t, after_churn(t, 3))
    {
    }
    virtual long area(tinge_thread *t) const = 0;

    static void slots(tinge::layout<shape> &list)
    {
        list(&shape::size);
    }

  protected:
    ~shape() = default;
};

/* A base that does not lie at the object's start. */
struct labelled {
    tinge::slot<number> label;

    virtual long code(tinge_thread *t) const
    {
        return label(t)->value;
    }

    static void slots(tinge::layout<labelled> &list)
    {
        list(&labelled::label);
    }

  protected:
    ~labelled() = default;
};

struct counted {
    long count = 5;
};

struct corner {
    char flag = 0;
    tinge::slot<number> at;
    tinge::weak<shape> owner;

    static void slots(tinge::layout<corner> &list)
    {
        list(&corner::at, &corner::owner);
    }
};

struct square final : shape, labelled, virtual counted {
    std::array<corner, 2> corners;
    tinge::slot<shape> self, spare[2];
    tinge_tagged_ref tagged{};
    alignas(16) char aligned = 0;

    explicit square(tinge_thread *t) : shape(t), self(t, this)
    {
        label(t) = after_churn(t, 4);
        corners[1].at(t) = after_churn(t, 6);
        corners[1].owner(t) = this;
        spare[1](t) = tinge::local<square>(t, this);
        tinge_store_tagged(t, &tagged, tinge_tag_object(2, after_churn(t, 7).get()));
    }

    long area(tinge_thread *t) const override
    {
        return size(t)->value * size(t)->value + count;
    }
    long code(tinge_thread *t) const override
    {
        return labelled::code(t) + area(t);
    }

    static void slots(tinge::layout<square> &list)
    {
        list.base<shape>();
        list.base<labelled>();
        list(&square::corners, &square::self, &square::spare, &square::tagged);
    }
};

void a_virtual_class_is_built_across_cycles_and_then_moves(tinge_thread *t)
{
    tinge::local<shape> figure = tinge::make<square>(t);
    const void *before = place_of(t, figure.get());

    tinge_collect(t);
    churn(t);
    EXPECT((place_of(t, figure.get()) != before) == objects_move);

    square *whole = dynamic_cast<square *>(figure.get());
    const labelled *second = whole;
    EXPECT(static_cast<const void *>(second) != whole && second->code(t) == 4 + 9 + 5);
    EXPECT(figure->area(t) == 14 && whole->corners[1].at(t)->value == 6);
    EXPECT(whole->self(t) == figure && whole->spare[1](t) == figure);
    EXPECT(whole->corners[1].owner(t) == figure);
    EXPECT(static_cast<number *>(tinge_load_tagged(t, &whole->tagged).word)->value == 7);
    EXPECT(reinterpret_cast<std::uintptr_t>(&whole->aligned) % 16 == 0);
    figure = nullptr;
    EXPECT(survivors<square>(t) == 0);
}

void arrays_hold_strong_and_weak_slots(tinge_thread *t)
{
    auto weaks = tinge::make_array<tinge::weak<number>>(t, 2);
    auto corners = tinge::make_array<corner>(t, 3);
    auto digits = tinge::make_array<short>(t, 5);

    corners->at(2).at(t) = tinge::make<number>(t, 1);
    weaks->at(0)(t) = corners->at(2).at(t);
    weaks->at(1)(t) = tinge::make<number>(t, 2);
    digits->at(4) = 9;
    churn(t);
    EXPECT(weaks->at(0)(t)->value == 1 && !weaks->at(1)(t));
    EXPECT(corners->size() == 3 && digits->size() == 5 && digits->at(4) == 9);
}

int alive;

struct plain_base : tinge::object {
    tinge::slot<number> held;

    static void slots(tinge::layout<plain_base> &list)
    {
        list(&plain_base::held);
    }
};

/* Both members point into themselves. */
struct owner : plain_base {
    std::string text;
    std::map<int, int> table;

    owner(tinge_thread *t, std::string initial) : text(std::move(initial))
    {
        held(t) = after_churn(t, 1);
        if (text == "throw")
            throw std::runtime_error(text);
        alive++;
    }

    ~owner()
    {
        alive -= static_cast<int>(held(tinge_current())->value);
    }

    static void slots(tinge::layout<owner> &list)
    {
        list.base<plain_base>();
    }
};

void a_class_with_a_destructor_stays_at_one_address(tinge_thread *t)
{
    auto holder = tinge::make_array<tinge::slot<plain_base>>(t, 1);

    holder->at(0)(t) = tinge::make<owner>(t, "short");
    const plain_base *before = holder->at(0)(t);
    for (int i = 0; i < 3; i++) {
        churn(t);

        owner *found = static_cast<owner *>(holder->at(0)(t).get());
        EXPECT(found == before && found->text.substr(0, 5) == "short");
        found->text += " and then longer";
        found->table[i] = i;
        holder->at(0)(t) = found;
    }
    tinge_finalizers_wait(t);
    EXPECT(alive == 1);
    holder->at(0)(t) = nullptr;
    tinge_collect(t);
    tinge_finalizers_wait(t);
    EXPECT(alive == 0 && survivors<owner>(t) == 0);
}

struct thrower : tinge::object {
    explicit thrower(tinge_thread *t)
    {
        auto thrown = after_churn(t, 42);
        tinge::handle<number> kept(t, thrown);
        tinge::blocking region(t);

        throw kept;
    }
};

void exceptions_leave_no_frame_pin_or_destructor_behind(tinge_thread *t)
{
    int caught = 0;

    try {
        tinge::make<owner>(t, "throw");
    } catch (const std::runtime_error &) {
        caught++;
    }
    try {
        tinge::make<thrower>(t);
    } catch (const tinge::handle<number> &thrown) {
        churn(t);
        caught += thrown(t)->value == 42;
    }
    try {
        tinge::make_array<char>(t, std::size_t{ 1 } << 40);
    } catch (const std::bad_alloc &) {
        caught++;
    }
    EXPECT(caught == 3 && survivors<thrower>(t) == 0 && survivors<owner>(t) == 0);
    tinge_finalizers_wait(t);
    EXPECT(alive == 0 && survivors<number>(t) == 0);
}

tinge::root<number> global;

void roots_and_handles_hold_until_any_thread_drops_them(tinge_thread *t)
{
    std::vector<tinge::handle<number>> handles;

    global(t) = tinge::make<number>(t, 100);
    for (long i = 0; i < 20; i++)
        handles.emplace_back(t, tinge::make<number>(t, i));

    tinge::weak_handle<number> weak(t, handles[3](t));
    {
        tinge::root<number> scoped(t, tinge::make<number>(t, 200));

        churn(t);
        EXPECT(scoped(t)->value == 200 && global(t)->value == 100 && weak(t)->value == 3);
    }
    handles.erase(handles.begin());
    EXPECT(handles[18](t)->value == 19 && survivors<number>(t) == 20);
    {
        tinge::blocking region(t);

        handles.pop_back();
        std::thread([&handles] { handles.clear(); }).join();
    }
    EXPECT(survivors<number>(t) == 1 && !weak(t));
    global.clear(t);
    EXPECT(survivors<number>(t) == 0 && !global(t));
    global(t) = tinge::make<number>(t, 300);
}

} // namespace

int main()
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.max_heap_bytes = 64 << 20;
    options.collect_every_bytes = 4 << 20;
    options.background = TINGE_OFF;
    EXPECT(tinge_init(&options) == 0);

    tinge_thread *t = tinge_attach();
    for (auto *test :
         { a_template_keeps_its_slots_through_a_move,
           an_assignment_finds_its_slot_after_the_right_side, arguments_survive_the_allocation,
           a_virtual_class_is_built_across_cycles_and_then_moves, arrays_hold_strong_and_weak_slots,
           a_class_with_a_destructor_stays_at_one_address,
           exceptions_leave_no_frame_pin_or_destructor_behind,
           roots_and_handles_hold_until_any_thread_drops_them }) {
        /* Or a test's first object would start a page, where two moves can put it again. */
        tinge_collect(t);
        litter(t, 16);
        test(t);
        EXPECT(!tinge_frames_save(t).frames_);
    }
    tinge_detach(t);
}
