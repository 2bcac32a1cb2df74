/* misuse_test.c: misuse that can be detected stops the program with a message that names it. */
#include "fiber.h"
#include "fixture.h"

#include <setjmp.h>

TestSuite(misuse, .timeout = 120);

/* The body that follows runs in a child, with `t` from `starter`. */
#define MISUSE_AFTER(starter, name, message)                                                       \
    static void commit_##name(__attribute__((unused)) tinge_thread *t);                            \
    Test(misuse, name)                                                                             \
    {                                                                                              \
        pid_t child = fork_captured();                                                             \
        if (child == 0) {                                                                          \
            commit_##name(starter);                                                                \
            _exit(0);                                                                              \
        }                                                                                          \
        assert_stopped(child, message);                                                            \
    }                                                                                              \
    static void commit_##name(__attribute__((unused)) tinge_thread *t)

#define MISUSE(name, message) MISUSE_AFTER(start(), name, message)

static tinge_thread *start_verifying(void)
{
    return start_with((tinge_options){ .verify = TINGE_ON });
}

MISUSE_AFTER(NULL, attaching_before_init, "tinge_init() has not been called")
{
    tinge_attach();
}

MISUSE(allocating_after_detaching, "tinge_alloc: the calling thread is not attached")
{
    new_cell(t, 0);
    tinge_detach(t);
    new_cell(t, 0);
}

static void *collect_unattached(void *t)
{
    tinge_collect(t);
    return NULL;
}

MISUSE(calling_from_an_unattached_thread, "tinge_collect: the calling thread is not attached")
{
    pthread_join(start_thread(collect_unattached, t), NULL);
}

static void *collect_attached(void *t)
{
    tinge_attach();
    return collect_unattached(t);
}

MISUSE(using_the_handle_of_another_thread, "belongs to another thread")
{
    pthread_join(start_thread(collect_attached, t), NULL);
}

MISUSE(allocating_while_blocking, "tinge_alloc: the thread is inside a blocking region")
{
    new_cell(t, 0);
    tinge_blocking_begin(t);
    new_cell(t, 0);
}

MISUSE(nesting_blocking_regions, "inside a blocking region")
{
    tinge_blocking_begin(t);
    tinge_blocking_begin(t);
}

MISUSE(ending_a_region_that_is_not_open, "no blocking region is open")
{
    tinge_blocking_end(t);
}

MISUSE(waiting_with_safepoints_disabled, "tinge_collect: safepoints are disabled")
{
    tinge_safepoints_disable(t);
    tinge_collect(t);
}

MISUSE(restoring_safepoints_that_are_enabled, "safepoints are not disabled")
{
    tinge_safepoints_restore(t, TINGE_LATCH_ENABLED);
}

static tinge_type sound_type(void)
{
    return (tinge_type){ sizeof(tinge_type), 0,         "odd", 16, 0, NULL, 1, 0,
                         { { 0, 1 } },       { { 0 } }, NULL,  0,  0 };
}

#define MALFORMED(name, change, message)                                                           \
    MISUSE(a_type_with_##name, message)                                                            \
    {                                                                                              \
        tinge_type type = sound_type();                                                            \
        change;                                                                                    \
        tinge_alloc(t, &type);                                                                     \
    }

MALFORMED(no_size, type.size = 0, "malformed: its size member is 0")
MALFORMED(no_name, type.name = NULL, "malformed: it has no name")
MALFORMED(a_crooked_slot, type.fields[0].offset = 4, "odd is malformed: the slot at offset 4")
MALFORMED(a_slot_past_its_end, type.fields[0].count = 3, "do not lie within its 16 bytes")
MALFORMED(too_many_fields, type.field_count = 17, "it lists 17 fields")
MALFORMED(crooked_elements,
          (type.element_bytes = 12, type.element_fields[type.element_field_count++].count = 1),
          "elements' slots would not be aligned")

MISUSE(a_type_in_the_heap, "odd lies in the heap")
{
    tinge_type *type = tinge_pin(t, tinge_alloc_bytes(t, sizeof *type));

    *type = sound_type();
    tinge_alloc(t, type);
}

MISUSE(a_packed_struct_with_a_crooked_slot, "crooked is malformed: the slot at offset 4")
{
    typedef struct __attribute__((packed)) crooked {
        int32_t number;
        tinge_ref slot;
    } crooked;
    static const tinge_type crooked_type = TINGE_TYPE(crooked, slot);

    new_cell(t, 0);
    tinge_alloc(t, &crooked_type);
}

MISUSE(a_member_with_no_slots, "hollow is malformed: 0 slots at offset 8")
{
    typedef struct hollow {
        tinge_ref first;
        __extension__ tinge_ref rest[0];
    } hollow;
    static const tinge_type hollow_type = TINGE_TYPE(hollow, first, rest);

    new_cell(t, 0);
    tinge_alloc(t, &hollow_type);
}

MISUSE(a_type_aligned_over_16, "wide is malformed: it needs an alignment over 16")
{
    typedef struct wide {
        _Alignas(32) char bytes[32];
    } wide;
    static const tinge_type wide_type = TINGE_TYPE(wide);

    new_cell(t, 0);
    tinge_alloc(t, &wide_type);
}

MISUSE(a_length_for_a_fixed_type, "the type cell has a fixed size")
{
    tinge_alloc_array(t, &cell_type, 2);
}

static jmp_buf escape;

NOT_INLINED static void jump_out_of_a_frame(tinge_thread *t)
{
    cell *inner = NULL;

    TINGE_FRAME(t, inner);
    longjmp(escape, 1);
}

MISUSE(longjmp_without_restoring_frames, "the frames are unbalanced")
{
    cell *volatile outer = NULL;

    TINGE_FRAME(t, outer);
    if (!setjmp(escape))
        jump_out_of_a_frame(t);
}

MISUSE(detaching_with_a_frame_open, "tinge_detach: the frames are unbalanced")
{
    cell *held = NULL;

    TINGE_FRAME(t, held);
    tinge_detach(t);
}

static tinge_range range;

MISUSE(detaching_with_a_range, "a root range has not been removed")
{
    tinge_range_add(t, &range);
    tinge_detach(t);
}

MISUSE(adding_a_range_twice, "already added")
{
    tinge_range_add(t, &range);
    tinge_range_add(t, &range);
}

MISUSE(adding_an_older_range_twice, "already added")
{
    tinge_range newer = { NULL, NULL, NULL };

    tinge_range_add(t, &range);
    tinge_range_add(t, &newer);
    tinge_range_add(t, &range);
}

MISUSE(removing_the_range_of_another_handle, "did not add the range")
{
    tinge_thread *other = tinge_fiber_create(t, NULL, 0);
    tinge_range newer = { NULL, NULL, NULL };

    tinge_range_add(t, &range);
    tinge_range_add(t, &newer);
    tinge_fiber_switch(t, other);
    tinge_range_remove(other, &range);
}

MISUSE(removing_an_unknown_range, "did not add the range")
{
    tinge_range_remove(t, &range);
}

MISUSE(unpinning_too_often, "the pins are unbalanced")
{
    void *address = tinge_pin(t, new_cell(t, 0));

    tinge_unpin(t, address);
    tinge_unpin(t, address);
}

MISUSE(pinning_what_is_no_object, "is not an object")
{
    tinge_pin(t, &range);
}

MISUSE(removing_an_unknown_root, "is not a root")
{
    static tinge_ref slot;

    tinge_root_remove(t, &slot);
}

MISUSE(a_root_inside_the_heap, "inside the heap")
{
    tinge_root_add(t, &new_cell(t, 0)->next);
}

MISUSE(removing_too_much_external_memory, "only 5 added")
{
    tinge_external_add(5);
    tinge_external_remove(6);
}

static void do_nothing(fiber *self)
{
    (void)self;
}

MISUSE(allocating_with_a_parked_fiber, "a fiber that is not running")
{
    new_cell(t, 0);
    new_cell(fiber_start(t, do_nothing, 0)->t, 0);
}

MISUSE(switching_to_a_running_handle, "is not parked")
{
    tinge_fiber_switch(t, t);
}

MISUSE(destroying_a_fiber_twice, "not a parked fiber")
{
    tinge_thread *handle = tinge_fiber_create(t, NULL, 0);

    tinge_fiber_destroy(t, handle);
    tinge_fiber_destroy(t, handle);
}

static void *take_over(void *other)
{
    tinge_fiber_switch(tinge_attach(), other);
    return NULL;
}

MISUSE(resuming_a_thread_on_another, "cannot resume on another thread")
{
    tinge_fiber_switch(t, tinge_fiber_create(t, NULL, 0));
    pthread_join(start_thread(take_over, t), NULL);
}

MISUSE(entering_code_whose_constants_are_gone, "has been removed")
{
    static tinge_constants table;

    tinge_constants_add(t, &table, tinge_alloc_refs(t, 0));
    tinge_constants_remove(t, &table);
    tinge_constants_heal(t, &table);
}

static bool allocate_in_walk(const tinge_object_info *object, void *t)
{
    return new_cell(t, (long)object->bytes) != NULL;
}

MISUSE(allocating_during_a_walk, "inside a blocking region")
{
    new_cell(t, 0);
    tinge_heap_walk(t, TINGE_ALLOCATED, allocate_in_walk, t);
}

#if !defined(TINGE_MODE_FIXED)
MISUSE_AFTER(start_verifying(), keeping_a_pointer_outside_a_frame, "stale pointer")
{
    static tinge_ref root;
    cell *unframed = new_cell(t, 0);

    tinge_root_add(t, &root);
    tinge_collect_young(t);
    tinge_store(t, &root, unframed);
}
#endif

MISUSE_AFTER(start_verifying(), writing_a_slot_without_the_barrier, "heap verification")
{
    cell *held = new_cell(t, 0);

    TINGE_FRAME(t, held);
    tinge_collect(t);
    held->next.bits_ = ~place_of(held) + MIB;
    tinge_collect(t);
}

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)
MISUSE_AFTER(start_conservative(), a_conservative_fiber_without_a_stack, "stack must be given")
{
    tinge_fiber_create(t, NULL, 0);
}
#endif
