/* roots.h: keeping objects alive from outside the heap.
 *
 * Frames, ranges, roots and pins preserve errno. */
#ifndef TINGEGC_ROOTS_H
#define TINGEGC_ROOTS_H

#include <tingegc/thread.h>
#include <tingegc/type.h>

/* A frame is this, followed by the addresses of `count_` variables. */
typedef struct tinge_frame {
    struct tinge_frame *outer_;
    uint32_t count_;
    uint32_t unaligned_; /* bit count_ - 1 - i: variable i is never an immediate */
} tinge_frame;

/* TINGE_FRAME(t, variables...) makes up to 16 pointer variables roots until the scope ends, and
 * the collector updates them when their objects move. They must be initialised and not const. Each
 * may hold NULL, an immediate value or an object.
 *
 * In the plain and fixed modes a variable may also point inside an object: at any multiple of 8,
 * or anywhere if it is a pointer to char, short, int or float. */
#define TINGE_FRAME(...) TINGE_FRAME_(TINGE_JOIN_(tinge_frame_, __COUNTER__), __VA_ARGS__)

/* Frames are closed by leaving their scope, which longjmp does not do. Save the position before
 * setjmp, and restore it before any other call once setjmp has returned for the second time (or
 * just before the longjmp). Frame variables are current afterwards only if they are volatile. */
typedef struct tinge_frame_mark {
    tinge_frame *frames_;
} tinge_frame_mark;

TINGE_INLINE_ tinge_frame_mark tinge_frames_save(tinge_thread *t)
{
    tinge_frame_mark mark = { t->frames_ };
    return mark;
}

TINGE_INLINE_ void tinge_frames_restore(tinge_thread *t, tinge_frame_mark mark)
{
    t->frames_ = mark.frames_;
}

/* A run of locals, such as a virtual machine's stack. The words from `begin` up to `end` are
 * treated as frame variables: read and written directly, by the handle that added the range and no
 * other. The owner may change both bounds at any time. */
typedef struct tinge_range {
    void **begin;
    void **end;
    struct tinge_range *next_;
    uintptr_t : 64; /* the library's too; having no names, they need no initialisers */
    uintptr_t : 64;
} tinge_range;

/* `range` must stay in place until it is removed. Both take constant time, in any order. */
TINGE_API void tinge_range_add(tinge_thread *t, tinge_range *range);
TINGE_API void tinge_range_remove(tinge_thread *t, tinge_range *range);

/* Makes a tinge_ref outside the heap a root, which any thread may use through the barriers. It
 * must be null, or have been stored to since the last safepoint. Adding is counted. After the last
 * removal the collector never touches the slot, and its contents are meaningless. */
TINGE_API void tinge_root_add(tinge_thread *t, tinge_ref *slot);
TINGE_API void tinge_root_remove(tinge_thread *t, tinge_ref *slot);

/* Keeps `object` alive and in place, and returns an address for system calls and foreign code that
 * stays valid across safepoints and in blocking regions. Pins are counted, and any thread may undo
 * one. The object's slots may be used through that address. In the colored mode the address is not
 * itself an object pointer: it differs from `object`, and must not be stored in a slot.
 *
 * In every mode `object` must point to the object's start. A pin holds that object alone: its
 * neighbours still move, and the space around it is reused. */
TINGE_API void *tinge_pin(tinge_thread *t, void *object);
TINGE_API void tinge_unpin(tinge_thread *t, void *address);

/* The object pointer for an address that tinge_pin() returned and that is still pinned. */
TINGE_API void *tinge_pinned_object(tinge_thread *t, void *address);

/* A handle is a root that the library allocates, for foreign data structures. Any thread may use
 * it. A weak handle does not keep its object alive, and reads as NULL once the object is dead.
 * Creating one returns NULL with errno set to ENOMEM on failure; creating a weak one is a
 * safepoint. Destroying NULL does nothing. */
typedef struct tinge_handle tinge_handle;

TINGE_API tinge_handle *tinge_handle_create(tinge_thread *t, void *object);
TINGE_API tinge_handle *tinge_handle_create_weak(tinge_thread *t, void *object);
TINGE_API void *tinge_handle_get(tinge_thread *t, tinge_handle *handle);
TINGE_API void tinge_handle_destroy(tinge_thread *t, tinge_handle *handle);

/* Kept apart from the frame, whose address escapes, so that it can stay in registers. */
struct tinge_frame_scope_ {
    tinge_thread *thread;
    tinge_frame *frame;
};

TINGE_API __attribute__((noreturn, cold)) void tinge_frame_unbalanced(tinge_thread *t);

TINGE_INLINE_ struct tinge_frame_scope_ tinge_frame_open_(tinge_thread *t, tinge_frame *frame)
{
    struct tinge_frame_scope_ scope = { t, frame };
    frame->outer_ = t->frames_;
    t->frames_ = frame;
    return scope;
}

TINGE_INLINE_ void tinge_frame_close_(const struct tinge_frame_scope_ *scope)
{
    if (TINGE_UNLIKELY_(scope->thread->frames_ != scope->frame))
        tinge_frame_unbalanced(scope->thread);
    scope->thread->frames_ = scope->frame->outer_;
}

#ifdef __cplusplus
extern "C++" {
template <typename T> struct tinge_is_narrow_ {
    enum {
        value = __is_same(T, char) || __is_same(T, signed char) || __is_same(T, unsigned char) ||
                __is_same(T, short) || __is_same(T, unsigned short) || __is_same(T, int) ||
                __is_same(T, unsigned) || __is_same(T, float)
    };
};
template <typename T> constexpr uint32_t tinge_narrow_(const T *const volatile *)
{
    return tinge_is_narrow_<T>::value;
}
}
#define TINGE_NARROW_(variable) tinge_narrow_(&(variable))
#else
#define TINGE_POINTS_TO_(variable, T) _Generic(variable, T * : 1U, const T * : 1U, default : 0U)
#define TINGE_NARROW_(v)                                                                           \
    (TINGE_POINTS_TO_(v, char) | TINGE_POINTS_TO_(v, signed char) |                                \
     TINGE_POINTS_TO_(v, unsigned char) | TINGE_POINTS_TO_(v, short) |                             \
     TINGE_POINTS_TO_(v, unsigned short) | TINGE_POINTS_TO_(v, int) |                              \
     TINGE_POINTS_TO_(v, unsigned) | TINGE_POINTS_TO_(v, float))
#endif

/* The array's size is negative for a variable that is not one word. */
#define TINGE_FRAME_BIT_(t, index, variable)                                                       \
    | (TINGE_NARROW_(variable) *                                                                   \
           (uint32_t)sizeof(char[sizeof(__typeof__(variable)) == 8 ? 1 : -1])                      \
       << (index))
#define TINGE_FRAME_ADDRESS_(t, index, variable) &(variable),
#define TINGE_FRAME_(name, ...)                                                                    \
    struct {                                                                                       \
        tinge_frame head;                                                                          \
        volatile void *variables[TINGE_COUNT_AFTER_(__VA_ARGS__)];                                 \
    } name = { { NULL, TINGE_COUNT_AFTER_(__VA_ARGS__),                                            \
                 0U TINGE_EACH_(TINGE_FRAME_BIT_, __VA_ARGS__) },                                  \
               { TINGE_EACH_(TINGE_FRAME_ADDRESS_, __VA_ARGS__) } };                               \
    __attribute__((cleanup(tinge_frame_close_), unused)) const struct tinge_frame_scope_           \
    TINGE_JOIN_(name, scope) = tinge_frame_open_(TINGE_HEAD_(__VA_ARGS__), &name.head)

#endif
