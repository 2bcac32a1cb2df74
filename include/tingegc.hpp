/* tingegc.hpp: typed slots, roots and handles, and allocation by type, for C++17.
 *
 * The rules of tingegc.h hold here too. Above all, a plain pointer or reference into the heap, and
 * so `this`, is good only until the next safepoint. docs/cpp.md has the rest. */
#ifndef TINGEGC_HPP
#define TINGEGC_HPP

#include <tingegc/holders.hpp>
#include <tingegc/layout.hpp>

namespace tinge
{

namespace detail_
{

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
template <class T> constexpr bool starts_with_object = offsetof(T, tinge_start_) == 0;
#pragma GCC diagnostic pop

/* A constructor that the compiler could run reaches no safepoint. */
template <class T, class = void> constexpr bool is_constant = false;
template <class T>
constexpr bool is_constant<T, std::enable_if_t<(static_cast<void>(T()), true)>> = true;

template <class A> struct pointee {
    using type = void;
};
template <class T> struct pointee<T *> {
    using type = std::conditional_t<is_object<T>, T, void>;
};
template <class T, class Ref> struct pointee<access<T, Ref>> {
    using type = T;
};

/* What a constructor's argument is kept as, through the allocation. */
template <class A> TINGE_OWN_ decltype(auto) keep(tinge_thread *t, A &&argument) noexcept
{
    using Bare = std::decay_t<A>;
    using T = typename pointee<Bare>::type;

    static_assert(!is_object<Bare>, "pass an object by a pointer, since a reference goes stale");
    static_cast<void>(t);
    if constexpr (!std::is_void_v<T>)
        return local<T>(t, argument);
    else if constexpr (std::is_trivially_copyable_v<Bare> && std::is_constructible_v<Bare, A>)
        return Bare(std::forward<A>(argument));
    else
        return std::forward<A>(argument);
}

template <class T, class... A>
TINGE_OWN_ void construct(tinge_thread *t, void *at, A &&...arguments)
{
    if constexpr (std::is_constructible_v<T, A...>)
        ::new (at) T(std::forward<A>(arguments)...);
    else
        ::new (at) T(t, std::forward<A>(arguments)...);
}

template <class T> TINGE_OWN_ void destroy(tinge_thread *t, void *dead, void *) noexcept
{
    local<T>(t, as<T>(dead))->T::~T();
}

template <class T, class... A>
TINGE_OWN_ T *create(tinge_thread *t, const tinge_type *type, A &&...arguments)
{
    constexpr bool is_unmoving = !is_movable<T>::value;
    const local<T> made(
        t, as<T>(is_unmoving ? tinge_alloc_unmoving(t, type, 0) : tinge_alloc(t, type)));

    if (!made)
        out_of_memory();
    if constexpr (is_unmoving || TINGE_MODE == TINGE_FIXED || (!sizeof...(A) && is_constant<T>))
        construct<T>(t, made, std::forward<A>(arguments)...);
    else
        construct<T>(t, pinned<T>(t, made), std::forward<A>(arguments)...);

    if constexpr (is_unmoving && !std::is_trivially_destructible_v<T>) {
        if (!tinge_finalizer_add(t, object_pointer(t, made.get()), destroy<T>, nullptr)) {
            made->T::~T();
            out_of_memory();
        }
    }
    return made;
}

} // namespace detail_

/* Allocates a T, and calls its constructor with the arguments, or if it has no such constructor
 * with `t` before them. The object stays in place meanwhile, so the constructor may allocate.
 * Arguments that are objects are kept alive and up to date, and others are copied if that is
 * trivial.
 *
 * A safepoint. It throws std::bad_alloc, or whatever the constructor does. */
template <class T, class... A> TINGE_OWN_ local<T> make(tinge_thread *t, A &&...arguments)
{
    static_assert(detail_::is_object<T>, "the class needs tinge::object as a public base, once");
    static_assert(
        detail_::starts_with_object<T>,
        "the base that has tinge::object must lie at the class's start: list it first, and "
        "give it a virtual function if the class has any");
    T *made = detail_::create<T>(t, type_of<T>(), detail_::keep(t, std::forward<A>(arguments))...);
    return { t, made };
}

/* The same for `count` elements, which are zero bits. No constructor is called. */
template <class E> TINGE_OWN_ local<array<E>> make_array(tinge_thread *t, std::size_t count)
{
    static_assert(is_movable<E>::value && !std::is_polymorphic_v<E>,
                  "an array's elements are neither constructed nor destroyed");
    void *made = tinge_alloc_array(t, type_of<array<E>>(), count);

    if (!made)
        detail_::out_of_memory();
    return { t, detail_::as<array<E>>(made) };
}

} // namespace tinge

#endif
