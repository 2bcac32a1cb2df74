/* codegen.h: what a compiler needs to emit polls, barriers and allocation as machine code, and to
 * keep references beside that code. docs/generated-code.md gives each sequence. */
#ifndef TINGEGC_CODEGEN_H
#define TINGEGC_CODEGEN_H

#include <tingegc/type.h>

struct tinge_constants;

/* Every member stays true for the life of the process, and may differ in the next one: code that
 * is saved must be emitted or relocated again. Members are only ever added at the end. */
typedef struct tinge_codegen_layout {
    size_t mode; /* the heap's tinge_mode */

    /* Offsets from a thread's handle. Each field is one word, but for the 32-bit latch. The values
     * in them hold only until the next safepoint, so generated code reads them and never embeds
     * them. */
    size_t latch_offset;
    size_t guard_offset; /* the value of a disarmed entry guard; never 0 */
    size_t frames_offset;
    size_t buffer_top_offset;
    size_t buffer_end_offset;
    size_t free_lists_offset; /* fixed mode: the address of a list's head for each size class */
    size_t bad_mask_offset;
    size_t weak_bad_mask_offset;
    size_t store_mask_offset;
    size_t address_mask_offset;
    size_t granule_states_offset; /* the address of a byte for each granule */
    size_t granule_mask_offset;
    size_t state_colors_offset; /* words in place, indexed by such a byte */
    size_t card_table_offset;   /* the card table's base, which each young cycle changes */
    size_t card_index_offset;   /* a queue's index counts its free entries */
    size_t card_buffer_offset;
    size_t satb_active_offset;
    size_t satb_index_offset;
    size_t satb_buffer_offset;

    uintptr_t latch_triggered;
    uintptr_t immediate_mask;
    size_t granule_shift;

    /* A slot's card is the byte at base + ((slot >> card_shift) & card_mask). A clean one is 0. */
    size_t card_shift;
    uintptr_t card_mask;
    uintptr_t card_dirty;

    /* Offsets from an object. Its header starts as its type's address. Its length word, which only
     * a variable-size type has, is (length << length_shift) | length_tag. */
    ptrdiff_t header_offset;
    uintptr_t header_type_mask;
    ptrdiff_t length_offset;
    size_t length_shift;
    uintptr_t length_tag;
    size_t inline_alloc_max_bytes; /* the largest payload that may be allocated inline */

    /* Fixed mode, and otherwise NULL: the size class of a block, by its size rounded up to units of
     * 2^size_class_shift bytes. */
    const uint8_t *size_classes;
    size_t size_class_shift;

    /* Offsets in a frame: the outer frame, two 32-bit fields, and the variables' addresses. */
    size_t frame_outer_offset;
    size_t frame_count_offset;
    size_t frame_unaligned_offset;
    size_t frame_variables_offset;

    /* Offsets in a table of constants. */
    size_t constants_guard_offset;
    size_t constants_values_offset;

    /* The slow paths, which are ordinary C functions. */
    void (*poll_slow)(tinge_thread *t);
    void *(*load_slow)(tinge_thread *t, const tinge_ref *slot, uintptr_t bits);
    void (*store_slow)(tinge_thread *t, tinge_ref *slot, void *object);
    void *(*alloc_slow)(tinge_thread *t, const tinge_type *type, size_t length);
    void (*guard_slow)(tinge_thread *t, struct tinge_constants *constants);

    /* With an encoding, a word refers to the heap if `word & reference_mask` is `reference_bits`,
     * and its low three bits are among `reference_tags`, a set of bits. With none these are 0. */
    uintptr_t reference_mask;
    uintptr_t reference_bits;
    uintptr_t reference_tags;

    size_t card_mask_offset; /* fixed mode: the handle's field that stands for `card_mask` */
} tinge_codegen_layout;

/* Fills the first `size` bytes of `layout`; pass sizeof. Members that the library does not know
 * come back as zero. Any thread may call it, attached or not, once the heap has started.
 *
 * `version` is that of the sequences which the compiler was written to emit, as
 * docs/generated-code.md gives it. If they would be wrong for this heap, the program is stopped. */
TINGE_API void tinge_codegen_layout_for(tinge_heap *heap, unsigned version,
                                        tinge_codegen_layout *layout, size_t size);

/* The same for the default heap and version 1, which the fixed mode refuses. */
TINGE_API void tinge_codegen_layout_get(tinge_codegen_layout *layout, size_t size);

/* No architecture's poll is longer. */
#define TINGE_POLL_MAX_BYTES 16

/* Writes the machine code of a poll, one load and one branch, and returns its length.
 *
 * The poll branches to `slow_offset` bytes from its own first byte, where the caller puts code that
 * calls `poll_slow`. It is position-independent, so `code` need not be where it will run. Registers
 * go by their numbers in the instruction set. The handle is in `thread_register`. On x86-64 the
 * poll changes the flags and `scratch_register` is ignored. On AArch64 it changes only
 * `scratch_register`, and reaches 32 KiB either way.
 *
 * On failure it writes nothing, returns 0 and sets errno: EINVAL for a register that cannot be
 * used, ERANGE for an offset that the branch cannot encode, ENOSPC if `capacity` is too small. */
TINGE_API size_t tinge_codegen_poll(void *code, size_t capacity, unsigned thread_register,
                                    unsigned scratch_register, ptrdiff_t slow_offset);

/* Whether the instructions at `code` are a poll as tinge_codegen_poll() writes one, with any
 * registers and offset. It reads at most `available_bytes`, and is safe in a signal handler. Like
 * tinge_codegen_poll(), it needs no heap. */
TINGE_API bool tinge_codegen_is_poll(const void *code, size_t available_bytes);

/* A table of constants holds the references of a piece of code, in the form of values, so that the
 * code reads one with a single load and no barrier. It is this header and then a word for each
 * constant, in writable memory of the embedder's, such as a page beside the code.
 *
 * The words are copies of slots, and only the slots keep objects alive. The copies are current
 * while the table's guard word equals the thread's. The code compares the two, reading the table's
 * with acquire ordering, on entry and again after each safepoint before it reads a constant. If
 * they differ it heals the table. Any number of threads may do so at once. */
typedef struct tinge_constants {
    uint64_t guard_;
    tinge_ref array_;
} tinge_constants;

#define TINGE_CONSTANTS_BYTES(count) (sizeof(tinge_constants) + (count) * sizeof(void *))

/* Makes `constants` a table of the elements of `array`, and a root for it. The array comes from
 * tinge_alloc_refs(), and must not be written again. The table must be aligned to 8, have
 * TINGE_CONSTANTS_BYTES(tinge_length(array)), and stay in place until it is removed. Its guard
 * starts armed. */
TINGE_API void tinge_constants_add(tinge_thread *t, tinge_constants *constants, tinge_ref *array);

/* Lets the constants die. No thread may be running the code, or enter it afterwards. */
TINGE_API void tinge_constants_remove(tinge_thread *t, tinge_constants *constants);

/* The guard's slow path: makes the words current, and disarms the guard. It is not a safepoint, and
 * preserves errno. */
TINGE_API void tinge_constants_heal(tinge_thread *t, tinge_constants *constants);

/* The same for code that is to be collected with its constants. Such a table starts as zero bytes,
 * is never added, and is no root. Its `count` slots, which never change, lie in an object that the
 * running code keeps alive, such as its own closure. */
TINGE_API void tinge_constants_heal_from(tinge_thread *t, tinge_constants *constants,
                                         const tinge_ref *slots, size_t count);

#endif
