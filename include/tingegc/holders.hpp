/* holders.hpp: the typed ways to hold an object from C++. Include tingegc.hpp for them. */
#ifndef TINGEGC_HOLDERS_HPP
#define TINGEGC_HOLDERS_HPP

#if __cplusplus < 201702L
#error "tingegc.hpp needs C++17, in which an assignment evaluates its right side first"
#endif

#include <tingegc.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <type_traits>
#include <utility>

/* Modules may differ in mode, so none may call another's copy of a function. */
#define TINGE_OWN_ __attribute__((visibility("hidden")))

namespace tinge
{

/* The base of every class in the heap. It takes no room, and must lie at the object's start. */
struct object {
    [[no_unique_address]] struct tinge_nothing_ {
    } tinge_start_;

    static void *operator new(std::size_t) = delete;
    static void *operator new[](std::size_t) = delete;
};

/* Whether a T may be moved as bytes and dropped without its destructor. Any other never moves, is
 * always used at one address, and is destroyed by a finalizer. */
template <class T> struct is_movable : std::is_trivially_destructible<T> {
};

namespace detail_
{

template <class T> constexpr bool is_object = std::is_convertible_v<T *, const volatile object *>;

template <class T> TINGE_OWN_ T *as(const void *address) noexcept
{
    static_assert(is_object<T>, "only a class with tinge::object as a public base, once, can be "
                                "referred to: another base may not lie at the object's start");
    return static_cast<T *>(const_cast<void *>(address));
}

TINGE_OWN_ inline bool is_unmoving(const void *pointer) noexcept
{
    /* Relaxed: this flag never changes. */
    return __atomic_load_n(static_cast<const std::uintptr_t *>(pointer) - 1, __ATOMIC_RELAXED) &
           TINGE_HEADER_UNMOVING_;
}

TINGE_OWN_ inline std::uintptr_t color_of(const tinge_thread *t, const void *pointer) noexcept
{
    return reinterpret_cast<std::uintptr_t>(pointer) & (t->state_colors_[1] | t->state_colors_[2]);
}

/* A member may point into its own object, as a short std::string does. */
template <class T> TINGE_OWN_ T *usable(const tinge_thread *t, const void *pointer) noexcept
{
    if (TINGE_MODE == TINGE_COLORED && pointer && is_unmoving(pointer))
        return as<T>(static_cast<const char *>(pointer) - color_of(t, pointer));
    return as<T>(pointer);
}

[[noreturn]] TINGE_OWN_ inline void out_of_memory()
{
#if defined(__cpp_exceptions)
    throw std::bad_alloc();
#else
    std::terminate();
#endif
}

} // namespace detail_

/* What the calls of tingegc.h take for `pointer`. It differs only in the colored mode, for an
 * object that is pinned or never moves. */
template <class T> TINGE_OWN_ void *object_pointer(tinge_thread *t, const T *pointer) noexcept
{
    void *address = detail_::as<std::remove_cv_t<T>>(pointer);

    if (TINGE_MODE != TINGE_COLORED || !address || detail_::color_of(t, address))
        return address;
    return detail_::is_unmoving(address) ? tinge_unmoving_object(t, address)
                                         : tinge_pinned_object(t, address);
}

/* A variable on the stack that keeps an object alive, and follows it. It is a frame of `t`, but
 * locals may end in any order. */
template <class T> class local
{
  public:
    TINGE_OWN_ local(tinge_thread *t, T *pointer = nullptr) noexcept
        : object_(object_pointer(t, pointer)), thread_(t)
    {
        alignas(TINGE_SITE_TAG_ + 1) static const struct {
            tinge_frame_shape_ shape;
            char text[sizeof "tinge::local\0t, object"];
        } site = { { 1, 0 }, "tinge::local\0t, object" };

        frame_.shape_ = reinterpret_cast<std::uintptr_t>(&site) + TINGE_SITE_TAG_;
        tinge_frame_open_(t, &frame_);
    }

    TINGE_OWN_ local(const local &other) noexcept : local(other.thread_, other.get())
    {
    }

    template <class U, class = std::enable_if_t<std::is_convertible_v<U *, T *>>>
    TINGE_OWN_ local(const local<U> &other) noexcept : local(other.thread(), other.get())
    {
    }

    TINGE_OWN_ ~local()
    {
        tinge_frame **link = &thread_->frames_;

        for (; TINGE_UNLIKELY_(*link != &frame_); link = &(*link)->outer_)
            if (!*link)
                tinge_frame_unbalanced(thread_);
        *link = frame_.outer_;
    }

    TINGE_OWN_ local &operator=(T *pointer) noexcept
    {
        object_ = object_pointer(thread_, pointer);
        return *this;
    }

    TINGE_OWN_ local &operator=(const local &other) noexcept
    {
        return *this = other.get();
    }

    TINGE_OWN_ T *get() const noexcept
    {
        return detail_::usable<T>(thread_, object_);
    }
    TINGE_OWN_ operator T *() const noexcept
    {
        return get();
    }
    TINGE_OWN_ T *operator->() const noexcept
    {
        return get();
    }
    TINGE_OWN_ tinge_thread *thread() const noexcept
    {
        return thread_;
    }

    static void *operator new(std::size_t) = delete;
    static void *operator new[](std::size_t) = delete;

  private:
    tinge_frame frame_{};
    void **variable_ = &object_;
    void *object_;
    tinge_thread *thread_;
};

/* What `slot(t)` gives: the slot as a pointer, which can be read and assigned to. It is good until
 * the next safepoint. In `object->slot(t) = f()`, f may allocate, since it is called first. */
template <class T, class Ref> class access
{
    static constexpr bool is_weak = std::is_same_v<const Ref, const tinge_weak_ref>;

  public:
    TINGE_OWN_ access(tinge_thread *t, Ref &ref) noexcept : thread_(t), ref_(&ref)
    {
    }
    access(const access &) = default;

    TINGE_OWN_ T *get() const noexcept
    {
        if constexpr (is_weak)
            return detail_::usable<T>(thread_, tinge_weak_load(thread_, ref_));
        else
            return detail_::usable<T>(thread_, tinge_load(thread_, ref_));
    }

    TINGE_OWN_ operator T *() const noexcept
    {
        return get();
    }
    TINGE_OWN_ T *operator->() const noexcept
    {
        return get();
    }

    TINGE_OWN_ access &operator=(T *pointer) noexcept
    {
        if constexpr (is_weak)
            tinge_store_object_(thread_, &ref_->ref_, object_pointer(thread_, pointer));
        else
            tinge_store_object_(thread_, ref_, object_pointer(thread_, pointer));
        return *this;
    }

    TINGE_OWN_ access &operator=(const access &other) noexcept
    {
        return *this = other.get();
    }

  private:
    tinge_thread *thread_;
    Ref *ref_;
};

/* A member that refers to a T in the same heap, or is null. Its class lists it in slots(). */
template <class T> class slot
{
  public:
    constexpr slot() noexcept = default;
    TINGE_OWN_ slot(tinge_thread *t, T *pointer) noexcept
    {
        (*this)(t) = pointer;
    }

    TINGE_OWN_ access<T, tinge_ref> operator()(tinge_thread *t) noexcept
    {
        return { t, ref_ };
    }
    TINGE_OWN_ access<T, const tinge_ref> operator()(tinge_thread *t) const noexcept
    {
        return { t, ref_ };
    }

  private:
    tinge_ref ref_{};
};

/* The same, but it reads as null once nothing else keeps the object alive. */
template <class T> class weak
{
  public:
    constexpr weak() noexcept = default;
    TINGE_OWN_ weak(tinge_thread *t, T *pointer) noexcept
    {
        (*this)(t) = pointer;
    }

    TINGE_OWN_ access<T, tinge_weak_ref> operator()(tinge_thread *t) noexcept
    {
        return { t, ref_ };
    }
    TINGE_OWN_ access<T, const tinge_weak_ref> operator()(tinge_thread *t) const noexcept
    {
        return { t, ref_ };
    }

  private:
    tinge_weak_ref ref_{};
};

namespace detail_
{

/* A destructor has no handle, and may run on a thread that is not attached, or is blocked. */
template <class Work> TINGE_OWN_ void inside(tinge_heap *heap, Work work) noexcept
{
    if (tinge_thread *t = tinge_heap_current(heap)) {
        tinge_enter(t);
        work(t);
        tinge_leave(t);
    } else if ((t = tinge_heap_attach(heap))) {
        work(t);
        tinge_detach(t);
    } else {
        std::terminate();
    }
}

} // namespace detail_

/* A slot outside the heap, such as a global variable, that any thread may use. It becomes a root at
 * its first use. Destroying one that has been used is a safepoint; clearing it is not. Do either
 * before its heap is destroyed. */
template <class T> class root
{
  public:
    constexpr root() noexcept = default;
    TINGE_OWN_ root(tinge_thread *t, T *pointer) noexcept
    {
        (*this)(t) = pointer;
    }

    /* It may wait for its heap, so any other that the thread has entered needs a blocking region.
     */
    TINGE_OWN_ ~root()
    {
        if (tinge_heap *heap = heap_.load())
            detail_::inside(heap, [this](tinge_thread *t) { clear(t); });
    }

    /* Of threads that race, each adds it before going on, and all but one take that back. */
    TINGE_OWN_ access<T, tinge_ref> operator()(tinge_thread *t) noexcept
    {
        if (TINGE_UNLIKELY_(!heap_.load(std::memory_order_acquire))) {
            tinge_root_add(t, &ref_);
            if (heap_.exchange(tinge_heap_of(t)))
                tinge_root_remove(t, &ref_);
        }
        return { t, ref_ };
    }

    /* Makes it as new. No other thread may be using it. */
    TINGE_OWN_ void clear(tinge_thread *t) noexcept
    {
        if (heap_.exchange(nullptr)) {
            tinge_store_object_(t, &ref_, nullptr);
            tinge_root_remove(t, &ref_);
        }
    }

  private:
    tinge_ref ref_{};
    std::atomic<tinge_heap *> heap_{};
};

/* Owns a tinge_handle, and can be moved: for containers, closures and exceptions. Destroying or
 * assigning to one that is not empty is a safepoint. Empty it before its heap is destroyed. */
template <class T, bool IsWeak = false> class handle
{
  public:
    constexpr handle() noexcept = default;

    /* It throws std::bad_alloc. Making a weak one is a safepoint. */
    TINGE_OWN_ handle(tinge_thread *t, T *pointer)
        : handle_((IsWeak ? tinge_handle_create_weak
                          : tinge_handle_create)(t, object_pointer(t, pointer))),
          heap_(tinge_heap_of(t))
    {
        if (!handle_)
            detail_::out_of_memory();
    }

    TINGE_OWN_ handle(handle &&other) noexcept
        : handle_(std::exchange(other.handle_, nullptr)), heap_(other.heap_)
    {
    }

    handle(const handle &) = delete;

    TINGE_OWN_ handle &operator=(handle other) noexcept
    {
        std::swap(handle_, other.handle_);
        std::swap(heap_, other.heap_);
        return *this;
    }

    /* It may wait for its heap, so any other that the thread has entered needs a blocking region.
     */
    TINGE_OWN_ ~handle()
    {
        if (handle_)
            detail_::inside(heap_, [this](tinge_thread *t) { clear(t); });
    }

    TINGE_OWN_ T *operator()(tinge_thread *t) const noexcept
    {
        return handle_ ? detail_::usable<T>(t, tinge_handle_get(t, handle_)) : nullptr;
    }

    /* Empties it, and is no safepoint. */
    TINGE_OWN_ void clear(tinge_thread *t) noexcept
    {
        tinge_handle_destroy(t, std::exchange(handle_, nullptr));
    }

  private:
    tinge_handle *handle_ = nullptr;
    tinge_heap *heap_ = nullptr;
};

template <class T> using weak_handle = handle<T, true>;

/* Holds an object in place for a scope. Through it, `this` stays good across safepoints. */
template <class T> class pinned
{
  public:
    TINGE_OWN_ pinned(tinge_thread *t, T *pointer) noexcept
        : thread_(t), address_(tinge_pin(t, object_pointer(t, pointer)))
    {
    }

    TINGE_OWN_ ~pinned()
    {
        tinge_unpin(thread_, address_);
    }
    pinned(const pinned &) = delete;
    pinned &operator=(const pinned &) = delete;

    TINGE_OWN_ T *get() const noexcept
    {
        return detail_::as<T>(address_);
    }
    TINGE_OWN_ operator T *() const noexcept
    {
        return get();
    }
    TINGE_OWN_ T *operator->() const noexcept
    {
        return get();
    }

  private:
    tinge_thread *thread_;
    void *address_;
};

/* A blocking region for a scope, which an exception may leave. */
class blocking
{
  public:
    __attribute__((always_inline)) explicit blocking(tinge_thread *t) noexcept : thread_(t)
    {
        tinge_blocking_begin(t);
    }

    __attribute__((always_inline)) ~blocking()
    {
        tinge_blocking_end(thread_);
    }
    blocking(const blocking &) = delete;
    blocking &operator=(const blocking &) = delete;

  private:
    tinge_thread *thread_;
};

/* Elements E, as many as make_array() was given. */
template <class E> class array : public object
{
  public:
    array() = delete;
    array(const array &) = delete;

    TINGE_OWN_ std::size_t size() const noexcept
    {
        return tinge_length(this);
    }
    TINGE_OWN_ E &at(std::size_t index) noexcept
    {
        return static_cast<E *>(static_cast<void *>(this))[index];
    }
    TINGE_OWN_ const E &at(std::size_t index) const noexcept
    {
        return const_cast<array *>(this)->at(index);
    }
};

} // namespace tinge

#endif
