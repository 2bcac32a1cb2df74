/* space.h: what differs between the linked modes' heaps. The interface and the driver work through
 * this, so the mode is chosen once, at the start, and tested nowhere else. */
#ifndef TINGE_LINKED_CYCLE_SPACE_H
#define TINGE_LINKED_CYCLE_SPACE_H

#include "base/owner.h"
#include "linked/cycle/marking.h"
#include "linked/objects/object.h"
#include "linked/threads/mutator.h"

typedef void tinge_heap_object_fn(tinge_addr object, void *argument);

/* An `object` is a local as the program holds it. Unless noted, the caller is the running thread
 * whose context is given, and the call is not a safepoint. */
typedef struct tinge_space {
    const char *name;
    bool old_takes_young; /* an old cycle does the young generation too, and runs alone */
    tinge_thread_hooks threads;
    const tinge_marking *marking;
    const struct tinge_weak_space *weak; /* see references/process.h */

    bool allocates_old; /* when tinge_room says so */

    /* Reserves the heap and its tables. It warns of any failure. */
    bool (*init)(void);

    /* A zeroed object with its prefix written, or NULL. A safepoint. */
    void *(*allocate)(tinge_context *context, tinge_shape shape);

    /* What a slot holds for `value`. */
    uintptr_t (*encode)(tinge_context *context, uintptr_t value);
    /* The whole load and store barriers, on values. */
    uintptr_t (*load)(tinge_context *context, const tinge_ref *slot);
    void (*store)(tinge_context *context, tinge_ref *slot, uintptr_t value);
    /* What tinge_store_slow() does. */
    void (*store_slow)(tinge_context *context, tinge_ref *slot, uintptr_t value);
    /* Stands in for those, on the slots from `start` up to `end` until the next safepoint, or
     * returns false. NULL means that it never can. */
    bool (*cover)(const void *start, const void *end);
    /* The barrier for a slot whose bits were just swapped from `before` to `after`. */
    void (*swapped)(tinge_context *context, tinge_ref *slot, uintptr_t before, uintptr_t after);
    /* A root that held `bits` is gone. */
    void (*root_dropped)(tinge_context *context, uintptr_t bits);

    /* The local for an object at a neutral address that cannot be moving. */
    void *(*local_of)(tinge_addr object);
    /* The object joins or leaves tinge_pinned. */
    void (*pin)(tinge_context *context, tinge_addr object);
    void (*unpin)(tinge_context *context, tinge_addr object);
    uint64_t (*hash)(tinge_addr object);
    /* Under TINGE_VERIFY: stops the program if `object` is stale or no object. */
    void (*check)(const void *object, const char *call);

    /* The rest is for a step that is alone, or for a thread that has suspended cycles. */
    const tinge_cycle_phase *(*phases)(tinge_cycle_orders orders);
    /* Once the generation's marks are complete: whether they have left an object there dead. It
     * takes any address in the heap. */
    bool (*is_dead)(tinge_generation_id generation, tinge_addr object);
    /* Gives back what the space keeps only for speed. A cycle may cut it short. */
    tinge_outcome (*rest)(tinge_cursor *cursor, tinge_step *step);
    /* Work for the time between cycles, which any thread may ask about; both may be NULL. */
    bool (*has_chore)(void);
    void (*do_chore)(tinge_step *step);
    /* With the world stopped as well: visits every object that no cycle has found dead. */
    void (*each_object)(tinge_heap_object_fn *visit, void *argument);
    /* Likewise: the object that a slot's bits refer to now, changing nothing. */
    tinge_addr (*peek)(uintptr_t bits);
    /* The neutral address that a current local points to, or 0 if that is not in the heap. */
    tinge_addr (*locate)(uintptr_t local);

    /* Around fork, with the world stopped; each may be NULL. */
    void (*before_fork)(void);
    void (*after_fork)(bool in_child);

    /* Any thread: the bytes in use, and the part of them that a young cycle examines. */
    void (*usage)(size_t *used_bytes, size_t *young_bytes);
} tinge_space;

/* `locate`, where a local is an ordinary address. */
tinge_addr tinge_locate_plainly(uintptr_t local);

/* Set once, by tinge_init(). */
extern const tinge_space *tinge_active_space_;
#define tinge_active_space TINGE_IN_HEAP(tinge_active_space_)

/* The barriers on objects. */
static inline void *tinge_load_object(tinge_context *context, const tinge_ref *slot)
{
    return tinge_unbox(tinge_active_space->load(context, slot));
}

static inline void tinge_store_object(tinge_context *context, tinge_ref *slot, const void *object)
{
    tinge_active_space->store(context, slot, tinge_box(object));
}

/* Sets the two fields by which the inline barriers tell a reference. */
void tinge_handle_take_encoding(tinge_thread *t);

extern const tinge_space tinge_colored_space;
extern const tinge_space tinge_plain_space;
extern const tinge_space tinge_fixed_space;

#endif
