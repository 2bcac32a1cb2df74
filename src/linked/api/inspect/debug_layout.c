/* debug_layout.c: what tools/gdb reads in place of debug information, as named numbers.
 *
 * A heap's variable is given by its address in the default heap. The script and the library are
 * installed together, so the version changes whenever a name or the meaning of its number does. */
#include "linked/cycle/watches.h"
#include "linked/moving/flip.h"
#include "linked/moving/forward.h"
#include "linked/references/reference.h"
#include "linked/threads/heaps.h"
#include "linked/threads/value_stack.h"

#include <tingegc/inspect.h>

#define FORMAT_VERSION 1

#define NUMBER(name, number)                                                                       \
    {                                                                                              \
        name, (uintptr_t)(number)                                                                  \
    }
#define VARIABLE(name, variable) NUMBER(name, &(variable))
#define MEMBER(T, member) NUMBER(#T "." #member, offsetof(tinge_##T, member))

struct tinge_debug_table {
    uint64_t version;
    struct {
        char name[32]; /* an empty one ends the table */
        uintptr_t number;
    } entries[80];
};

const struct tinge_debug_table tinge_debug_layout = {
    FORMAT_VERSION,
    {
        VARIABLE("first_heap", tinge_first_heap),
        VARIABLE("default_heap", tinge_this_),
        MEMBER(heap, next),
        MEMBER(heap, build),
        VARIABLE("heap_number", tinge_heap_number_),

        VARIABLE("base", tinge_layout_.base),
        VARIABLE("reserved_bytes", tinge_layout_.reserved_bytes),
        VARIABLE("all_colors", tinge_layout_.all_colors),
        VARIABLE("finalizable", tinge_layout_.finalizable),
        VARIABLE("stray_colors", tinge_layout_.stray_colors),
        VARIABLE("young_colors", tinge_layout_.generation_colors[TINGE_YOUNG]),
        VARIABLE("tags", tinge_layout_.tags),
        VARIABLE("tag_bits", tinge_layout_.tag_bits),
        VARIABLE("prefix", tinge_layout_.prefix),
        VARIABLE("free_bits", tinge_layout_.free_bits),

        VARIABLE("weak_good", tinge_mask_.weak_good),
        VARIABLE("states", tinge_page_table_.states),
        VARIABLE("generation_of_state", tinge_page_table_.generation_of_state),
        VARIABLE("relocating", tinge_flip_.relocating),
        MEMBER(generation, good),
        MEMBER(generation, marked),
        NUMBER("granule_shift", TINGE_GRANULE_SHIFT),

        VARIABLE("young_forwardings", tinge_forwardings_[TINGE_YOUNG]),
        VARIABLE("old_forwardings", tinge_forwardings_[TINGE_OLD]),
        MEMBER(forwarding, start),
        MEMBER(forwarding, entries),
        MEMBER(forwarding, word_count),
        MEMBER(forwarding, shift),
        MEMBER(forwarding, is_wide),
        MEMBER(forwarding, groups),
        NUMBER("forward_group_bytes", sizeof(tinge_forward_group)),
        MEMBER(forward_group, before),
        NUMBER("block_prefix_bytes", TINGE_BLOCK_PREFIX_BYTES),

        NUMBER("header_type", TINGE_HEADER_TYPE_MASK_),
        NUMBER("header_unmoving", TINGE_HEADER_UNMOVING),
        MEMBER(type, flags),
        MEMBER(type, name),
        MEMBER(type, fixed_bytes),
        MEMBER(type, element_bytes),
        MEMBER(type, trace),
        MEMBER(type, trace_range),
        MEMBER(type, field_count),
        MEMBER(type, fields),
        MEMBER(type, weak_fields),
        MEMBER(type, element_field_count),
        MEMBER(type, element_fields),
        MEMBER(type, weak_element_fields),
        NUMBER("type_bytes", sizeof(tinge_type)),
        NUMBER("type_is_reference", TINGE_TYPE_REFERENCE_),

        VARIABLE("contexts", tinge_all_contexts_),
        VARIABLE("epoch", tinge_threads_.epoch),
        MEMBER(context, next),
        MEMBER(context, in_use),
        MEMBER(context, carrier),
        MEMBER(context, home),
        MEMBER(context, epoch),
        MEMBER(context, ranges),
        MEMBER(context, handle.frames_),
        MEMBER(mutator, thread_id),
        NUMBER("site_tag", TINGE_SITE_TAG_),

        VARIABLE("stack_type", tinge_stack_type),
        NUMBER("stack_map", tinge_value_stack_map),
        MEMBER(value_stack, shown.end),
        MEMBER(value_stack, record),
        MEMBER(value_stack, range),

        VARIABLE("watch_changes", tinge_watches_.changes),
        VARIABLE("watched_objects", tinge_watches_.objects),
        NUMBER("most_watches", TINGE_MOST_WATCHES),
    },
};
