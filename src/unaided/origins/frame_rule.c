/* frame_rule.c: the formats are those of DWARF 5, section 6.4, and the LSB's "Exception Frames". */
#include "unaided/origins/frame_rule.h"

#include "call_frame.h"

#include <stddef.h>
#include <string.h>

#define MOST_REMEMBERED_RULES 4

enum { /* encodings of an address */
       FORMAT_MASK = 0x0f,
       FORMAT_UNSIGNED_4 = 0x03,
       FORMAT_SIGNED_4 = 0x0b,
       FORMAT_SIZE_MASK = 0x07,
       FROM_TABLE_START = 0x30
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, OP_BREG31 = 0x8f };

enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER = 0x0a,
    CFA_RECALL = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_DEFINE_SIGNED = 0x12,
    CFA_DEFINE_OFFSET_SIGNED = 0x13,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_TOGGLE_SIGNING = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    /* These have an operand in their low bits. */
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f
};

typedef struct reader {
    const uint8_t *at, *end;
} reader;

/* Both architectures are little-endian. */
static uint64_t read_fixed(reader *from, size_t bytes)
{
    uint64_t value = 0;

    memcpy(&value, from->at, bytes);
    from->at += bytes;
    return value;
}

static uint64_t read_leb(reader *from, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = *from->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(reader *from)
{
    return read_leb(from, false);
}

static int64_t read_signed(reader *from)
{
    return (int64_t)read_leb(from, true);
}

/* Good for a length, and for passing over an address. */
static uint64_t read_encoded(reader *from, uint8_t encoding)
{
    unsigned size = encoding & FORMAT_SIZE_MASK;

    if (size == 1)
        return read_unsigned(from);
    return read_fixed(from, size == 2 ? 2 : size == 3 ? 4 : 8);
}

static reader read_block(reader *from)
{
    uint64_t bytes = read_unsigned(from);

    from->at += bytes;
    return (reader){ from->at - bytes, from->at };
}

static reader open_entry(const uint8_t *start)
{
    reader entry = { start, NULL };
    uint64_t bytes = read_fixed(&entry, 4);

    entry.end = entry.at + bytes;
    return entry;
}

/* The machine that runs call frame instructions. */
typedef struct machine {
    uint64_t code_step, return_register;
    int64_t data_step;
    uint8_t address_encoding;
    bool has_augmentation;
    uintptr_t position;
    tinge_frame_rule rule, initial, remembered[MOST_REMEMBERED_RULES];
    unsigned remembered_count;
} machine;

static tinge_frame_base base_of(uint64_t number)
{
    if (number == TINGE_DWARF_STACK_POINTER)
        return TINGE_BASE_SP;
    return number == TINGE_DWARF_FRAME_POINTER ? TINGE_BASE_FP : TINGE_BASE_UNKNOWN;
}

static void set_place(machine *state, uint64_t number, tinge_frame_place place)
{
    if (number == state->return_register)
        state->rule.return_address = place;
    else if (number == TINGE_DWARF_FRAME_POINTER)
        state->rule.frame_pointer = place;
}

static void set_saved(machine *state, uint64_t number, int64_t steps)
{
    set_place(state, number,
              (tinge_frame_place){ (int32_t)(steps * state->data_step), TINGE_BASE_CFA });
}

static void restore(machine *state, uint64_t number)
{
    set_place(state, number,
              number == state->return_register ? state->initial.return_address
                                               : state->initial.frame_pointer);
}

/* Understands a register plus an offset, which a load follows if `is_loaded`. */
static tinge_frame_place read_expression(reader *from, bool is_loaded)
{
    reader code = read_block(from);
    uint8_t operation = *code.at++;

    if (operation < OP_BREG0 || operation > OP_BREG31)
        return (tinge_frame_place){ 0 };

    tinge_frame_place place = { (int32_t)read_signed(&code), base_of(operation - OP_BREG0) };
    bool matches =
        is_loaded ? code.at + 1 == code.end && *code.at == OP_DEREF : code.at == code.end;
    return matches ? place : (tinge_frame_place){ 0 };
}

static bool run_register_instruction(machine *state, reader *code, uint8_t operation)
{
    uint64_t number = read_unsigned(code);

    switch (operation) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        set_saved(state, number, (int64_t)read_leb(code, operation == CFA_OFFSET_SIGNED));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(state, number);
        return true;
    case CFA_SAME_VALUE:
        set_place(state, number, (tinge_frame_place){ 0, TINGE_BASE_UNCHANGED });
        return true;
    case CFA_EXPRESSION:
        set_place(state, number, read_expression(code, false));
        return true;
    case CFA_REGISTER:
        read_unsigned(code);
        break;
    case CFA_VALUE_EXPRESSION:
        read_block(code);
        break;
    case CFA_UNDEFINED:
        break;
    default:
        return false;
    }
    set_place(state, number, (tinge_frame_place){ 0 });
    return true;
}

static void define_cfa(machine *state, reader *code, uint8_t operation)
{
    tinge_frame_place *cfa = &state->rule.cfa;

    if (operation != CFA_DEFINE_OFFSET && operation != CFA_DEFINE_OFFSET_SIGNED) {
        cfa->base = base_of(read_unsigned(code));
        state->rule.cfa_is_stored = false;
    }
    if (operation == CFA_DEFINE || operation == CFA_DEFINE_OFFSET)
        cfa->offset = (int32_t)read_unsigned(code);
    else if (operation != CFA_DEFINE_REGISTER)
        cfa->offset = (int32_t)(read_signed(code) * state->data_step);
}

/* False if it is not understood. */
static bool run_instruction(machine *state, reader *code)
{
    uint8_t byte = *code->at++;
    uint8_t operand = byte & CFA_OPERAND_MASK;

    switch (byte == operand ? byte : byte - operand) {
    case CFA_ADVANCE:
        state->position += operand * state->code_step;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        state->position += read_fixed(code, (size_t)1 << (byte - CFA_ADVANCE_1)) * state->code_step;
        return true;
    case CFA_OFFSET:
        set_saved(state, operand, (int64_t)read_unsigned(code));
        return true;
    case CFA_RESTORE:
        restore(state, operand);
        return true;
    case CFA_REMEMBER:
        if (state->remembered_count == MOST_REMEMBERED_RULES)
            return false;
        state->remembered[state->remembered_count++] = state->rule;
        return true;
    case CFA_RECALL:
        if (!state->remembered_count)
            return false;
        state->rule = state->remembered[--state->remembered_count];
        return true;
    case CFA_DEFINE:
    case CFA_DEFINE_SIGNED:
    case CFA_DEFINE_REGISTER:
    case CFA_DEFINE_OFFSET:
    case CFA_DEFINE_OFFSET_SIGNED:
        define_cfa(state, code, byte);
        return true;
    case CFA_DEFINE_EXPRESSION:
        state->rule.cfa = read_expression(code, true);
        state->rule.cfa_is_stored = true;
        return true;
    case CFA_ARGUMENTS_SIZE:
        read_unsigned(code);
        return true;
    case CFA_NOP:
    case CFA_TOGGLE_SIGNING:
        return true;
    default:
        return run_register_instruction(state, code, byte);
    }
}

static bool run_up_to(machine *state, reader code, uintptr_t pc)
{
    while (code.at < code.end && state->position <= pc)
        if (!run_instruction(state, &code))
            return false;
    return true;
}

static void read_augmentation(machine *state, const char *letters, reader data)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            state->address_encoding = *data.at++;
        else if (*letters == 'P')
            read_encoded(&data, (uint8_t)read_fixed(&data, 1));
        else if (*letters == 'L')
            data.at++;
        else if (*letters == 'S')
            state->rule.is_signal = true;
    }
}

/* The entry that many functions share. */
static bool run_common_entry(machine *state, reader entry)
{
    entry.at += 4;

    uint8_t version = *entry.at++;
    const char *letters = (const char *)entry.at;

    entry.at += strlen(letters) + 1;
    state->has_augmentation = *letters == 'z';
    if ((version != 1 && version != 3) || (*letters && !state->has_augmentation))
        return false;
    state->code_step = read_unsigned(&entry);
    state->data_step = read_signed(&entry);
    state->return_register = version == 1 ? read_fixed(&entry, 1) : read_unsigned(&entry);
    if (state->has_augmentation)
        read_augmentation(state, letters + 1, read_block(&entry));
    return run_up_to(state, entry, UINTPTR_MAX);
}

typedef struct search_table {
    uint8_t version, section_encoding, count_encoding, row_encoding;
    int32_t section;
    uint32_t count;
    struct search_row {
        int32_t function, entry;
    } rows[];
} search_table;

/* The last function that begins at or before `pc`. Every linker writes the table this one way. */
static const struct search_row *find_row(const search_table *table, uintptr_t pc)
{
    if (!table || table->version != 1 ||
        (table->section_encoding & FORMAT_MASK) != FORMAT_SIGNED_4 ||
        table->count_encoding != FORMAT_UNSIGNED_4 ||
        table->row_encoding != (FROM_TABLE_START | FORMAT_SIGNED_4))
        return NULL;

    intptr_t wanted = (intptr_t)(pc - (uintptr_t)table);
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (table->rows[middle].function <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table->rows[low - 1] : NULL;
}

tinge_frame_rule tinge_frame_rule_find(const void *table, uintptr_t pc)
{
    const struct search_row *row = find_row(table, pc);
    const tinge_frame_rule unknown = { 0 };
    machine state = { .rule.frame_pointer.base = TINGE_BASE_UNCHANGED };

    if (!row)
        return unknown;

    reader entry = open_entry((const uint8_t *)table + row->entry);
    const uint8_t *link = entry.at;
    if (!run_common_entry(&state, open_entry(link - read_fixed(&entry, 4))))
        return unknown;

    state.initial = state.rule;
    state.position = (uintptr_t)((const uint8_t *)table + row->function);
    read_encoded(&entry, state.address_encoding);
    if (pc - state.position >= read_encoded(&entry, state.address_encoding))
        return unknown;
    if (state.has_augmentation)
        read_block(&entry);
    return run_up_to(&state, entry, pc) ? state.rule : unknown;
}
