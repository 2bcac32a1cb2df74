/* thread.h: threads, safepoints and fibers. */
#ifndef TINGEGC_THREAD_H
#define TINGEGC_THREAD_H

#include <tingegc/base.h>

typedef enum tinge_latch {
    TINGE_LATCH_ENABLED = 0,
    TINGE_LATCH_TRIGGERED = 1,
    TINGE_LATCH_DISABLED = 2
} tinge_latch;

/* The card table in use, and the cards that one thread was first to dirty in it. */
struct tinge_card_queue {
    uint8_t *table_;
    size_t index_; /* entries still free; the buffer fills from its end */
    uintptr_t *buffer_;
};

/* What the inline fast paths read. Programs treat it as opaque; generated code gets the offsets
 * from codegen.h. To move a member is to raise TINGE_REVISION_. */
struct tinge_thread {
    uintptr_t buffer_top_; /* the allocation buffer, already zeroed */
    uintptr_t buffer_end_;
    uintptr_t bad_mask_;
    uintptr_t store_mask_; /* the young colors; bit 0 sends every store to the slow path */
    struct tinge_frame *frames_;
    uint32_t latch_;
    uint64_t guard_; /* the value of a disarmed entry guard; too wide ever to come round again */
    uintptr_t address_mask_;
    /* With an encoding, a word refers to the heap if its tag is right and it has these bits. */
    uintptr_t reference_mask_;
    uintptr_t reference_bits_;
    uintptr_t good_mask_;   /* reference_mask_ and bad_mask_, for one test of both */
    uintptr_t object_mask_; /* address_mask_ without the encoding's bits */
    uintptr_t satb_active_;
    uintptr_t card_mask_; /* the fixed mode's, for the table in cards_ */
    struct tinge_card_queue cards_;
    const uint8_t *granule_states_;
    uintptr_t granule_mask_;
    uintptr_t state_colors_[4];
    uintptr_t weak_bad_mask_;
    size_t satb_index_; /* entries still free; the buffer fills from its end */
    uintptr_t *satb_buffer_;
    /* The fixed mode's zeroed blocks, by size class, each linked to the next by its first word. */
    uintptr_t **free_lists_;
    const uint8_t *size_classes_; /* by a block's size, in units of 8 bytes */
    uint64_t build_;              /* the heap's, as TINGE_BUILD_ */
};

/* Joins the calling thread to a heap, and returns its handle there, entered. The first means the
 * default heap, and is misuse before tinge_init(). It may wait for a pause to end. A thread that is
 * attached already enters its handle again, and must detach as many times.
 *
 * Returns NULL with errno set: to ENOMEM if the thread's data cannot be allocated, or to EINVAL,
 * with the reason on stderr, if the calling module has another mode or encoding than the heap.
 *
 * A thread may be attached to several heaps, and a safepoint of one is none of another. So to each
 * heap, a call into another is foreign code that may wait: see tinge_blocking_begin(). */
TINGE_API tinge_thread *tinge_attach(void);
TINGE_API tinge_thread *tinge_heap_attach(tinge_heap *heap);

/* The same, but the handle is a new one that floats: it belongs to whichever thread has entered it,
 * one at a time, and outlives any of them. */
TINGE_API tinge_thread *tinge_heap_attach_floating(tinge_heap *heap);

/* Undoes an attachment, whether the handle is entered or left. At the last, it must have no frame,
 * root range or blocking region open. A thread that ends while attached is detached for it, and any
 * thread may end the process.
 *
 * Such a thread stays attached through the first two rounds of its key destructors, which may use
 * its handle, detach it, or attach to get it. By then its frames are gone, with the ranges that lay
 * on its stack. Its other ranges hold until it is detached. Only one of its own handles stays
 * entered: the default heap's, or else the latest. Destructors must enter or attach to use the
 * rest. */
TINGE_API void tinge_detach(tinge_thread *t);

/* The handle that the calling thread is running on in a heap, or NULL if it has entered none. */
TINGE_API tinge_thread *tinge_current(void);
TINGE_API tinge_thread *tinge_heap_current(tinge_heap *heap);

/* A library enters as its host calls it, and leaves as it returns. Entries nest, and the two calls
 * need not be in the same function. Both are safepoints, and both preserve errno.
 *
 * After the last leave the handle holds up nothing, and is good only for entering and detaching.
 * Its root ranges stay roots, which the program may not touch. Its stack is none: it must have no
 * frame open and no range that lies there, or whose words do, and even conservative stacks keep
 * nothing alive. To call the host from among live locals, use a blocking region. An entry suspends
 * that until the matching leave.
 *
 * A thread runs on one handle of a heap at a time. Any other that it has entered there must be in
 * a blocking region. */
TINGE_API void tinge_enter(tinge_thread *t);
TINGE_API void tinge_leave(tinge_thread *t);

/* How many entries have not been left. An attachment is one, and a fiber starts with one that it
 * cannot leave. After a longjmp, leave until this is what it was before setjmp. */
TINGE_API unsigned tinge_entries(tinge_thread *t);

TINGE_API tinge_thread *tinge_attach_from(const struct tinge_module_ *caller);
TINGE_API tinge_thread *tinge_heap_attach_from(const struct tinge_module_ *caller, tinge_heap *heap,
                                               bool floats);
TINGE_API __attribute__((noreturn, cold, nothrow)) void
tinge_build_differs(tinge_thread *t, uint64_t build, const char *file);

/* Stops the program if this file was compiled for another mode or encoding than the heap's. */
TINGE_INLINE_ tinge_thread *tinge_check_build_(tinge_thread *t)
{
#ifndef TINGE_NO_MODE_CHECK
    if (TINGE_UNLIKELY_(t->build_ != TINGE_BUILD_))
        tinge_build_differs(t, TINGE_BUILD_, __BASE_FILE__);
#endif
    return t;
}

#ifndef TINGE_NO_MODE_CHECK
#define tinge_attach() tinge_attach_from(&tinge_this_module_)
#define tinge_heap_attach(heap) tinge_heap_attach_from(&tinge_this_module_, heap, false)
#define tinge_heap_attach_floating(heap) tinge_heap_attach_from(&tinge_this_module_, heap, true)
#define tinge_enter(t) tinge_enter(tinge_check_build_(t))
#endif

/* Enters until the scope ends, and so leaves after the scope's later frames have closed. */
#define TINGE_ENTER(t)                                                                             \
    __attribute__((cleanup(tinge_scope_leave_), unused)) tinge_thread *const TINGE_JOIN_(          \
        tinge_entry_, __COUNTER__) = tinge_scope_enter_(t)

TINGE_INLINE_ tinge_thread *tinge_scope_enter_(tinge_thread *t)
{
    tinge_enter(t);
    return t;
}

TINGE_INLINE_ void tinge_scope_leave_(tinge_thread *const *t)
{
    tinge_leave(*t);
}

TINGE_API void tinge_poll_slow(tinge_thread *t);

/* Relaxed: the slow path reads the request again, with ordering. */
TINGE_INLINE_ bool tinge_is_asked_(const tinge_thread *t)
{
    return TINGE_READ_(t->latch_, __ATOMIC_RELAXED) == TINGE_LATCH_TRIGGERED;
}

/* A safepoint, for loops that do not allocate. A pause waits for every running thread to reach
 * one, so the time between them adds to the pauses of all the others. It preserves errno. */
TINGE_INLINE_ void tinge_poll(tinge_thread *t)
{
    if (TINGE_UNLIKELY_(tinge_is_asked_(t)))
        tinge_poll_slow(t);
}

/* Bracket anything that may wait: a system call, a lock, foreign code. In between the thread
 * holds up no pause. It may touch pinned objects' bytes, but no slot, no other object and no frame
 * variable, and may not call Tinge with `t`, except to enter. Regions do not nest, and both calls
 * belong in the same function. Both are safepoints, and both preserve errno.
 *
 * A cycle may be reading the thread's frames and ranges at any moment of the region. So a thread
 * that has any must not leave it by longjmp or an exception, and if it can be cancelled there, that
 * function needs a cleanup handler that ends the region. */
TINGE_API void tinge_blocking_begin(tinge_thread *t);
TINGE_API void tinge_blocking_end(tinge_thread *t);

/* Make polls and allocations stop being safepoints, until the returned state is restored. Regions
 * nest. Pauses wait meanwhile, so keep them short. Inside one, an allocation that would have to
 * wait fails with ENOMEM, and a call that always waits is misuse. Restoring is not a safepoint. */
TINGE_API tinge_latch tinge_safepoints_disable(tinge_thread *t);
TINGE_API void tinge_safepoints_restore(tinge_thread *t, tinge_latch earlier);

/* Makes a handle for a fiber: a stack that is switched to and from. Code on that stack passes this
 * handle as `t`, whichever thread runs it, so it has its own frames and root ranges. It starts
 * parked. `stack` and `stack_bytes` are read only with conservative stacks, and may otherwise be
 * NULL and 0. Returns NULL with errno set to ENOMEM on failure. */
TINGE_API tinge_thread *tinge_fiber_create(tinge_thread *t, void *stack, size_t stack_bytes);

/* Parks `from`, the current handle, and makes the parked handle `to` current. Call it just before
 * switching stacks, in the same function; after it, `from`'s frame variables and objects must not
 * be touched until it is switched to again. A fiber may resume on any attached thread, and a
 * thread's own handle only on that thread. A safepoint for both handles. */
TINGE_API void tinge_fiber_switch(tinge_thread *from, tinge_thread *to);

/* Forgets a parked fiber with any frames and ranges that it has. Free its stack afterwards. */
TINGE_API void tinge_fiber_destroy(tinge_thread *t, tinge_thread *fiber);

#endif
