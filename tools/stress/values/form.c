/* form.c: the types and records that the patterns stand for. */
#include "form.h"

typedef struct value_node {
    uint64_t stamp;
    tinge_ref left, right;
    tinge_tagged_ref label;
} value_node;

typedef struct weak_node {
    uint64_t stamp;
    tinge_weak_ref parent;
    tinge_ref child;
    uint64_t data;
} weak_node;

typedef struct binding {
    tinge_weak_ref key;
    tinge_ref value;
} binding;

typedef struct weak_map {
    uint64_t stamp;
    tinge_ref next;
    tinge_weak_ref owner;
    binding bindings[];
} weak_map;

typedef struct tagged_array {
    uint64_t stamp;
    tinge_tagged_ref items[];
} tagged_array;

typedef struct weak_tagged_array {
    uint64_t stamp;
    tinge_tagged_weak_ref items[];
} weak_tagged_array;

typedef struct ranged_array {
    uint64_t stamp;
    struct {
        uint64_t data;
        tinge_ref slot;
    } items[];
} ranged_array;

typedef struct call {
    uint64_t instruction;
    tinge_value receiver;
    void *closure;
    tinge_tagged argument;
} call;

static void trace_items(void *object, size_t first, size_t end, tinge_visit_fn *visit,
                        void *context)
{
    for (size_t i = first; i < end; i++)
        visit(&((ranged_array *)object)->items[i].slot, context);
}

static const tinge_type node_type = TINGE_TYPE(value_node, left, right, label.slot);
static const tinge_type weak_node_type = TINGE_TYPE(weak_node, parent, child);
static const tinge_type map_type =
    TINGE_FLEX_TYPE(bindings, (weak_map, next, owner), (binding, key, value));
static const tinge_type tagged_type =
    TINGE_FLEX_TYPE(items, (tagged_array), (tinge_tagged_ref, slot));
static const tinge_type weak_tagged_type =
    TINGE_FLEX_TYPE(items, (weak_tagged_array), (tinge_tagged_weak_ref, slot));
static const tinge_type ranged_type = TINGE_RANGED_FLEX_TYPE(items, (ranged_array), trace_items);
static const tinge_type words_type = TINGE_ARRAY_TYPE(uint64_t);

const tinge_record call_record = TINGE_RECORD(call, receiver, closure, argument.word);

#define FORM(name, type, fixed, element)                                                           \
    {                                                                                              \
        name, type, fixed, element, sizeof(fixed) - 1, sizeof(element) - 1                         \
    }

const form forms[FORMS] = {
    [FORM_NODE] = FORM("node", &node_type, "dvvt-", ""),
    [FORM_WEAK_NODE] = FORM("weak node", &weak_node_type, "dwvd", ""),
    [FORM_VECTOR] = FORM("vector", &tinge_refs_type, "", "v"),
    [FORM_WEAK_VECTOR] = FORM("weak vector", &tinge_weak_refs_type, "", "w"),
    [FORM_MAP] = FORM("weak map", &map_type, "dvw", "wv"),
    [FORM_TAGGED] = FORM("tagged array", &tagged_type, "d", "t-"),
    [FORM_WEAK_TAGGED] = FORM("weak tagged array", &weak_tagged_type, "d", "u-"),
    [FORM_RANGED] = FORM("ranged array", &ranged_type, "d", "dv"),
    [FORM_BYTES] = FORM("array of data", &words_type, "", "d"),
    [FORM_VALUE_STACK] = FORM("stack of values", NULL, "", "v"),
    [FORM_CALL_STACK] = FORM("stack of records", NULL, "", "dvpt-"),
    [FORM_FRAME] = FORM("frame", NULL, "dvvvpp", ""),
    [FORM_VALUE_RANGE] = FORM("range of values", NULL, "", "v"),
    [FORM_CALL_RANGE] = FORM("range of records", NULL, "", "dvpt-"),
    [FORM_MAPPED_RANGE] = FORM("mapped range", NULL, "", "dvp"),
    [FORM_ROOTS] = FORM("set of roots", NULL, "d", "vt-"),
    [FORM_TABLES] = FORM("set of tables", NULL, "d", "v"),
};

void map_locals(tinge_range *range, tinge_local_visit_fn *visit, void *context)
{
    for (void **frame = range->begin; frame < range->end; frame += 3) {
        visit(frame + 1, TINGE_LOCAL_VALUE, context);
        visit(frame + 2, TINGE_LOCAL_POINTER, context);
    }
}
