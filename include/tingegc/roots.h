/* roots.h: keeping objects alive from outside the heap.
 *
 * Frames, ranges, roots and pins preserve errno. */
#ifndef TINGEGC_ROOTS_H
#define TINGEGC_ROOTS_H

#include <tingegc/thread.h>
#include <tingegc/type.h>

/* A frame is this, followed by the addresses of its variables. `shape_` is a tinge_frame_shape_, or
 * TINGE_SITE_TAG_ plus the address of one that the frame's place and variables follow, as text. */
typedef struct tinge_frame {
    struct tinge_frame *outer_;
    uint64_t shape_;
} tinge_frame;

struct tinge_frame_shape_ {
    uint32_t count_;
    /* Bit count_ - 1 - i: variable i is never an immediate. The bit 16 higher: it is a value, and
     * never a bare pointer. */
    uint32_t kinds_;
};

#define TINGE_SITE_TAG_ 31

/* TINGE_FRAME(t, variables...) makes up to 16 variables of one word roots until the scope ends, and
 * the collector updates them when their objects move. They must be initialised and not const. Each
 * may hold an object, or any other word that a slot may.
 *
 * In the plain and fixed modes a variable may also point inside an object: at any multiple of 8,
 * or anywhere if it is a pointer to char, short, int or float.
 *
 * With an encoding, a variable of a pointer type may hold a bare object, and any other holds a
 * value. TINGE_VALUE_FRAME takes all for values, for a runtime whose type for them is a pointer. */
#define TINGE_FRAME(...)                                                                           \
    TINGE_FRAME_(TINGE_JOIN_(tinge_frame_, __COUNTER__), #__VA_ARGS__, 0U, __VA_ARGS__)
#define TINGE_VALUE_FRAME(...)                                                                     \
    TINGE_FRAME_(TINGE_JOIN_(tinge_frame_, __COUNTER__), #__VA_ARGS__, 0xffff0000U, __VA_ARGS__)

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
 * treated as frame variables that hold values: read and written directly, by the handle that added
 * the range and no other. The owner may change both bounds at any time. */
typedef struct tinge_range {
    void **begin;
    void **end;
    struct tinge_range *next_;
    uintptr_t : 64; /* the library's too; having no names, they need no initialisers */
    uintptr_t : 64;
    uintptr_t : 64;
    uintptr_t : 64;
} tinge_range;

/* `range` must stay in place until it is removed. Both take constant time, in any order. */
TINGE_API void tinge_range_add(tinge_thread *t, tinge_range *range);
TINGE_API void tinge_range_remove(tinge_thread *t, tinge_range *range);

/* Which words of a struct are locals: bit i stands for word i. The others are never read. */
typedef struct tinge_record {
    size_t bytes;
    uint64_t locals;
    uint64_t pointers; /* those of them that may hold a bare object, under an encoding */
} tinge_record;

/* TINGE_RECORD(T, members...) describes a struct T with up to 16 locals, in its first 512 bytes.
 *
 *     static const tinge_record call_record = TINGE_RECORD(call, closure, receiver); */
#define TINGE_RECORD(...)                                                                          \
    {                                                                                              \
        sizeof(TINGE_HEAD_(__VA_ARGS__)), 0 TINGE_EACH_(TINGE_RECORD_LOCAL_, __VA_ARGS__),         \
            0 TINGE_EACH_(TINGE_RECORD_POINTER_, __VA_ARGS__)                                      \
    }

/* The same with every member taken for a value, as in TINGE_VALUE_FRAME. */
#define TINGE_VALUE_RECORD(...)                                                                    \
    {                                                                                              \
        sizeof(TINGE_HEAD_(__VA_ARGS__)), 0 TINGE_EACH_(TINGE_RECORD_LOCAL_, __VA_ARGS__), 0       \
    }

/* Adds a range that is an array of such structs, as call frames are. `record` must stay too. */
TINGE_API void tinge_range_add_records(tinge_thread *t, tinge_range *range,
                                       const tinge_record *record);

typedef enum tinge_local_kind {
    TINGE_LOCAL_VALUE = 0,
    TINGE_LOCAL_POINTER = 1, /* as a variable of a pointer type in a frame */
    TINGE_LOCAL_INTERIOR = 2 /* as a pointer to char */
} tinge_local_kind;

typedef void tinge_local_visit_fn(void *local, tinge_local_kind kind, void *context);

/* Calls `visit` with the address of each local that a compiler's own stack maps list, in the part
 * of a stack that the range's bounds stand for. It is not called while they are equal.
 *
 * It runs on any thread while the range's handle is at a safepoint, and may run twice for one. It
 * must not call Tinge or wait. The locals may be updated after it has returned, so it must pass
 * their real addresses, and not those of copies. */
typedef void tinge_stack_map_fn(tinge_range *range, tinge_local_visit_fn *visit, void *context);

TINGE_API void tinge_range_add_mapped(tinge_thread *t, tinge_range *range, tinge_stack_map_fn *map);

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

TINGE_API __attribute__((noreturn, cold, nothrow)) void tinge_frame_unbalanced(tinge_thread *t);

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
template <typename T>
char (&tinge_kind_(const T *const volatile *))[1 + tinge_is_narrow_<T>::value];
char (&tinge_kind_(...))[3];
}
#define TINGE_NARROW_(variable) (uint32_t)(sizeof(tinge_kind_(&(variable))) == 2)
#define TINGE_IS_VALUE_(variable) (uint32_t)(sizeof(tinge_kind_(&(variable))) == 3)
#else
#define TINGE_IS_VALUE_(variable)                                                                  \
    (uint32_t)(__builtin_classify_type(variable) != __builtin_classify_type((void *)0))
#define TINGE_POINTS_TO_(variable, T) _Generic(variable, T * : 1U, const T * : 1U, default : 0U)
#define TINGE_NARROW_(v)                                                                           \
    (TINGE_POINTS_TO_(v, char) | TINGE_POINTS_TO_(v, signed char) |                                \
     TINGE_POINTS_TO_(v, unsigned char) | TINGE_POINTS_TO_(v, short) |                             \
     TINGE_POINTS_TO_(v, unsigned short) | TINGE_POINTS_TO_(v, int) |                              \
     TINGE_POINTS_TO_(v, unsigned) | TINGE_POINTS_TO_(v, float))
#endif

/* 1, or an array of negative size. */
#define TINGE_MUST_(condition) (uint32_t)sizeof(char[(condition) ? 1 : -1])
#define TINGE_MUST_BE_ONE_WORD_(variable) TINGE_MUST_(sizeof(__typeof__(variable)) == 8)

#define TINGE_RECORD_LOCAL_(T, index, member)                                                      \
    | (uint64_t)(TINGE_MUST_BE_ONE_WORD_(((T *)0)->member) *                                       \
                 TINGE_MUST_(offsetof(T, member) % 8 == 0 && offsetof(T, member) < 512))           \
            << offsetof(T, member) / 8
#define TINGE_RECORD_POINTER_(T, index, member)                                                    \
    | (uint64_t)!TINGE_IS_VALUE_(((T *)0)->member) << offsetof(T, member) / 8

#define TINGE_FRAME_BITS_(t, index, variable)                                                      \
    | ((TINGE_NARROW_(variable) | TINGE_IS_VALUE_(variable) << 16) *                               \
           TINGE_MUST_BE_ONE_WORD_(variable)                                                       \
       << (index))
#define TINGE_FRAME_ADDRESS_(t, index, variable) &(variable),
#define TINGE_FRAME_TEXT_(arguments) __FILE__ ":" TINGE_NAME_(__LINE__) "\0" arguments
#define TINGE_FRAME_(name, arguments, kinds, ...)                                                  \
    static const struct {                                                                          \
        struct tinge_frame_shape_ shape;                                                           \
        char text[sizeof TINGE_FRAME_TEXT_(arguments)];                                            \
    } TINGE_JOIN_(name, site) __attribute__((aligned(TINGE_SITE_TAG_ + 1))) = {                    \
        { TINGE_COUNT_AFTER_(__VA_ARGS__), kinds TINGE_EACH_(TINGE_FRAME_BITS_, __VA_ARGS__) },    \
        TINGE_FRAME_TEXT_(arguments)                                                               \
    };                                                                                             \
    struct {                                                                                       \
        tinge_frame head;                                                                          \
        volatile void *variables[TINGE_COUNT_AFTER_(__VA_ARGS__)];                                 \
    } name = { { NULL, (uintptr_t)&TINGE_JOIN_(name, site) + TINGE_SITE_TAG_ },                    \
               { TINGE_EACH_(TINGE_FRAME_ADDRESS_, __VA_ARGS__) } };                               \
    __attribute__((cleanup(tinge_frame_close_), unused)) const struct tinge_frame_scope_           \
    TINGE_JOIN_(name, scope) = tinge_frame_open_(TINGE_HEAD_(__VA_ARGS__), &name.head)

#endif
