/* aarch64.c: the assembler's instructions for AArch64. */
#include "assembler.h"

#ifdef __aarch64__

#define SCRATCH 16U
#define LINK 30U
#define ZERO 31U
#define SAVED_BYTES 48

static const uint32_t numbers[] = {
    [A0] = 0,      [A1] = 1,  [A2] = 2,  [A3] = 3,  [RESULT] = 9, [SPARE] = 10,
    [THREAD] = 19, [S0] = 20, [S1] = 21, [S2] = 22, [S3] = 23,    [LOCALS] = 31
};

static void word(assembler *a, uint32_t instruction)
{
    put(a, &instruction, sizeof instruction);
}

static uint32_t low_bits(ptrdiff_t value, unsigned bits)
{
    return (uint32_t)value & ((1U << bits) - 1);
}

/* The forms with an unscaled offset, which must lie within 256 bytes. */
static void on_memory(assembler *a, uint32_t opcode, uint32_t value, reg base, ptrdiff_t offset)
{
    if (offset < -256 || offset > 255)
        __builtin_trap();
    word(a, opcode | low_bits(offset, 9) << 12 | numbers[base] << 5 | value);
}

static void save_or_restore(assembler *a, uint32_t opcode)
{
    on_memory(a, opcode, LINK, LOCALS, LOCALS_BYTES);
    for (reg saved = THREAD; saved <= S3; saved++)
        on_memory(a, opcode, numbers[saved], LOCALS, LOCALS_BYTES + 8 + 8 * (saved - THREAD));
}

void emit_enter(assembler *a)
{
    emit_offset(a, LOCALS, LOCALS, -(LOCALS_BYTES + SAVED_BYTES));
    save_or_restore(a, 0xf8000000);
    emit_move(a, THREAD, A0);
}

void emit_return(assembler *a)
{
    emit_move(a, A0, RESULT);
    save_or_restore(a, 0xf8400000);
    emit_offset(a, LOCALS, LOCALS, LOCALS_BYTES + SAVED_BYTES);
    word(a, 0xd65f03c0);
}

void emit_call(assembler *a, uintptr_t function)
{
    emit_number(a, RESULT, function);
    word(a, 0xd63f0000 | numbers[RESULT] << 5);
    emit_move(a, RESULT, A0);
}

void emit_move(assembler *a, reg to, reg from)
{
    word(a, 0xaa000000 | numbers[from] << 16 | ZERO << 5 | numbers[to]);
}

void emit_number(assembler *a, reg to, uint64_t number)
{
    for (uint32_t part = 0; part < 4; part++)
        word(a, (part ? 0xf2800000 : 0xd2800000) | part << 21 |
                    (uint32_t)(number >> 16 * part & 0xffff) << 5 | numbers[to]);
}

void emit_address(assembler *a, reg to, const void *near)
{
    uint32_t offset = low_bits((const uint8_t *)near - (a->code + a->at), 21);

    word(a, 0x10000000 | (offset & 3) << 29 | offset >> 2 << 5 | numbers[to]);
}

void emit_offset(assembler *a, reg to, reg base, ptrdiff_t offset)
{
    word(a, (offset < 0 ? 0xd1000000 : 0x91000000) |
                low_bits(offset < 0 ? -offset : offset, 12) << 10 | numbers[base] << 5 |
                numbers[to]);
}

void emit_operation(assembler *a, operation what, reg to, reg with)
{
    static const uint32_t opcodes[] = {
        [ADD] = 0x8b000000, [AND] = 0x8a000000, [OR] = 0xaa000000, [XOR] = 0xca000000
    };

    word(a, opcodes[what] | numbers[with] << 16 | numbers[to] << 5 | numbers[to]);
}

static void move_bit_field(assembler *a, reg value, size_t rotation, size_t top)
{
    word(a, 0xd3400000 | (uint32_t)(rotation << 16 | top << 10) | numbers[value] << 5 |
                numbers[value]);
}

void emit_shift_left(assembler *a, reg value, size_t bits)
{
    move_bit_field(a, value, (64 - bits) % 64, 63 - bits);
}

void emit_shift_right(assembler *a, reg value, size_t bits)
{
    move_bit_field(a, value, bits, 63);
}

void emit_read(assembler *a, reg to, reg base, ptrdiff_t offset)
{
    on_memory(a, 0xf8400000, numbers[to], base, offset);
}

void emit_write(assembler *a, reg base, ptrdiff_t offset, reg from)
{
    on_memory(a, 0xf8000000, numbers[from], base, offset);
}

void emit_read_byte(assembler *a, reg to, reg address)
{
    on_memory(a, 0x38400000, numbers[to], address, 0);
}

void emit_write_byte(assembler *a, reg address, reg from)
{
    on_memory(a, 0x38000000, numbers[from], address, 0);
}

void emit_read_acquire(assembler *a, reg to, reg address)
{
    word(a, 0xc8dffc00 | numbers[address] << 5 | numbers[to]);
}

void emit_write_release(assembler *a, reg address, reg from)
{
    word(a, 0xc89ffc00 | numbers[address] << 5 | numbers[from]);
}

void emit_jump(assembler *a, label target)
{
    word(a, 0x14000000 | low_bits(distance_to(a, target) / 4, 26));
}

static void branch(assembler *a, uint32_t instruction, label target)
{
    word(a, instruction | low_bits(distance_to(a, target) / 4, 19) << 5);
}

void emit_jump_if(assembler *a, reg left, condition when, reg right, label target)
{
    static const uint32_t codes[] = { [EQUAL] = 0, [DIFFERENT] = 1, [ABOVE] = 8 };

    word(a, 0xeb000000 | numbers[right] << 16 | numbers[left] << 5 | ZERO);
    branch(a, 0x54000000 | codes[when], target);
}

void emit_jump_if_zero(assembler *a, reg value, label target)
{
    branch(a, 0xb4000000 | numbers[value], target);
}

void emit_jump_unless_zero(assembler *a, reg value, label target)
{
    branch(a, 0xb5000000 | numbers[value], target);
}

void emit_latch_test(assembler *a, label triggered)
{
    a->at += tinge_codegen_poll(a->code + a->at, TINGE_POLL_MAX_BYTES, numbers[THREAD], SCRATCH,
                                distance_to(a, triggered));
}

#endif
