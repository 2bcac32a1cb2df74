/* x86_64.c: the assembler's instructions for x86-64. */
#include "assembler.h"

#ifdef __x86_64__

static const unsigned numbers[] = {
    [A0] = 7,      [A1] = 6, [A2] = 2,  [A3] = 1,  [RESULT] = 0, [SPARE] = 8,
    [THREAD] = 12, [S0] = 3, [S1] = 13, [S2] = 14, [S3] = 15,    [LOCALS] = 4
};

static void byte(assembler *a, unsigned value)
{
    a->code[a->at++] = (uint8_t)value;
}

static void displacement(assembler *a, ptrdiff_t value)
{
    put(a, &(int32_t){ (int32_t)value }, sizeof(int32_t));
}

static void prefix(assembler *a, bool wide, unsigned field, unsigned other)
{
    byte(a, 0x40 | (unsigned)wide << 3 | field >> 3 << 2 | other >> 3);
}

static void on_register(assembler *a, unsigned opcode, unsigned field, reg other)
{
    prefix(a, true, field, numbers[other]);
    byte(a, opcode);
    byte(a, 0xc0 | (field & 7) << 3 | (numbers[other] & 7));
}

static void on_memory(assembler *a, bool wide, unsigned opcode, reg value, reg base,
                      ptrdiff_t offset)
{
    prefix(a, wide, numbers[value], numbers[base]);
    if (opcode > 0xff)
        byte(a, opcode >> 8);
    byte(a, opcode);
    byte(a, 0x84 | (numbers[value] & 7) << 3);
    byte(a, 0x20 | (numbers[base] & 7));
    displacement(a, offset);
}

static void push_or_pop(assembler *a, unsigned opcode, reg value)
{
    prefix(a, false, 0, numbers[value]);
    byte(a, opcode | (numbers[value] & 7));
}

/* The return address and five registers leave the stack aligned to 16. */
void emit_enter(assembler *a)
{
    for (reg saved = THREAD; saved <= S3; saved++)
        push_or_pop(a, 0x50, saved);
    emit_offset(a, LOCALS, LOCALS, -LOCALS_BYTES);
    emit_move(a, THREAD, A0);
}

void emit_return(assembler *a)
{
    emit_offset(a, LOCALS, LOCALS, LOCALS_BYTES);
    for (reg saved = S3; saved >= THREAD; saved--)
        push_or_pop(a, 0x58, saved);
    byte(a, 0xc3);
}

void emit_call(assembler *a, uintptr_t function)
{
    emit_number(a, RESULT, function);
    on_register(a, 0xff, 2, RESULT);
}

void emit_move(assembler *a, reg to, reg from)
{
    on_register(a, 0x89, numbers[from], to);
}

void emit_number(assembler *a, reg to, uint64_t number)
{
    prefix(a, true, 0, numbers[to]);
    byte(a, 0xb8 | (numbers[to] & 7));
    put(a, &number, sizeof number);
}

void emit_address(assembler *a, reg to, const void *near)
{
    prefix(a, true, numbers[to], 0);
    byte(a, 0x8d);
    byte(a, 0x05 | (numbers[to] & 7) << 3);
    displacement(a, (const uint8_t *)near - (a->code + a->at + 4));
}

void emit_offset(assembler *a, reg to, reg base, ptrdiff_t offset)
{
    on_memory(a, true, 0x8d, to, base, offset);
}

void emit_operation(assembler *a, operation what, reg to, reg with)
{
    static const unsigned opcodes[] = { [ADD] = 0x01, [AND] = 0x21, [OR] = 0x09, [XOR] = 0x31 };

    on_register(a, opcodes[what], numbers[with], to);
}

void emit_shift_left(assembler *a, reg value, size_t bits)
{
    on_register(a, 0xc1, 4, value);
    byte(a, (unsigned)bits);
}

void emit_shift_right(assembler *a, reg value, size_t bits)
{
    on_register(a, 0xc1, 5, value);
    byte(a, (unsigned)bits);
}

void emit_read(assembler *a, reg to, reg base, ptrdiff_t offset)
{
    on_memory(a, true, 0x8b, to, base, offset);
}

void emit_write(assembler *a, reg base, ptrdiff_t offset, reg from)
{
    on_memory(a, true, 0x89, from, base, offset);
}

void emit_read_byte(assembler *a, reg to, reg address)
{
    on_memory(a, true, 0x0fb6, to, address, 0);
}

void emit_write_byte(assembler *a, reg address, reg from)
{
    on_memory(a, false, 0x88, from, address, 0);
}

void emit_read_acquire(assembler *a, reg to, reg address)
{
    emit_read(a, to, address, 0);
}

void emit_write_release(assembler *a, reg address, reg from)
{
    emit_write(a, address, 0, from);
}

void emit_jump(assembler *a, label target)
{
    byte(a, 0xe9);
    displacement(a, distance_to(a, target) - 4);
}

static void jump_on_flags(assembler *a, condition when, label target)
{
    static const unsigned opcodes[] = { [EQUAL] = 0x84, [DIFFERENT] = 0x85, [ABOVE] = 0x87 };

    byte(a, 0x0f);
    byte(a, opcodes[when]);
    displacement(a, distance_to(a, target) - 4);
}

void emit_jump_if(assembler *a, reg left, condition when, reg right, label target)
{
    on_register(a, 0x39, numbers[right], left);
    jump_on_flags(a, when, target);
}

void emit_jump_if_zero(assembler *a, reg value, label target)
{
    on_register(a, 0x85, numbers[value], value);
    jump_on_flags(a, EQUAL, target);
}

void emit_jump_unless_zero(assembler *a, reg value, label target)
{
    on_register(a, 0x85, numbers[value], value);
    jump_on_flags(a, DIFFERENT, target);
}

void emit_latch_test(assembler *a, label triggered)
{
    a->at += tinge_codegen_poll(a->code + a->at, TINGE_POLL_MAX_BYTES, numbers[THREAD], 0,
                                distance_to(a, triggered));
}

#endif
