/* inspect.h: finding out what is in the heap, and why.
 *
 * Each call that takes `t` is a safepoint. It waits for any cycle to end, and then stops every
 * thread for a time that is linear in the heap. It changes nothing that the program can see, and
 * is not counted as a pause. Its working memory lies outside the heap. */
#ifndef TINGEGC_INSPECT_H
#define TINGEGC_INSPECT_H

#include <stdio.h>
#include <tingegc/type.h>

typedef enum tinge_scope {
    TINGE_REACHABLE = 0, /* the objects to which tinge_path_to() would find a path */
    TINGE_ALLOCATED = 1  /* every object that no cycle has yet found dead */
} tinge_scope;

/* Only the library makes one, and members are only ever added at the end. */
typedef struct tinge_object_info {
    const tinge_type *type;
    /* Where the object lies. A callback may read its fields there, though not follow its slots. It
     * is not an object pointer, and afterwards it is only a label. */
    const void *address;
    size_t length; /* as tinge_length() gives it */
    size_t bytes;  /* with the header, and without any rounding by the allocator */
} tinge_object_info;

/* Looks at one object, and returns true to end the search there. It runs on the calling thread with
 * all the others stopped. So it must return, and must not call Tinge with a handle, fork, or wait
 * for a lock that a thread may hold at a safepoint. It may use malloc and stdio. */
typedef bool tinge_inspect_fn(const tinge_object_info *object, void *data);

/* Calls `visit` once on each object of the scope, in no set order. Returns 0, 1 if `visit` ended
 * the walk, or -1 with errno set to ENOMEM. */
TINGE_API int tinge_heap_walk(tinge_thread *t, tinge_scope scope, tinge_inspect_fn *visit,
                              void *data);

typedef struct tinge_tally_row {
    const tinge_type *type;
    size_t objects;
    size_t bytes;
} tinge_tally_row;

/* Only the library makes one, and members are only ever added at the end. */
typedef struct tinge_tally {
    size_t objects;
    size_t bytes;
    size_t row_count;
    const tinge_tally_row *rows; /* one for each type, most bytes first */
} tinge_tally;

/* Counts the objects of the scope by type. Returns NULL with errno set to ENOMEM on failure. */
TINGE_API tinge_tally *tinge_tally_take(tinge_thread *t, tinge_scope scope);

/* Writes a table for people to read, whose form may change. The types must still be in place.
 * Returns 0, or -1 if the stream is in error. */
TINGE_API int tinge_tally_print(const tinge_tally *tally, FILE *stream);

/* NULL is ignored. */
TINGE_API void tinge_tally_free(tinge_tally *tally);

/* Later releases may report more kinds. */
typedef enum tinge_root_kind {
    TINGE_ROOT_FRAME = 0,
    TINGE_ROOT_RANGE = 1,  /* of words or records, a mapped one, or an open stack */
    TINGE_ROOT_GLOBAL = 2, /* tinge_root_add(), a handle, or a table of constants */
    TINGE_ROOT_PIN = 3,
    TINGE_ROOT_STACK = 4 /* a word of a conservative stack, or a register */
} tinge_root_kind;

typedef struct tinge_path_step {
    const tinge_type *type;
    const void *address; /* only a label: see tinge_object_info */
    size_t slot_offset;  /* of the slot that leads to the next step; 0 in the last */
} tinge_path_step;

/* Only the library makes one, and members are only ever added at the end. */
typedef struct tinge_path {
    size_t step_count;            /* 0 if no root leads to the object; the rest is then zero */
    const tinge_path_step *steps; /* the root refers to the first, and the last is the object */
    tinge_root_kind root_kind;
    const void *root_address;  /* of the variable, word or slot; NULL for a pin or a stack */
    const tinge_thread *owner; /* the handle whose frame, range or stack it is, or NULL */
    int thread_id;             /* the kernel's, of the owner's thread; 0 for a parked fiber */
    bool in_fiber;             /* the owner came from tinge_fiber_create() */
} tinge_path;

/* Finds a shortest path from a root to `object`. The referent of a reference is not followed, even
 * a soft one's, unless that is a final reference that has been enqueued. An ephemeron leads to its
 * value once a path to its key has been found.
 *
 * The frames, ranges and stack of `t` itself are tried only if no other root leads there, so the
 * caller's own hold on the object hides nothing. A conservative stack holds the argument, and so
 * always gives a path. Returns NULL with errno set to ENOMEM on failure. */
TINGE_API tinge_path *tinge_path_to(tinge_thread *t, const void *object);

/* The same for the nearest object that `matches`, such as any of a type that a tally showed. */
TINGE_API tinge_path *tinge_path_to_match(tinge_thread *t, tinge_inspect_fn *matches, void *data);

/* Writes the path for people to read, in a form that may change. It folds repeated steps, and
 * leaves out the middle of a long path. The types must still be in place. Returns 0, or -1 if the
 * stream is in error. */
TINGE_API int tinge_path_print(const tinge_path *path, FILE *stream);

/* NULL is ignored. */
TINGE_API void tinge_path_free(tinge_path *path);

/* Writes every object that a slot or root leads to, weakly or not, as a .heapsnapshot file for the
 * Memory panel of Chromium's DevTools, and flushes the stream. The other threads run while it
 * writes. An object has the same id in all the snapshots of its heap, and no other ever gets it.
 *
 * Returns 0, or -1 with errno set: to ENOMEM, to EOVERFLOW if the heap has more than the format can
 * number, or by the stream. */
TINGE_API int tinge_snapshot_write(tinge_thread *t, FILE *stream);

/* Tells the gdb script where the library keeps things, so that it needs no debug information. */
struct tinge_debug_table;
#ifdef __cplusplus
TINGE_API const struct tinge_debug_table tinge_debug_layout;
#else
extern TINGE_API const struct tinge_debug_table tinge_debug_layout;
#endif

#endif
