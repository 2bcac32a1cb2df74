/* snapshot.c: turning a heap into a graph.
 *
 * The first node leads to one for each *holder* of roots: a frame, a range, a conservative stack,
 * the global roots or the pins. The objects follow, in the order of the search. Objects have odd
 * ids, as DevTools expects, and only theirs last. */
#include "linked/api/caller.h"
#include "linked/api/inspect/graph.h"
#include "linked/api/inspect/search.h"
#include "linked/objects/identity.h"
#include "linked/references/reference.h"
#include "linked/threads/local.h"
#include "linked/threads/value_stack.h"

#include <pthread.h>

/* DevTools takes an index or an id for a signed number of 32 bits in places. */
#define LARGEST_NUMBER ((uint32_t)INT32_MAX)

/* Labels that recur are found by a key: an address, or an offset with one of these in its low bits.
 */
enum { KEY_FIELD = 1, KEY_ELEMENT = 2, KEY_VARIABLE = 3 };
#define KEY_INDEX_SHIFT 32

TINGE_OF_HEAP static uint32_t ids_given_;
#define ids_given TINGE_IN_HEAP(ids_given_)

typedef struct snapshot {
    tinge_search search;
    tinge_graph graph;
    tinge_multimap labels;
    tinge_multimap values;     /* from a key to its live ephemerons, in the search */
    tinge_growing_table cells; /* each object's node, and at the end its id */
    size_t first_object;       /* its node */
    tinge_addr object;         /* whose edges are being added */
} snapshot;

static void require(snapshot *self, bool has_memory)
{
    if (!has_memory && !self->graph.error)
        self->graph.error = ENOMEM;
}

static bool find_label(const snapshot *self, uintptr_t key, uint32_t *label)
{
    const tinge_pairing *found =
        self->graph.error ? NULL : tinge_multimap_next(&self->labels, key, NULL);

    *label = found ? (uint32_t)found->value : 0;
    return found || self->graph.error;
}

static uint32_t keep_label(snapshot *self, uintptr_t key, uint32_t label)
{
    require(self, !self->graph.error && tinge_multimap_add(&self->labels, key, label));
    return label;
}

static void add_edge(snapshot *self, tinge_edge_kind kind, uint32_t name, tinge_addr to)
{
    tinge_graph_add_edge(&self->graph,
                         (tinge_edge){ kind, name, tinge_cells_get(&self->cells, to) });
}

static void add_synthetic(snapshot *self, uint32_t name)
{
    uint32_t id = 2 * (uint32_t)self->graph.node_count + 2;

    tinge_graph_add_node(&self->graph, (tinge_node){ TINGE_NODE_SYNTHETIC, name, id, 0, 0 });
}

/* Roots */

static bool share_holder(const tinge_listed_root *a, const tinge_listed_root *b)
{
    return b && a->kind == b->kind && a->owner == b->owner && a->holder == b->holder;
}

/* Without roots that hold nothing, every holder has an edge. */
static size_t count_holders(tinge_root_list *list)
{
    size_t holders = 0, kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        if (!list->roots[i].object.at)
            continue;
        holders += !share_holder(&list->roots[i], kept ? &list->roots[kept - 1] : NULL);
        list->roots[kept++] = list->roots[i];
    }
    list->count = kept;
    return holders;
}

static bool is_of_open_stack(const tinge_listed_root *root)
{
    uintptr_t stack = (uintptr_t)root->holder - offsetof(tinge_value_stack, range);

    return root->kind == TINGE_ROOT_RANGE && tinge_heap_contains(stack) &&
           (uintptr_t)((const tinge_range *)root->holder)->begin ==
               stack + offsetof(tinge_value_stack, self);
}

static uint32_t holder_label(snapshot *self, const tinge_listed_root *root)
{
    char owner[64];

    if (!root->owner)
        return tinge_graph_label(&self->graph,
                                 root->kind == TINGE_ROOT_PIN ? "(pins)" : "(global roots)");
    if (root->owner->home)
        snprintf(owner, sizeof owner, "thread %d", tinge_context_thread_id(root->owner));
    else
        snprintf(owner, sizeof owner, "fiber %p", (const void *)&root->owner->handle);

    if (root->kind == TINGE_ROOT_STACK)
        return tinge_graph_label(&self->graph, "(conservative stack of %s)", owner);
    if (is_of_open_stack(root))
        return tinge_graph_label(&self->graph, "(open stack of %s)", owner);
    if (root->kind == TINGE_ROOT_RANGE)
        return tinge_graph_label(&self->graph, "(range %p of %s)", root->holder, owner);

    const tinge_frame_shape *site = tinge_frame_site(root->holder);
    return tinge_graph_label(&self->graph, "(frame at %s of %s)",
                             site ? tinge_site_place(site) : "generated code", owner);
}

/* Where a macro's argument ends. */
static const char *end_of_argument(const char *at)
{
    for (int depth = 0; *at && (depth || *at != ','); at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

/* Stringizing comes before expansion, so an argument may have stood for several variables. */
static uint32_t variable_label(snapshot *self, const tinge_frame_shape *site, size_t index)
{
    uintptr_t key = (uintptr_t)site + (index << 56 | KEY_VARIABLE);
    const char *name = "";
    uint32_t label, count = 0;

    if (find_label(self, key, &label))
        return label;
    for (const char *at = site ? end_of_argument(tinge_site_arguments(site)) : ""; *at;
         at = end_of_argument(at + 1))
        if (count++ == index)
            name = at + 1 + (at[1] == ' ');
    if (!site || count != site->count_)
        return keep_label(self, key, tinge_graph_label(&self->graph, "variable %zu", index + 1));
    return keep_label(
        self, key,
        tinge_graph_label(&self->graph, "%.*s", (int)(end_of_argument(name) - name), name));
}

static void add_root(snapshot *self, const tinge_listed_root *root, size_t position)
{
    tinge_graph *graph = &self->graph;
    size_t index = root->kind == TINGE_ROOT_RANGE ? root->index : position;

    if (is_of_open_stack(root)) {
        const size_t first =
            (offsetof(tinge_value_stack, words) - offsetof(tinge_value_stack, self)) /
            TINGE_WORD_BYTES;

        if (index < first) {
            add_edge(self, TINGE_EDGE_INTERNAL, tinge_graph_label(graph, "stack"), root->object);
            return;
        }
        index -= first;
    }
    if (root->kind == TINGE_ROOT_FRAME)
        add_edge(self, TINGE_EDGE_VARIABLE,
                 variable_label(self, tinge_frame_site(root->holder), root->index), root->object);
    else if (root->kind == TINGE_ROOT_GLOBAL || index > LARGEST_NUMBER)
        add_edge(self, TINGE_EDGE_PROPERTY, tinge_graph_label_address(graph, root->address),
                 root->object);
    else
        add_edge(self, TINGE_EDGE_ELEMENT, (uint32_t)index, root->object);
}

static void add_roots(snapshot *self)
{
    const tinge_root_list *list = &self->search.list;

    add_synthetic(self, tinge_graph_label(&self->graph, "(roots)"));
    for (uint32_t node = 1; node < self->first_object; node++)
        tinge_graph_add_edge(&self->graph, (tinge_edge){ TINGE_EDGE_ELEMENT, node, node });
    for (size_t i = 0, first = 0; i < list->count; i++) {
        if (!share_holder(&list->roots[i], i ? &list->roots[i - 1] : NULL)) {
            add_synthetic(self, holder_label(self, &list->roots[i]));
            first = i;
        }
        add_root(self, &list->roots[i], i - first);
    }
}

/* Objects */

/* The names of the slots of the library's own types, word by word. */
static const char *own_slot_name(const tinge_type *type, size_t offset)
{
#define SLOT(T, member) [offsetof(T, member) / TINGE_WORD_BYTES] = #member
    static const char *const of_reference[] = {
        SLOT(tinge_reference, referent), SLOT(tinge_reference, queue),
        SLOT(tinge_reference, payload),  SLOT(tinge_reference, next),
        SLOT(tinge_final, newer),        SLOT(tinge_final, older)
    };
    static const char *const of_queue[] = { SLOT(tinge_queue, first), SLOT(tinge_queue, last) };
    static const char *const of_ephemeron[] = { SLOT(tinge_ephemeron, key),
                                                SLOT(tinge_ephemeron, value) };
#undef SLOT
    bool is_reference = type == &tinge_reference_type || type == &tinge_final_type;

    return (is_reference                ? of_reference
            : type == &tinge_queue_type ? of_queue
                                        : of_ephemeron)[offset / TINGE_WORD_BYTES];
}

static uint32_t field_label(snapshot *self, const tinge_type *type, size_t offset)
{
    bool is_own = type->flags & TINGE_TYPE_REFERENCE_;
    uintptr_t key = is_own ? (uintptr_t)type + offset + TINGE_WORD_BYTES : offset | KEY_FIELD;
    uint32_t label;

    if (find_label(self, key, &label))
        return label;
    return keep_label(self, key,
                      is_own ? tinge_graph_label(&self->graph, "%s", own_slot_name(type, offset))
                             : tinge_graph_label(&self->graph, "+%zu", offset));
}

static uint32_t element_label(snapshot *self, size_t index, size_t offset)
{
    uintptr_t key = index << KEY_INDEX_SHIFT | offset | KEY_ELEMENT;
    uint32_t label;

    if (find_label(self, key, &label))
        return label;
    return keep_label(self, key,
                      offset ? tinge_graph_label(&self->graph, "[%zu]+%zu", index, offset)
                             : tinge_graph_label(&self->graph, "[%zu]", index));
}

static void add_slot(snapshot *self, const tinge_ref *slot, tinge_edge_kind kind)
{
    tinge_addr target = tinge_search_target(slot);
    if (!target.at)
        return;

    const tinge_type *type = tinge_shape_of(self->object).type;
    size_t offset = (uintptr_t)slot - self->object.at;
    bool is_element = type->element_bytes && offset >= type->fixed_bytes;
    size_t index = is_element ? (offset - type->fixed_bytes) / type->element_bytes : 0;
    size_t within = is_element ? (offset - type->fixed_bytes) % type->element_bytes : 0;

    if (!is_element || (index | within) > LARGEST_NUMBER || within % TINGE_WORD_BYTES)
        add_edge(self, kind, field_label(self, type, offset), target);
    else if (within || kind == TINGE_EDGE_WEAK)
        add_edge(self, kind, element_label(self, index, within), target);
    else
        add_edge(self, TINGE_EDGE_ELEMENT, (uint32_t)index, target);
}

/* 0 unless the object is an ephemeron whose key could die. */
static tinge_addr key_of(tinge_addr object)
{
    const tinge_ephemeron *ephemeron = tinge_addr_pointer(object);

    return tinge_shape_of(object).type == &tinge_ephemeron_type
               ? tinge_search_target(&ephemeron->key)
               : (tinge_addr){ 0 };
}

static void add_strong_slot(tinge_ref *slot, void *argument)
{
    snapshot *self = argument;

    add_slot(self, slot, key_of(self->object).at ? TINGE_EDGE_WEAK : TINGE_EDGE_PROPERTY);
}

static void add_weak_slot(tinge_ref *slot, void *self)
{
    add_slot(self, slot, TINGE_EDGE_WEAK);
}

/* An edge cannot say that it needs two nodes alive, so an ephemeron's value hangs from its key. */
static void add_values_of_key(snapshot *self)
{
    for (const tinge_pairing *at = NULL;
         (at = tinge_multimap_next(&self->values, self->object.at, at));) {
        const tinge_ephemeron *ephemeron =
            tinge_addr_pointer(self->search.reached[at->value].object);
        tinge_addr value = tinge_search_target(&ephemeron->value);
        uint32_t label;

        if (!find_label(self, 0, &label))
            label = keep_label(self, 0, tinge_graph_label(&self->graph, "value of an ephemeron"));
        if (value.at)
            add_edge(self, TINGE_EDGE_INTERNAL, label, value);
    }
}

static uint32_t id_for(snapshot *self, tinge_addr object, uint32_t *given)
{
    uint32_t id =
        tinge_shape_of(object).header & TINGE_HEADER_NUMBERED ? tinge_identity_of(object) : 0;

    if (!id && *given > LARGEST_NUMBER / 2)
        self->graph.error = EOVERFLOW;
    return id ? id : 2 * (*given)++ + 1;
}

static void add_object(snapshot *self, tinge_addr object, uint32_t *given)
{
    tinge_object_info info = tinge_info_of(object);
    uint32_t name;

    if (!find_label(self, (uintptr_t)info.type, &name))
        name = keep_label(self, (uintptr_t)info.type,
                          tinge_graph_label(&self->graph, "%s", info.type->name));
    tinge_graph_add_node(&self->graph, (tinge_node){ TINGE_NODE_OBJECT, name,
                                                     id_for(self, object, given), 0, info.bytes });
    self->object = object;
    tinge_search_each_slot(object, add_strong_slot, add_weak_slot, self);
    add_values_of_key(self);
}

/* The first `strong_count` objects are those that a path leads to. */
static void place_objects(snapshot *self, size_t strong_count)
{
    for (size_t i = 0; i < self->search.count && !self->graph.error; i++) {
        tinge_addr object = self->search.reached[i].object;

        require(self, tinge_cells_set(&self->cells, object, (uint32_t)(self->first_object + i)));
        if (i < strong_count && key_of(object).at)
            require(self, tinge_multimap_add(&self->values, key_of(object).at, i));
    }
}

/* Relaxed: the world is stopped. */
static void keep_ids(snapshot *self)
{
    for (size_t i = 0; i < self->search.count; i++) {
        tinge_addr object = self->search.reached[i].object;

        tinge_cells_set(&self->cells, object, self->graph.nodes[self->first_object + i].id);
        __atomic_store_n(tinge_header_of(object),
                         tinge_shape_of(object).header | TINGE_HEADER_NUMBERED, __ATOMIC_RELAXED);
    }
    tinge_identities_adopt(&self->cells);
    self->cells.start = NULL;
}

static void take(void *argument)
{
    snapshot *self = argument;
    uint32_t given = ids_given;

    tinge_search_run(&self->search);
    size_t strong_count = self->search.count;
    tinge_search_widen(&self->search);
    require(self,
            self->search.outcome == TINGE_SEARCH_EXHAUSTED && tinge_cells_reserve(&self->cells));
    if (self->graph.error)
        return;

    self->first_object = 1 + count_holders(&self->search.list);
    place_objects(self, strong_count);
    add_roots(self);
    for (size_t i = 0; i < self->search.count && !self->graph.error; i++)
        add_object(self, self->search.reached[i].object, &given);
    if (self->graph.error)
        return;
    keep_ids(self);
    ids_given = given;
}

/* The stream may be a pipe that another of the heap's threads reads. */
static int write_blocked(tinge_thread *t, const tinge_graph *graph, FILE *stream)
{
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tinge_blocking_begin(t);
    int error = tinge_graph_write(graph, stream);
    tinge_blocking_end(t);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

int tinge_snapshot_write(tinge_thread *t, FILE *stream)
{
    snapshot self = { .search.caller = tinge_caller(t, __func__) };
    int saved_errno = errno;

    TINGE_CHECK(stream, "%s: the stream is NULL", __func__);
    tinge_inspect_stopped(t, __func__, take, &self);
    tinge_meta_unmap(self.cells.start, self.cells.bytes);
    tinge_search_free(&self.search);
    tinge_multimap_free(&self.labels);
    tinge_multimap_free(&self.values);

    int error = self.graph.error ? self.graph.error : write_blocked(t, &self.graph, stream);
    tinge_graph_free(&self.graph);
    errno = error ? error : saved_errno;
    return error ? -1 : 0;
}
