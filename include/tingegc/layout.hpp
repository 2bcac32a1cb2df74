/* layout.hpp: making the tinge_type of a C++ class from the slots that it lists. */
#ifndef TINGEGC_LAYOUT_HPP
#define TINGEGC_LAYOUT_HPP

#include <tingegc/holders.hpp>

#include <array>
#include <cstring>
#include <string_view>

namespace tinge
{

template <class T> class layout;

namespace detail_
{

/* Where the slots that are found go: a type's fields, or those of its elements. */
struct field_list {
    tinge_field *fields;
    std::uint32_t *count;
    std::uint16_t *weak_bits;
};

/* Adjacent slots share a field. tinge_type_check() refuses too many. */
TINGE_OWN_ inline void add_slot(const field_list &list, std::size_t offset, bool is_weak) noexcept
{
    for (std::uint32_t i = 0; i < *list.count && i < TINGE_TYPE_MAX_FIELDS; i++) {
        tinge_field &field = list.fields[i];

        if ((*list.weak_bits >> i & 1) == is_weak && field.offset + 8 * field.count == offset) {
            field.count++;
            return;
        }
    }
    if (*list.count < TINGE_TYPE_MAX_FIELDS) {
        list.fields[*list.count] = { static_cast<std::uint32_t>(offset), 1 };
        *list.weak_bits = static_cast<std::uint16_t>(*list.weak_bits | is_weak << *list.count);
    }
    ++*list.count;
}

template <class M, template <class> class Of> constexpr bool is_a = false;
template <class T, template <class> class Of> constexpr bool is_a<Of<T>, Of> = true;

template <class M, class... Of> constexpr bool is_one_of = (std::is_same_v<M, Of> || ...);

template <class M> constexpr bool is_std_array = false;
template <class E, std::size_t N> constexpr bool is_std_array<std::array<E, N>> = true;

template <class M, class = void> constexpr bool lists_slots = false;
template <class M>
constexpr bool lists_slots<M, decltype(M::slots(std::declval<layout<M> &>()))> = true;

/* No slot can be copied, so what can has none. */
template <class M> TINGE_OWN_ void add_slots(const field_list &list, std::size_t offset)
{
    if constexpr (is_a<M, slot> || is_one_of<M, tinge_ref, tinge_tagged_ref>) {
        add_slot(list, offset, false);
    } else if constexpr (is_a<M, weak> || is_one_of<M, tinge_weak_ref, tinge_tagged_weak_ref>) {
        add_slot(list, offset, true);
    } else if constexpr (std::is_array_v<M> || is_std_array<M>) {
        using E = std::remove_reference_t<decltype(std::declval<M &>()[0])>;

        for (std::size_t at = 0; at + sizeof(E) <= sizeof(M); at += sizeof(E))
            add_slots<std::remove_cv_t<E>>(list, offset + at);
    } else if constexpr (lists_slots<M>) {
        layout<M> of_member(list, offset);
        M::slots(of_member);
    } else {
        static_assert(std::is_trivially_copy_constructible_v<M>,
                      "the class needs its own static void slots(tinge::layout<itself> &), even "
                      "if that lists nothing");
    }
}

} // namespace detail_

/* What a class's slots() is given. */
template <class T> class layout
{
  public:
    TINGE_OWN_ layout(const detail_::field_list &list, std::size_t offset) noexcept
        : list_(list), offset_(offset)
    {
    }

    /* Lists members: slots, arrays of them, and structs that have a slots() of their own. */
    template <class... M, class... Of> TINGE_OWN_ void operator()(M Of::*...members)
    {
        (detail_::add_slots<std::remove_cv_t<M>>(list_, offset_of<M>(members)), ...);
    }

    /* Lists the slots of a base class, which cannot be a virtual one. */
    template <class Base> TINGE_OWN_ void base()
    {
        const std::ptrdiff_t zero = 0;
        char Base::*start;

        std::memcpy(&start, &zero, sizeof start);
        detail_::add_slots<Base>(list_, offset_of<char>(start));
    }

  private:
    /* Under the Itanium C++ ABI, a pointer to a data member is its offset. */
    template <class M> TINGE_OWN_ std::size_t offset_of(M T::*member) const noexcept
    {
        std::size_t offset;

        static_assert(sizeof member == sizeof offset, "list data members only");
        std::memcpy(&offset, &member, sizeof offset);
        return offset_ + offset;
    }

    const detail_::field_list &list_;
    std::size_t offset_;
};

namespace detail_
{

template <class T> TINGE_OWN_ constexpr auto name_of() noexcept
{
    constexpr std::string_view whole = __PRETTY_FUNCTION__;
    constexpr std::size_t start = whole.find("T = ") + 4;
    std::array<char, whole.size() - start> name{};

    for (std::size_t i = 0; i + 1 < name.size(); i++)
        name[i] = whole[start + i];
    return name;
}

template <class T> struct element_of {
    using type = void;
};
template <class E> struct element_of<array<E>> {
    using type = E;
};

template <class T> TINGE_OWN_ tinge_type describe()
{
    using E = typename element_of<T>::type;
    using Unit = std::conditional_t<std::is_void_v<E>, T, E>;
    static constexpr auto name = name_of<T>();
    tinge_type type{};

    static_assert(alignof(Unit) <= 16 && sizeof(Unit) <= UINT32_MAX,
                  "an object can be aligned to 16 at most, and a class be under 4 GiB");
    type.size = sizeof type;
    type.flags = alignof(Unit) == 16 ? TINGE_TYPE_ALIGN_16 : 0;
    type.name = name.data();
    if constexpr (std::is_void_v<E>) {
        type.fixed_bytes = sizeof(T);
        add_slots<T>({ type.fields, &type.field_count, &type.weak_fields }, 0);
    } else {
        type.element_bytes = sizeof(E);
        add_slots<E>({ type.element_fields, &type.element_field_count, &type.weak_element_fields },
                     0);
    }
    tinge_type_check(&type);
    return type;
}

} // namespace detail_

/* The type that a T or an array<E> is allocated with, in this module. */
template <class T> TINGE_OWN_ const tinge_type *type_of()
{
    static const tinge_type type = detail_::describe<T>();
    return &type;
}

} // namespace tinge

#endif
