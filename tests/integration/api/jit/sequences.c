#include "sequences.h"

#include <stdlib.h>
#include <sys/mman.h>

/* A whole number of the kernel's pages, of any size. */
#define PART_BYTES ((size_t)64 << 10)

#define COUNT(name) atomic_fetch_add_explicit(&slow_calls.name, 1, memory_order_relaxed)

tinge_codegen_layout layout;
struct slow_calls slow_calls;

compiled compile(generator_fn *generate)
{
    uint8_t *code =
        mmap(NULL, 2 * PART_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        abort();

    tinge_constants *constants = (void *)(code + PART_BYTES);
    assembler a = { .code = code };
    for (int pass = 0; pass < 2; pass++) {
        a.at = a.next_label = 0;
        emit_enter(&a);
        generate(&a, constants);
        emit_return(&a);
    }
    __builtin___clear_cache((char *)code, (char *)code + a.at);
    if (mprotect(code, PART_BYTES, PROT_READ | PROT_EXEC) != 0)
        abort();
    return (compiled){ code, a.at, a.last_poll_at, constants };
}

uintptr_t run(compiled function, tinge_thread *t, const void *first, const void *second)
{
    typedef uintptr_t entry_fn(tinge_thread *, const void *, const void *);

    return ((entry_fn *)(uintptr_t)function.code)(t, first, second);
}

static void counted_poll(tinge_thread *t)
{
    COUNT(polls);
    layout.poll_slow(t);
}

static void *counted_load(tinge_thread *t, const tinge_ref *slot, uintptr_t bits)
{
    COUNT(loads);
    return layout.load_slow(t, slot, bits);
}

static void counted_store(tinge_thread *t, tinge_ref *slot, void *object)
{
    COUNT(stores);
    layout.store_slow(t, slot, object);
}

static void *counted_alloc(tinge_thread *t, const tinge_type *type, size_t length)
{
    COUNT(allocations);
    return layout.alloc_slow(t, type, length);
}

static void counted_guard(tinge_thread *t, tinge_constants *constants)
{
    COUNT(guards);
    layout.guard_slow(t, constants);
}

static void call_with_thread(assembler *a, uintptr_t function)
{
    emit_move(a, A0, THREAD);
    emit_call(a, function);
}

static void read_thread(assembler *a, reg to, size_t offset)
{
    emit_read(a, to, THREAD, (ptrdiff_t)offset);
}

static void jump_if_any(assembler *a, reg value, uintptr_t mask, label target)
{
    emit_number(a, SPARE, mask);
    emit_operation(a, AND, SPARE, value);
    emit_jump_unless_zero(a, SPARE, target);
}

static void jump_unless_pointer(assembler *a, reg value, label target)
{
    emit_jump_if_zero(a, value, target);
    jump_if_any(a, value, layout.immediate_mask, target);
}

void emit_poll(assembler *a)
{
    label slow = new_label(a), done = new_label(a);

    a->last_poll_at = a->at;
    emit_latch_test(a, slow);
    emit_jump(a, done);
    place(a, slow);
    call_with_thread(a, (uintptr_t)counted_poll);
    place(a, done);
}

void emit_load(assembler *a)
{
    emit_read(a, RESULT, A1, 0);
    if (layout.mode == TINGE_FIXED)
        return;

    label good = new_label(a), done = new_label(a);
    jump_if_any(a, RESULT, layout.immediate_mask, done);
    read_thread(a, SPARE, layout.bad_mask_offset);
    emit_operation(a, AND, SPARE, RESULT);
    emit_jump_if_zero(a, SPARE, good);
    emit_move(a, A2, RESULT);
    call_with_thread(a, (uintptr_t)counted_load);
    emit_jump(a, done);
    place(a, good);
    if (layout.mode == TINGE_PLAIN) {
        read_thread(a, SPARE, layout.address_mask_offset);
        emit_operation(a, AND, RESULT, SPARE);
    }
    place(a, done);
}

/* Turns the address in `value` into its color. */
static void color_of(assembler *a, reg value)
{
    emit_shift_right(a, value, layout.granule_shift);
    read_thread(a, SPARE, layout.granule_mask_offset);
    emit_operation(a, AND, value, SPARE);
    read_thread(a, SPARE, layout.granule_states_offset);
    emit_operation(a, ADD, value, SPARE);
    emit_read_byte(a, value, value);
    emit_shift_left(a, value, 3);
    emit_operation(a, ADD, value, THREAD);
    emit_read(a, value, value, (ptrdiff_t)layout.state_colors_offset);
}

/* Puts RESULT in a queue, or jumps if that is full. */
static void enqueue(assembler *a, size_t index_offset, size_t buffer_offset, label full)
{
    read_thread(a, A0, index_offset);
    emit_jump_if_zero(a, A0, full);
    emit_offset(a, A0, A0, -1);
    emit_write(a, THREAD, (ptrdiff_t)index_offset, A0);
    emit_shift_left(a, A0, 3);
    read_thread(a, SPARE, buffer_offset);
    emit_operation(a, ADD, A0, SPARE);
    emit_write(a, A0, 0, RESULT);
}

static void dirty_card(assembler *a, label slow, label done)
{
    emit_move(a, RESULT, A1);
    emit_shift_right(a, RESULT, layout.card_shift);
    emit_number(a, SPARE, layout.card_mask);
    emit_operation(a, AND, RESULT, SPARE);
    read_thread(a, A3, layout.card_table_offset);
    emit_operation(a, ADD, A3, RESULT);
    emit_read_byte(a, SPARE, A3);
    emit_jump_unless_zero(a, SPARE, done);
    enqueue(a, layout.card_index_offset, layout.card_buffer_offset, slow);
    emit_number(a, SPARE, layout.card_dirty);
    emit_write_byte(a, A3, SPARE);
}

/* RESULT has the bits to store, and A3 the holder. */
static void store_moving(assembler *a, label slow, label done)
{
    emit_move(a, RESULT, A2);
    emit_move(a, A3, A1);
    if (layout.mode == TINGE_PLAIN) {
        label colored = new_label(a);

        jump_unless_pointer(a, A2, colored);
        color_of(a, RESULT);
        emit_operation(a, OR, RESULT, A2);
        color_of(a, A3);
        place(a, colored);
    }
    emit_write_release(a, A1, RESULT);

    read_thread(a, A0, layout.store_mask_offset);
    jump_if_any(a, A0, 1, slow);
    emit_operation(a, AND, A3, RESULT);
    emit_operation(a, XOR, RESULT, A3);
    emit_operation(a, AND, RESULT, A0);
    emit_jump_if_zero(a, RESULT, done);
    jump_if_any(a, A2, layout.immediate_mask, done);
    dirty_card(a, slow, done);
}

static void store_fixed(assembler *a, label slow, label done)
{
    label write = new_label(a);

    read_thread(a, RESULT, layout.satb_active_offset);
    emit_jump_if_zero(a, RESULT, write);
    jump_if_any(a, RESULT, 2, slow);
    emit_read(a, RESULT, A1, 0);
    jump_unless_pointer(a, RESULT, write);
    enqueue(a, layout.satb_index_offset, layout.satb_buffer_offset, slow);
    place(a, write);
    emit_write_release(a, A1, A2);

    emit_move(a, RESULT, A1);
    emit_shift_right(a, RESULT, layout.card_shift);
    read_thread(a, SPARE, layout.card_mask_offset);
    emit_operation(a, AND, RESULT, SPARE);
    read_thread(a, A3, layout.card_table_offset);
    emit_operation(a, ADD, A3, RESULT);
    emit_read_byte(a, SPARE, A3);
    emit_jump_unless_zero(a, SPARE, done);
    emit_number(a, SPARE, layout.card_dirty);
    emit_write_byte(a, A3, SPARE);
}

void emit_store(assembler *a)
{
    label slow = new_label(a), done = new_label(a);

    if (layout.mode == TINGE_FIXED)
        store_fixed(a, slow, done);
    else
        store_moving(a, slow, done);
    emit_jump(a, done);
    place(a, slow);
    call_with_thread(a, (uintptr_t)counted_store);
    place(a, done);
}

static ptrdiff_t prefix_bytes(const tinge_type *type)
{
    return -(type->element_bytes ? layout.length_offset : layout.header_offset);
}

/* These two take a block of A3 bytes, and leave its address in RESULT. */
static void bump(assembler *a, label slow)
{
    read_thread(a, RESULT, layout.buffer_top_offset);
    emit_operation(a, ADD, A3, RESULT);
    read_thread(a, SPARE, layout.buffer_end_offset);
    emit_jump_if(a, A3, ABOVE, SPARE, slow);
    emit_write(a, THREAD, (ptrdiff_t)layout.buffer_top_offset, A3);
}

static void pop(assembler *a, label slow)
{
    emit_offset(a, A3, A3, (1 << layout.size_class_shift) - 1);
    emit_shift_right(a, A3, layout.size_class_shift);
    emit_number(a, SPARE, (uintptr_t)layout.size_classes);
    emit_operation(a, ADD, A3, SPARE);
    emit_read_byte(a, A3, A3);
    emit_shift_left(a, A3, 3);
    read_thread(a, SPARE, layout.free_lists_offset);
    emit_operation(a, ADD, A3, SPARE);
    emit_read(a, RESULT, A3, 0);
    emit_jump_if_zero(a, RESULT, slow);
    emit_read(a, SPARE, RESULT, 0);
    emit_write(a, A3, 0, SPARE);
}

static void write_prefix(assembler *a, const tinge_type *type)
{
    emit_offset(a, RESULT, RESULT, prefix_bytes(type));
    emit_write(a, RESULT, layout.header_offset, A1);
    if (type->element_bytes) {
        emit_shift_left(a, A2, layout.length_shift);
        emit_offset(a, A2, A2, (ptrdiff_t)layout.length_tag);
        emit_write(a, RESULT, layout.length_offset, A2);
    }
}

void emit_alloc(assembler *a, const tinge_type *type)
{
    label slow = new_label(a), done = new_label(a);

    emit_number(a, A1, (uintptr_t)type);
    if (type->element_bytes) {
        emit_jump_if_zero(a, A2, slow);
        emit_number(a, SPARE, (layout.inline_alloc_max_bytes - type->fixed_bytes) / 8);
        emit_jump_if(a, A2, ABOVE, SPARE, slow);
    } else {
        emit_number(a, A2, 0);
    }
    emit_move(a, A3, A2);
    emit_shift_left(a, A3, 3);
    emit_offset(a, A3, A3, prefix_bytes(type) + (ptrdiff_t)type->fixed_bytes);
    (layout.mode == TINGE_FIXED ? pop : bump)(a, slow);
    write_prefix(a, type);
    emit_jump(a, done);
    place(a, slow);
    call_with_thread(a, (uintptr_t)counted_alloc);
    place(a, done);
}

void emit_guard(assembler *a, const tinge_constants *constants)
{
    label disarmed = new_label(a);

    emit_address(a, A1, (const char *)constants + layout.constants_guard_offset);
    emit_read_acquire(a, A1, A1);
    read_thread(a, SPARE, layout.guard_offset);
    emit_jump_if(a, A1, EQUAL, SPARE, disarmed);
    emit_address(a, A1, constants);
    call_with_thread(a, (uintptr_t)counted_guard);
    place(a, disarmed);
}

void emit_constant(assembler *a, reg to, const tinge_constants *constants, size_t index)
{
    emit_address(a, to, constants);
    emit_read(a, to, to, (ptrdiff_t)(layout.constants_values_offset + 8 * index));
}

/* One write sets the count to 1, and the 32 bits after it to 0. */
void emit_frame_open(assembler *a, reg value)
{
    if (layout.frame_unaligned_offset != layout.frame_count_offset + 4)
        abort();
    emit_write(a, LOCALS, FRAME_VARIABLE, value);
    emit_offset(a, SPARE, LOCALS, FRAME_VARIABLE);
    emit_write(a, LOCALS, (ptrdiff_t)layout.frame_variables_offset, SPARE);
    emit_number(a, SPARE, 1);
    emit_write(a, LOCALS, (ptrdiff_t)layout.frame_count_offset, SPARE);
    read_thread(a, SPARE, layout.frames_offset);
    emit_write(a, LOCALS, (ptrdiff_t)layout.frame_outer_offset, SPARE);
    emit_offset(a, SPARE, LOCALS, 0);
    emit_write(a, THREAD, (ptrdiff_t)layout.frames_offset, SPARE);
}

void emit_frame_close(assembler *a)
{
    emit_read(a, SPARE, LOCALS, (ptrdiff_t)layout.frame_outer_offset);
    emit_write(a, THREAD, (ptrdiff_t)layout.frames_offset, SPARE);
}
