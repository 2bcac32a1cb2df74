#include "linked/cycle/mistakes.h"

#include "base/mix.h"
#include "base/output.h"
#include "linked/threads/value_stack.h"
#include "testing/backtrace.h"

#define TEXT_BYTES 900

TINGE_OF_HEAP tinge_check_state tinge_checks_;

const char *tinge_why_stale(void)
{
    return "it was kept across a safepoint where the collector does not look, such as a variable "
           "in no frame or a global that is no root";
}

/* Naming places */

/* The macro's arguments are as the preprocessor spells them, and the first is the handle. */
static void add_variable(tinge_text *text, const char *arguments, uint32_t variable)
{
    unsigned depth = 0, commas = 0;

    for (const char *at = arguments; *at && commas <= variable + 1; at++) {
        depth += (unsigned)(*at == '(') - (unsigned)(*at == ')');
        if (*at == ',' && !depth)
            commas++;
        else if (commas == variable + 1 && (*at != ' ' || at[-1] != ','))
            tinge_text_add(text, "%c", *at);
    }
}

static void add_frame(tinge_text *text, const tinge_place *place)
{
    const tinge_frame_shape *site = tinge_frame_site(place->frame);

    if (!site) {
        tinge_text_add(text, "variable %u of the frame at %p", place->variable,
                       (const void *)place->frame);
        return;
    }
    tinge_text_add(text, "the variable `");
    add_variable(text, tinge_site_arguments(site), place->variable);
    tinge_text_add(text, "` of the frame at %s", tinge_site_place(site));
}

static void add_range(tinge_text *text, const tinge_place *place)
{
    const tinge_range *range = place->range;
    void *const *word = place->at;
    const tinge_value_stack *stack =
        (const void *)((const char *)range - offsetof(tinge_value_stack, range));

    if (tinge_heap_contains((uintptr_t)range) && range->begin == &stack->self)
        tinge_text_add(text, "word %td of the open stack at %p", word - stack->words,
                       (const void *)stack);
    else if (word >= range->begin && word < range->end)
        tinge_text_add(text, "word %td of the range at %p", word - range->begin,
                       (const void *)range);
    else
        tinge_text_add(text, "the word at %p of the range at %p", place->at, (const void *)range);
}

static void add_offset(tinge_text *text, tinge_addr holder, uintptr_t at)
{
    const tinge_type *type = tinge_shape_of(holder).type;
    size_t offset = at - holder.at;

    if (offset >= type->fixed_bytes && type->element_bytes)
        tinge_text_add(text, "offset %zu in element %zu",
                       (offset - type->fixed_bytes) % type->element_bytes,
                       (offset - type->fixed_bytes) / type->element_bytes);
    else
        tinge_text_add(text, "offset %zu", offset);
    tinge_text_add(text, " of the %s at %#zx", type->name, (size_t)holder.at);
}

static void add_place(tinge_text *text, const tinge_place *place)
{
    if (place->frame)
        add_frame(text, place);
    else if (place->range)
        add_range(text, place);
    else if (place->holder.at)
        add_offset(text, place->holder, (uintptr_t)place->at);
    else if (place->at)
        tinge_text_add(text, "the root at %p", place->at);
    else
        tinge_text_add(text, "a pin");
}

/* Stopping */

/* Under torture the mistake was made shortly before the safepoint, and most often on its thread. */
__attribute__((noreturn)) static void stop_cycle(const char *text)
{
    if (tinge_config.torture)
        tinge_fatal_here("heap verification: %s. It was found at this safepoint:", text);
    tinge_fatal("heap verification: %s", text);
}

void tinge_blame(const tinge_place *place, uintptr_t bits, const char *format, ...)
{
    char bytes[TEXT_BYTES];
    tinge_text text = tinge_text_in(bytes, sizeof bytes);
    va_list arguments;

    add_place(&text, place);
    tinge_text_add(&text, " holds %#zx, which ", (size_t)bits);
    va_start(arguments, format);
    tinge_text_add_list(&text, format, arguments);
    va_end(arguments);
    stop_cycle(bytes);
}

void tinge_blame_interior(const tinge_place *place, uintptr_t bits, tinge_addr inside,
                          tinge_addr object)
{
    tinge_blame(place, bits, "is not an object, but points %zu bytes into a %s: %s",
                (size_t)(inside.at - object.at), tinge_shape_of(object).type->name,
                place->frame || place->range
                    ? "in the colored mode a local must point to its object's start"
                    : "keep the object and an offset instead");
}

void tinge_blame_header(tinge_addr object, tinge_addr previous)
{
    char bytes[TEXT_BYTES];
    tinge_text text = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&text, "the header of the object at %#zx has been overwritten",
                   (size_t)object.at);
    if (previous.at && previous.at < object.at)
        tinge_text_add(&text, ", perhaps by a write past the end of the %s of %zu bytes at %#zx",
                       tinge_shape_of(previous).type->name, tinge_shape_of(previous).payload_bytes,
                       (size_t)previous.at);
    tinge_text_add(&text, "; or its type has been freed");
    stop_cycle(bytes);
}

void tinge_blame_object(tinge_addr object, const char *fault)
{
    char bytes[TEXT_BYTES];
    tinge_text text = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&text, "in the %s at %#zx, %s", tinge_shape_of(object).type->name,
                   (size_t)object.at, fault);
    stop_cycle(bytes);
}

void tinge_blame_argument(const void *object, tinge_addr holder, const char *call)
{
    size_t offset = tinge_colored_strip((tinge_colored){ (uintptr_t)object }).at - holder.at;

    /* Without torture, a stale pointer may come to point into whatever took its object's place. */
    if (holder.at && offset)
        tinge_fatal_here("%s: %p is not an object, but points %zu bytes into a %s: pass the "
                         "object's start%s",
                         call, object, offset, tinge_shape_of(holder).type->name,
                         tinge_config.torture ? "" : ", unless it is a stale pointer");
    tinge_fatal_here("%s: %p is a stale pointer: %s", call, object, tinge_why_stale());
}

void tinge_blame_slot(const tinge_ref *slot, const char *call)
{
    tinge_fatal_here("%s: the slot at %p is reached through a stale pointer: %s", call,
                     (const void *)slot, tinge_why_stale());
}

/* Values */

/* NULL for a word that can be valid. With an encoding, any can. */
static const char *flaw_of(uintptr_t value)
{
    uintptr_t address = value & (((uintptr_t)1 << TINGE_ADDRESS_BITS) - 1);

    if (TINGE_LIKELY(value == address) || (value & TINGE_LOW_TAG_BITS) || tinge_layout.tag_bits ||
        tinge_refers(value))
        return NULL;
    if (tinge_refers(address))
        return "is a pointer with tags in its high bits, as a NaN-boxed one has, but no encoding "
               "was declared: define TINGE_POINTER_PREFIX";
    return "is neither an address nor an immediate value. If it is a double or an integer, give "
           "it a low bit or declare an encoding, with TINGE_POINTER_PREFIX or TINGE_POINTER_TAGS";
}

void tinge_check_foreign(const tinge_place *place, uintptr_t value)
{
    const char *flaw = flaw_of(value);

    if (flaw)
        tinge_blame(place, value, "%s%s", flaw,
                    place->frame || place->range ? ". Or it was never initialised" : "");
}

void tinge_check_foreign_store(uintptr_t value)
{
    const char *flaw = flaw_of(value);

    if (flaw)
        tinge_fatal_here("tinge_store: the value %#zx %s", (size_t)value, flaw);
}

/* Slots */

bool tinge_type_lists(const tinge_type *type, size_t offset)
{
    if (offset % TINGE_WORD_BYTES)
        return false;
    if (offset < type->fixed_bytes)
        return tinge_fields_cover(type->fields, (1U << type->field_count) - 1, offset);
    return type->element_field_count &&
           (type->element_bytes == TINGE_WORD_BYTES ||
            tinge_fields_cover(type->element_fields, (1U << type->element_field_count) - 1,
                               (offset - type->fixed_bytes) % type->element_bytes));
}

static _Atomic uintptr_t *entry_for(uintptr_t slot)
{
    return &tinge_checks.traced_stores[tinge_mix(slot) % TINGE_TRACED_STORES];
}

static void note(_Atomic bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

__attribute__((noreturn)) static void blame_field(const char *call, tinge_addr holder,
                                                  tinge_addr slot, const char *fault)
{
    char bytes[TEXT_BYTES];
    tinge_text text = tinge_text_in(bytes, sizeof bytes);

    add_offset(&text, holder, slot.at);
    tinge_fatal_here("%s: %s %s", call, bytes, fault);
}

void tinge_check_store(tinge_addr holder, tinge_addr slot, uintptr_t value)
{
    const tinge_type *type = tinge_shape_of(holder).type;
    size_t offset = slot.at - holder.at;

    if (offset >= tinge_shape_of(holder).payload_bytes) {
        blame_field("tinge_store", holder, slot, "lies past that object's end");
    } else if (tinge_type_lists(type, offset)) {
        if (tinge_type_has_weak_slots(type))
            note(&tinge_checks.has_weak_stores);
    } else if (!type->trace && (!type->trace_range || offset < type->fixed_bytes)) {
        blame_field("tinge_store", holder, slot,
                    "is no slot: its type leaves that field out, so the collector will not see "
                    "what it holds");
    } else if (tinge_refers(value) && type != &tinge_stack_type) {
        atomic_store_explicit(entry_for(slot.at), slot.at, memory_order_relaxed);
        note(&tinge_checks.has_traced_stores);
    }
}

void tinge_check_load(tinge_addr holder, tinge_addr slot)
{
    const tinge_type *type = tinge_shape_of(holder).type;

    if (tinge_type_has_weak_slots(type) && tinge_type_is_weak_at(type, slot.at - holder.at))
        blame_field("tinge_load", holder, slot, "is a weak slot: use tinge_weak_load()");
}

static void account_for(tinge_ref *slot, void *unused)
{
    _Atomic uintptr_t *entry = entry_for((uintptr_t)slot);

    (void)unused;
    if (atomic_load_explicit(entry, memory_order_relaxed) == (uintptr_t)slot)
        atomic_store_explicit(entry, 0, memory_order_relaxed);
}

/* One call accounts for all of an object's entries, so none is traced twice. */
static void check_traced_store(_Atomic uintptr_t *entry, tinge_holder_fn *find)
{
    tinge_addr slot = { atomic_load_explicit(entry, memory_order_relaxed) }, holder;

    if (!slot.at || !find(slot, &holder))
        return;

    tinge_shape shape = tinge_shape_of(holder);
    if (shape.type->trace_range)
        tinge_elements_trace(holder, shape, slot.at, slot.at + 1, account_for, NULL);
    if (atomic_load_explicit(entry, memory_order_relaxed))
        tinge_object_visit_traced(holder, shape, account_for, NULL);
    if (atomic_load_explicit(entry, memory_order_relaxed))
        tinge_blame(&(tinge_place){ tinge_addr_pointer(slot), .holder = holder },
                    tinge_slot_read(tinge_addr_pointer(slot)),
                    "was stored there, but its type's trace function leaves that field out");
}

void tinge_check_traced_stores(tinge_holder_fn *find)
{
    if (!atomic_load_explicit(&tinge_checks.has_traced_stores, memory_order_relaxed))
        return;
    for (size_t i = 0; i < TINGE_TRACED_STORES; i++)
        check_traced_store(&tinge_checks.traced_stores[i], find);
    tinge_forget_traced_stores();
}

void tinge_forget_traced_stores(void)
{
    if (!atomic_load_explicit(&tinge_checks.has_traced_stores, memory_order_relaxed))
        return;
    for (size_t i = 0; i < TINGE_TRACED_STORES; i++)
        atomic_store_explicit(&tinge_checks.traced_stores[i], 0, memory_order_relaxed);
}

/* Locals */

typedef struct local_check {
    tinge_place_fn *visit;
    void *argument;
    tinge_place place;
} local_check;

static void check_local(void *local, tinge_local_kind kind, void *argument)
{
    local_check *self = argument;
    uintptr_t word = *(tinge_local *)local;

    self->place.at = local;
    tinge_check_foreign(&self->place, word);
    if (tinge_local_may_refer(word, kind))
        self->visit(&self->place, word, self->argument);
}

static void check_context(tinge_context *context, void *argument)
{
    local_check *self = argument;

    for (const tinge_frame *frame = context->handle.frames_; frame; frame = frame->outer_) {
        tinge_frame_shape shape = tinge_frame_shape_of(frame);

        TINGE_CHECK(shape.count_ <= 16 && frame->outer_ != frame,
                    "the frames are unbalanced: one was left by longjmp without "
                    "tinge_frames_restore()");
        for (uint32_t i = 0; i < shape.count_; i++) {
            self->place = (tinge_place){ .frame = frame, .variable = i };
            check_local(tinge_frame_variable(frame, i), tinge_frame_kind(shape, i), self);
        }
    }
    for (tinge_range *range = context->ranges; range; range = range->next_) {
        self->place = (tinge_place){ .range = range };
        tinge_range_each_word(range, check_local, self);
    }
}

void tinge_check_locals(tinge_place_fn *visit, void *argument)
{
    local_check self = { .visit = visit, .argument = argument };

    tinge_contexts_each_parked(check_context, &self);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        check_context(tinge_mutator_context(mutator), &self);
}
