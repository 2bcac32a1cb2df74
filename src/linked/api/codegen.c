/* codegen.c: the calls of tingegc/codegen.h.
 *
 * CODE-COPY  A table's words are never read by the collector, and never healed in place. They are
 *            made afresh from slots, which the collector keeps current as it does any others. So
 *            code may go unentered for any number of cycles, at no cost to them.
 * CODE-SAME  Every running thread is in one epoch (MUT-EPOCH), in which an object has one local.
 *            So threads that heal a table at once write the same words, and none writes a word
 *            that differs from what a thread past the guard is reading. */
#include "blocks/size_class.h"
#include "linked/api/caller.h"
#include "linked/moving/cards.h"
#include "linked/moving/page.h"
#include "poll_code.h"

#include <string.h>
#include <tingegc/access.h>
#include <tingegc/alloc.h>
#include <tingegc/codegen.h>

#define LATEST_VERSION 2

#define FIELD(name) offsetof(tinge_thread, name)

_Static_assert(TINGE_POLL_BYTES <= TINGE_POLL_MAX_BYTES, "the header's bound holds");

static const tinge_codegen_layout in_every_heap = {
    .latch_offset = FIELD(latch_),
    .guard_offset = FIELD(guard_),
    .frames_offset = FIELD(frames_),
    .buffer_top_offset = FIELD(buffer_top_),
    .buffer_end_offset = FIELD(buffer_end_),
    .free_lists_offset = FIELD(free_lists_),
    .bad_mask_offset = FIELD(bad_mask_),
    .weak_bad_mask_offset = FIELD(weak_bad_mask_),
    .store_mask_offset = FIELD(store_mask_),
    .address_mask_offset = FIELD(address_mask_),
    .granule_states_offset = FIELD(granule_states_),
    .granule_mask_offset = FIELD(granule_mask_),
    .state_colors_offset = FIELD(state_colors_),
    .card_table_offset = FIELD(cards_.table_),
    .card_mask_offset = FIELD(card_mask_),
    .card_index_offset = FIELD(cards_.index_),
    .card_buffer_offset = FIELD(cards_.buffer_),
    .satb_active_offset = FIELD(satb_active_),
    .satb_index_offset = FIELD(satb_index_),
    .satb_buffer_offset = FIELD(satb_buffer_),

    .latch_triggered = TINGE_LATCH_TRIGGERED,
    .immediate_mask = TINGE_IMMEDIATE_MASK,
    .granule_shift = TINGE_GRANULE_SHIFT,
    .card_shift = TINGE_CARD_SHIFT,
    .card_dirty = TINGE_CARD_DIRTY,

    .header_offset = -(ptrdiff_t)TINGE_WORD_BYTES,
    .header_type_mask = TINGE_HEADER_TYPE_MASK_,
    .length_offset = -2 * (ptrdiff_t)TINGE_WORD_BYTES,
    .length_shift = 1,
    .length_tag = 1,
    .inline_alloc_max_bytes = TINGE_SMALL_OBJECT_BYTES,

    .frame_outer_offset = offsetof(tinge_frame, outer_),
    .frame_count_offset = offsetof(tinge_frame, shape_),
    .frame_unaligned_offset =
        offsetof(tinge_frame, shape_) + offsetof(struct tinge_frame_shape_, kinds_),
    .frame_variables_offset = sizeof(tinge_frame),
    .constants_guard_offset = offsetof(tinge_constants, guard_),
    .constants_values_offset = sizeof(tinge_constants),

    .poll_slow = tinge_poll_slow,
    .load_slow = tinge_load_slow,
    .store_slow = tinge_store_slow,
    .alloc_slow = tinge_alloc_slow,
    .guard_slow = tinge_constants_heal,
};

static void check_version(unsigned version, tinge_mode mode, const char *call)
{
    TINGE_CHECK(version && version <= LATEST_VERSION,
                "%s: this library knows the sequences of versions 1 to %d, and not %u", call,
                LATEST_VERSION, version);
    TINGE_CHECK(version >= 2 || mode != TINGE_FIXED,
                "%s: the fixed mode's stores and allocation are no longer those of version 1: emit "
                "version 2 from generated-code.md, and say so with tinge_codegen_layout_for()",
                call);
}

static void get_layout(tinge_heap *heap, unsigned version, tinge_codegen_layout *layout,
                       size_t size, const char *call)
{
    TINGE_PRESERVE_TURN;
    tinge_codegen_layout known = in_every_heap;

    tinge_turn_to_heap(heap, call);
    tinge_require_running(call);
    known.mode = tinge_running_mode();
    check_version(version, tinge_running_mode(), call);
    known.card_mask = tinge_card.mask;
    if (tinge_config.encoding.tags) {
        tinge_thread handle = { 0 };

        tinge_handle_take_encoding(&handle);
        known.reference_mask = handle.reference_mask_;
        known.reference_bits = handle.reference_bits_;
        known.reference_tags = tinge_config.encoding.tags;
    }
    if (known.mode == TINGE_FIXED) {
        known.inline_alloc_max_bytes = TINGE_LISTED_LIMIT_ - 2 * TINGE_WORD_BYTES;
        known.size_classes = tinge_span_classes;
        known.size_class_shift = (size_t)__builtin_ctzll(TINGE_NARROW_ALIGNMENT);
    }

    memset(layout, 0, size);
    memcpy(layout, &known, tinge_min(size, sizeof known));
}

void tinge_codegen_layout_get(tinge_codegen_layout *layout, size_t size)
{
    get_layout(&tinge_this_, 1, layout, size, __func__);
}

void tinge_codegen_layout_for(tinge_heap *heap, unsigned version, tinge_codegen_layout *layout,
                              size_t size)
{
    get_layout(heap, version, layout, size, __func__);
}

size_t tinge_codegen_poll(void *code, size_t capacity, unsigned thread_register,
                          unsigned scratch_register, ptrdiff_t slow_offset)
{
    int error = !tinge_poll_registers_suit(thread_register, scratch_register) ? EINVAL
                : !tinge_poll_reaches(slow_offset)                            ? ERANGE
                : capacity < TINGE_POLL_BYTES                                 ? ENOSPC
                                                                              : 0;
    if (error) {
        errno = error;
        return 0;
    }
    tinge_poll_encode(code, thread_register, scratch_register, slow_offset);
    return TINGE_POLL_BYTES;
}

bool tinge_codegen_is_poll(const void *code, size_t available_bytes)
{
    return available_bytes >= TINGE_POLL_BYTES && tinge_poll_matches(code);
}

static void check_table(const tinge_constants *constants, const char *call)
{
    TINGE_CHECK(constants && (uintptr_t)constants % TINGE_WORD_BYTES == 0,
                "%s: the table at %p is NULL or not aligned to 8", call, (const void *)constants);
}

void tinge_constants_add(tinge_thread *t, tinge_constants *constants, tinge_ref *array)
{
    tinge_caller(t, __func__);
    check_table(constants, __func__);
    TINGE_CHECK(tinge_shape_of(tinge_object_argument(array, __func__)).type == &tinge_refs_type,
                "tinge_constants_add: the array must come from tinge_alloc_refs()");

    memset(constants, 0, sizeof *constants);
    tinge_root_add(t, &constants->array_);
    tinge_store_call(t, &constants->array_, array);
}

void tinge_constants_remove(tinge_thread *t, tinge_constants *constants)
{
    tinge_caller(t, __func__);
    check_table(constants, __func__);
    TINGE_CHECK(tinge_slot_read(&constants->array_),
                "tinge_constants_remove: the table at %p has not been added", (void *)constants);

    tinge_root_remove(t, &constants->array_);
    /* Code that is entered all the same reaches the slow path, which names the misuse. */
    memset(constants, 0, sizeof *constants);
}

static void heal(tinge_context *context, tinge_constants *constants, const tinge_ref *slots,
                 size_t count)
{
    tinge_value *values = (tinge_value *)(constants + 1);

    /* Relaxed: the guard publishes the first writing of each, and later ones change nothing
     * (CODE-SAME). */
    for (size_t i = 0; i < count; i++)
        __atomic_store_n(&values[i], tinge_active_space->load(context, &slots[i]),
                         __ATOMIC_RELAXED);

    /* Release pairs with the acquire in the generated guard; without it a thread could pass the
     * guard and read an earlier epoch's words. */
    __atomic_store_n(&constants->guard_, context->handle.guard_, __ATOMIC_RELEASE);
}

void tinge_constants_heal(tinge_thread *t, tinge_constants *constants)
{
    tinge_context *context = tinge_caller(t, __func__);

    check_table(constants, __func__);

    tinge_ref *array = tinge_load_object(context, &constants->array_);
    TINGE_CHECK(array, "tinge_constants_heal: the table at %p has been removed, or never added",
                (void *)constants);
    heal(context, constants, array, tinge_length(array));
}

void tinge_constants_heal_from(tinge_thread *t, tinge_constants *constants, const tinge_ref *slots,
                               size_t count)
{
    tinge_context *context = tinge_caller(t, __func__);

    check_table(constants, __func__);
    heal(context, constants, slots, count);
}
